package bot

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"regexp"
	"slices"
	"strings"

	"github.com/countersign/countersign/agent"
)

// argumentForm is the dialog for editing a request or answering a question. Building it twice gives the same fields, so the
// replica that gets the answers need not be the one that opened it.
type argumentForm struct {
	tool      *agent.Tool
	arguments agent.Arguments
	inputs    []argumentInput
	// whole means that one input holds all the arguments as JSON, because they outnumber the fields.
	whole bool
	// answersQuestion means that the arguments are only defaults, which may stay as they are.
	answersQuestion bool
}

type argumentInput struct {
	agent.Property
	// value is nil for an argument that the call leaves out.
	value json.RawMessage
}

func newArgumentForm(tool *agent.Tool, arguments agent.Arguments, traits Traits) argumentForm {
	form := argumentForm{tool: tool, arguments: arguments}
	unused := tool.Properties()
	for _, member := range arguments.Members() {
		in := argumentInput{agent.Property{Name: member.Name}, member.Value}
		if i := slices.IndexFunc(unused, func(p agent.Property) bool { return p.Name == member.Name }); i >= 0 {
			in.Property = unused[i]
			unused = slices.Delete(unused, i, i+1)
		}
		// A value too long for a field stays as it is.
		if utf16Length(in.text()) <= traits.FormValueLimit {
			form.inputs = append(form.inputs, in)
		}
	}
	whole := argumentInput{agent.Property{Name: "Arguments, as JSON", Required: true}, json.RawMessage(arguments.String())}
	needed := len(form.inputs) + len(slices.DeleteFunc(slices.Clone(unused), func(p agent.Property) bool { return !p.Required }))
	if traits.FormFields > 0 && needed > traits.FormFields && utf16Length(whole.text()) <= traits.FormValueLimit {
		form.inputs, form.whole = []argumentInput{whole}, true
		return form
	}
	for _, property := range unused {
		form.inputs = append(form.inputs, argumentInput{Property: property})
	}
	form.inputs = form.inputs[:min(len(form.inputs), traits.FormFields)]
	return form
}

func (in argumentInput) id() string { return fmt.Sprintf("f%08x", crc32.ChecksumIEEE([]byte(in.Name))) }

// takesText reports whether what is typed is the string itself, not JSON.
func (in argumentInput) takesText() bool { return in.IsText || bytes.HasPrefix(in.value, []byte(`"`)) }

func (in argumentInput) text() string { return in.spell(in.value) }

func (in argumentInput) spell(value json.RawMessage) string {
	var text string
	if in.takesText() && json.Unmarshal(value, &text) == nil {
		return text
	}
	var indented bytes.Buffer
	_ = json.Indent(&indented, value, "", "  ") // an absent value gives an empty field
	return indented.String()
}

func (f argumentForm) fields() (fields []FormField) {
	const maxChoices, maxChoiceLength, oneLineLength = 25, 75, 80
	for _, in := range f.inputs {
		field := FormField{
			ID: in.id(), Label: cmp.Or(oneLine(in.Name, 44), `""`), Hint: oneLine(cmp.Or(in.Description, in.Title), 99),
			Value: in.text(), Optional: !in.Required || in.text() == "",
		}
		if in.Several != nil {
			field.Hint = oneLine("With commas between, any of "+string(encode(in.Several)), 99)
		}
		field.Multiline = strings.Contains(field.Value, "\n") || len(field.Value) > oneLineLength
		for _, choice := range in.Choices {
			field.Choices = append(field.Choices, in.spell(choice))
		}
		if len(field.Choices) > maxChoices || slices.ContainsFunc(field.Choices, func(c string) bool { return c == "" || len(c) > maxChoiceLength }) {
			field.Choices = nil
		}
		fields = append(fields, field)
	}
	return fields
}

// read gives the edited arguments, or says what is wrong with each field.
func (f argumentForm) read(values []FormValue) (agent.Arguments, []FormProblem) {
	members := f.arguments.Members()
	var problems []FormProblem
	for _, typed := range values {
		i := slices.IndexFunc(f.inputs, func(in argumentInput) bool { return in.id() == typed.ID })
		if i < 0 {
			return agent.Arguments{}, []FormProblem{{typed.ID, "The tool has changed. Close this and click Edit again."}}
		}
		var err error
		if members, err = f.apply(members, f.inputs[i], typed.Value); err != nil {
			problems = append(problems, FormProblem{typed.ID, sentence(err)})
		}
	}
	if len(problems) > 0 {
		return agent.Arguments{}, problems
	}
	edited, err := agent.NewArguments(members)
	if err == nil {
		err = f.tool.Validate(edited)
	}
	if err == nil && !f.answersQuestion && edited.Equal(f.arguments) {
		err = errors.New("nothing has been changed")
	}
	return edited, f.place(err, values[0].ID)
}

var commaSpaces = regexp.MustCompile(`"?\s*,\s*"?|^"|"$`)

func (f argumentForm) apply(members []agent.Argument, in argumentInput, typed string) ([]agent.Argument, error) {
	// Platforms trim what is typed and change its line ends. That is not an edit.
	tidy := func(text string) string { return strings.TrimSpace(strings.ReplaceAll(text, "\r\n", "\n")) }
	if tidy(typed) == tidy(in.text()) {
		return members, nil
	}
	if f.whole {
		arguments, err := agent.ParseArguments(typed)
		return arguments.Members(), err
	}
	at := slices.IndexFunc(members, func(member agent.Argument) bool { return member.Name == in.Name })
	value := json.RawMessage(tidy(typed))
	switch {
	case len(value) == 0 && in.Required:
		return members, errors.New("this is required")
	case len(value) == 0:
		return slices.Delete(members, at, at+1), nil
	case in.Several != nil && value[0] != '[':
		value = encode(strings.FieldsFunc(commaSpaces.ReplaceAllString(tidy(typed), ","), func(r rune) bool { return r == ',' }))
	case in.takesText():
		value = agent.QuoteJSON(typed)
	case !json.Valid(value) && slices.ContainsFunc(in.Choices, func(c json.RawMessage) bool { return bytes.Equal(c, agent.QuoteJSON(tidy(typed))) }):
		value = agent.QuoteJSON(tidy(typed))
	case !json.Valid(value):
		// "1,500" is one and a half in much of the world, so there is no guessing.
		return members, errors.New(`write a plain number such as 1500.50, true or false, or JSON such as "text" or [1, 2]`)
	}
	if at < 0 {
		return append(members, agent.Argument{Name: in.Name, Value: value}), nil
	}
	members[at].Value = value
	return members, nil
}

// place puts each problem under its own field, or else under the fallback.
func (f argumentForm) place(err error, fallback string) (problems []FormProblem) {
	var invalid agent.InvalidArguments
	if err == nil {
		return nil
	} else if !errors.As(err, &invalid) {
		return []FormProblem{{fallback, sentence(err)}}
	}
	for _, problem := range invalid {
		placed := FormProblem{fallback, problem.String()}
		for _, in := range f.inputs {
			if !f.whole && len(problem.Path) > 0 && problem.Path[0] == in.Name {
				placed.ID = in.id()
			}
		}
		if !slices.ContainsFunc(problems, func(p FormProblem) bool { return p.ID == placed.ID }) {
			problems = append(problems, FormProblem{placed.ID, oneLine(placed.Text, 200)})
		}
	}
	return problems
}
