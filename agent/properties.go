package agent

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Property is a top-level argument as the tool's schema describes it.
type Property struct {
	Name, Title, Description string
	// IsText means that the value can only be a string.
	IsText   bool
	Required bool
	// Choices are the allowed values, in JSON, if the schema lists them.
	Choices []json.RawMessage
	// Several are the allowed items, if the value is a list of choices.
	Several []json.RawMessage
}

// Properties lists the arguments that the schema names, required ones first.
func (t *Tool) Properties() (properties []Property) {
	for _, object := range withBranches([]*jsonschema.Schema{t.schema}) {
		for name, schema := range object.Properties {
			if !slices.ContainsFunc(properties, func(p Property) bool { return p.Name == name }) {
				properties = append(properties, describe(name, schema, slices.Contains(t.schema.Required, name)))
			}
		}
	}
	slices.SortFunc(properties, func(a, b Property) int {
		if a.Required == b.Required {
			return cmp.Compare(a.Name, b.Name)
		} else if a.Required {
			return -1
		}
		return 1
	})
	return properties
}

func describe(name string, schema *jsonschema.Schema, required bool) Property {
	property := Property{Name: name, Required: required}
	var types []string
	for _, branch := range withBranches([]*jsonschema.Schema{schema}) {
		property.Title = cmp.Or(property.Title, branch.Title)
		property.Description = cmp.Or(property.Description, branch.Description)
		if branch.Types != nil {
			types = append(types, branch.Types.ToStrings()...)
		}
		if branch.Const != nil {
			choice, _ := json.Marshal(*branch.Const) // it came from JSON
			property.Choices = append(property.Choices, choice)
		}
		if branch.Enum != nil {
			for _, value := range branch.Enum.Values {
				choice, _ := json.Marshal(value) // it came from JSON
				property.Choices = append(property.Choices, choice)
			}
		}
	}
	types = slices.DeleteFunc(types, func(name string) bool { return name == "null" })
	property.IsText = slices.Equal(types, []string{"string"})
	if items := itemSchemas([]*jsonschema.Schema{schema}); slices.Equal(types, []string{"array"}) {
		for _, branch := range withBranches(items) {
			if branch.Enum != nil || branch.Const != nil {
				property.Several = append(property.Several, describe("", &jsonschema.Schema{Enum: branch.Enum, Const: branch.Const}, false).Choices...)
			}
		}
	}
	if slices.Equal(types, []string{"boolean"}) && property.Choices == nil {
		property.Choices = []json.RawMessage{[]byte("true"), []byte("false")}
	}
	return property
}
