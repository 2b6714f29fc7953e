package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/ext"
)

// maxCost stops a condition that loops over huge arguments.
const maxCost = 1_000_000

// environment is built on first use, so that a bot without conditions never pays for it.
var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.Variable("args", cel.MapType(cel.StringType, cel.DynType)),
		cel.Variable("tool", cel.StringType),
		cel.Variable("requester", cel.StringType),
		cel.Variable("groups", cel.ListType(cel.StringType)),
		cel.Variable("channel", cel.StringType),
		cel.CrossTypeNumericComparisons(true),
		cel.ExtendedValidations(),
		cel.OptionalTypes(),
		ext.Strings(),
	)
})

type expression struct {
	program cel.Program
	tree    *cel.Ast
}

func compileExpression(source string) (*expression, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	tree, issues := env.Compile(source)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("%s, at column %d of %q", first.Message, first.Location.Column()+1, source)
	}
	if err := checkArithmetic(tree.NativeRep()); err != nil {
		return nil, err
	}
	program, err := env.Program(tree, cel.CostLimit(maxCost))
	return &expression{program, tree}, err
}

func compileCondition(source string, groups []string) (*expression, error) {
	condition, err := compileExpression(source)
	if err != nil {
		return nil, err
	}
	if kind := condition.tree.OutputType(); kind != cel.BoolType && kind != cel.DynType {
		return nil, fmt.Errorf("%q gives a %s, not true or false", source, kind)
	}
	for _, node := range ast.MatchDescendants(ast.NavigateAST(condition.tree.NativeRep()), ast.FunctionMatcher(operators.In)) {
		operands := node.AsCall().Args()
		name, isText := operands[0].AsLiteral().(types.String)
		if isText && operands[1].AsIdent() == "groups" && !slices.Contains(groups, string(name)) {
			return nil, fmt.Errorf("%q is not under groups:", string(name)) //nolint:revive,staticcheck // the colon is part of the key
		}
	}
	return condition, nil
}

// checkArithmetic catches "args.amount * 2" at start-up. CEL does not mix whole and decimal numbers
// in arithmetic, so that condition would deny every call.
func checkArithmetic(tree *ast.AST) error {
	for _, node := range ast.MatchDescendants(ast.NavigateAST(tree), ast.KindMatcher(ast.CallKind)) {
		call := node.AsCall()
		if !slices.Contains([]string{operators.Add, operators.Subtract, operators.Multiply, operators.Divide}, call.FunctionName()) {
			continue
		}
		for i, operand := range call.Args() {
			if whole, ok := operand.AsLiteral().(types.Int); ok && tree.GetType(call.Args()[1-i].ID()) == types.DynType {
				return fmt.Errorf("numbers in args are decimals, so write %d.0 in place of %d", whole, whole)
			}
		}
	}
	return nil
}

// holds is true for a rule without a condition.
func (e *expression) holds(inputs *activation) (bool, error) {
	if e == nil {
		return true, nil
	}
	value, _, err := e.program.Eval(inputs)
	if err != nil {
		return false, errors.New(strings.Replace(err.Error(), "no such overload", "a value has the wrong type", 1))
	}
	result, ok := value.(types.Bool)
	if !ok {
		return false, fmt.Errorf("it gave a %s, not true or false", value.Type().TypeName())
	}
	return bool(result), nil
}

// activation gives CEL its variables, working out each only if it is used.
type activation struct {
	facts        Facts
	args, groups ref.Val
}

func (a *activation) Parent() cel.Activation { return nil }

func (a *activation) ResolveName(name string) (any, bool) {
	switch name {
	case "args":
		if a.args == nil {
			a.args = argumentsValue(a.facts.Arguments.String())
		}
		return a.args, true
	case "groups":
		if a.groups == nil {
			a.groups = groupsValue(a.facts.Groups)
		}
		return a.groups, true
	case "tool":
		return string(a.facts.Tool.ID), true
	case "requester":
		return string(a.facts.Requester), true
	case "channel":
		return a.facts.Channel, true
	}
	return nil, false
}

func groupsValue(lookUp func() ([]string, error)) ref.Val {
	if lookUp == nil {
		return types.NewErr("the requester's groups are not known")
	}
	names, err := lookUp()
	if err != nil {
		return types.NewErr("the requester's groups could not be looked up")
	}
	return types.NewStringList(types.DefaultTypeAdapter, names)
}

func argumentsValue(text string) ref.Val {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil {
		return types.WrapErr(err)
	}
	return types.DefaultTypeAdapter.NativeToValue(withNumbers(value))
}

// withNumbers makes every number a decimal, so that 599 / 100.0 is not 5, except for whole numbers
// that a decimal would round, which are ids.
func withNumbers(value any) any {
	const exactInFloat = 1 << 53
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			value[key] = withNumbers(member)
		}
	case []any:
		for i, item := range value {
			value[i] = withNumbers(item)
		}
	case json.Number:
		if whole, err := value.Int64(); err == nil && (whole > exactInFloat || whole < -exactInFloat) {
			return whole
		}
		if whole, err := strconv.ParseUint(string(value), 10, 64); err == nil && whole > exactInFloat {
			return whole
		}
		decimal, _ := value.Float64() // out of range is infinite, which compares correctly
		return decimal
	}
	return value
}
