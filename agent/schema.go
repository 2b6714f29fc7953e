package agent

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// compileSchema never fetches a $ref: a server must not point us at files or hosts.
func compileSchema(raw json.RawMessage) (*jsonschema.Schema, error) {
	document, err := jsonschema.UnmarshalJSON(bytes.NewReader(raw))
	if err != nil {
		return nil, err
	}
	const location = "tool:///schema.json"
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	compiler.UseRegexpEngine(compilePattern)
	if err := compiler.AddResource(location, document); err != nil {
		return nil, err
	}
	return compiler.Compile(location)
}

// ArgumentProblem is one way in which arguments break a tool's schema.
type ArgumentProblem struct {
	// Path leads to the value. It is empty for the object as a whole.
	Path []string
	Text string
}

func (p ArgumentProblem) String() string {
	if len(p.Path) == 0 {
		return p.Text
	}
	return strings.Join(p.Path, ".") + ": " + p.Text
}

// InvalidArguments lists why a tool cannot take some arguments.
type InvalidArguments []ArgumentProblem

func (problems InvalidArguments) Error() string {
	lines := make([]string, len(problems))
	for i, problem := range problems {
		lines[i] = problem.String()
	}
	return "the arguments do not fit the tool's schema: " + strings.Join(lines, "; ")
}

// Validate checks arguments against the server's own schema. A misfit is InvalidArguments.
func (t *Tool) Validate(arguments Arguments) error {
	value, err := jsonschema.UnmarshalJSON(strings.NewReader(arguments.String()))
	if err != nil {
		return err
	}
	problems := miscasedKeys(nil, value, []*jsonschema.Schema{t.schema})
	var invalid *jsonschema.ValidationError
	if errors.As(t.schema.Validate(value), &invalid) {
		problems = appendCauses(problems, invalid)
	}
	if len(problems) == 0 {
		return nil
	}
	return problems[:min(len(problems), 10)]
}

func appendCauses(problems InvalidArguments, invalid *jsonschema.ValidationError) InvalidArguments {
	if len(invalid.Causes) == 0 {
		return append(problems, ArgumentProblem{invalid.InstanceLocation, invalid.BasicOutput().Error.String()})
	}
	for _, cause := range invalid.Causes {
		problems = appendCauses(problems, cause)
	}
	return problems
}

// miscasedKeys finds keys such as "Amount" where the schema says "amount". Validation and rules would
// pass over such a key, and a case-blind server would then act on it.
func miscasedKeys(path []string, value any, schemas []*jsonschema.Schema) (problems InvalidArguments) {
	schemas = withBranches(schemas)
	if len(schemas) == 0 {
		return nil
	}
	switch value := value.(type) {
	case map[string]any:
		for key, member := range value {
			memberPath := append(slices.Clip(path), key)
			inner, lookalike := propertySchemas(schemas, key)
			if lookalike != "" {
				problems = append(problems, ArgumentProblem{memberPath, fmt.Sprintf("must be spelled %q", lookalike)})
			}
			problems = append(problems, miscasedKeys(memberPath, member, inner)...)
		}
	case []any:
		inner := itemSchemas(schemas)
		for i, item := range value {
			problems = append(problems, miscasedKeys(append(slices.Clip(path), fmt.Sprint(i)), item, inner)...)
		}
	}
	return problems
}

// withBranches adds every schema that may describe the same value.
func withBranches(pending []*jsonschema.Schema) (all []*jsonschema.Schema) {
	pending = slices.Clone(pending)
	for i := 0; i < len(pending); i++ {
		s := pending[i]
		if s == nil || slices.Contains(all, s) {
			continue
		}
		all = append(all, s)
		pending = slices.Concat(pending, []*jsonschema.Schema{s.Ref, s.Then, s.Else}, s.AllOf, s.AnyOf, s.OneOf)
	}
	return all
}

// propertySchemas gives the schemas of one key and, if none names it, a property that only differs in case.
func propertySchemas(schemas []*jsonschema.Schema, key string) (inner []*jsonschema.Schema, lookalike string) {
	named := false
	for _, s := range schemas {
		if property, ok := s.Properties[key]; ok {
			inner, named = append(inner, property), true
			continue
		}
		for name := range s.Properties {
			if foldCase(name) == foldCase(key) {
				lookalike = name
			}
		}
		if additional, ok := s.AdditionalProperties.(*jsonschema.Schema); ok {
			inner = append(inner, additional)
		}
		for pattern, property := range s.PatternProperties {
			if pattern.MatchString(key) {
				inner = append(inner, property)
			}
		}
	}
	if named {
		return inner, ""
	}
	return inner, lookalike
}

func itemSchemas(schemas []*jsonschema.Schema) (inner []*jsonschema.Schema) {
	for _, s := range schemas {
		inner = append(append(inner, s.Items2020), s.PrefixItems...)
		switch items := s.Items.(type) {
		case *jsonschema.Schema:
			inner = append(inner, items)
		case []*jsonschema.Schema:
			inner = append(inner, items...)
		}
	}
	return inner
}
