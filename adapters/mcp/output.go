package mcp

import (
	"bytes"
	"encoding/json"
	"fmt"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// outputSchema compiles a tool's schema for its results when that is first needed. It is nil for a
// tool that has none.
type outputSchema func() (*jsonschema.Schema, error)

func newOutputSchema(raw json.RawMessage) outputSchema {
	if len(raw) == 0 || string(raw) == "null" {
		return nil
	}
	return sync.OnceValues(func() (*jsonschema.Schema, error) {
		const location = "tool:///output.json"
		document, err := jsonschema.UnmarshalJSON(bytes.NewReader(raw))
		if err != nil {
			return nil, err
		}
		compiler := jsonschema.NewCompiler()
		compiler.UseLoader(jsonschema.SchemeURLLoader{}) // which fetches no $ref
		if err := compiler.AddResource(location, document); err != nil {
			return nil, err
		}
		return compiler.Compile(location)
	})
}

// misfit says what is wrong with a structured result. A schema that cannot be used finds nothing.
func (compile outputSchema) misfit(structured json.RawMessage) string {
	if compile == nil {
		return ""
	}
	schema, err := compile()
	if err != nil {
		return ""
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(structured))
	if err != nil {
		return "the result lacks the structured content that the tool promises"
	}
	if err := schema.Validate(value); err != nil {
		return fmt.Sprintf("the result does not fit the tool's output schema: %.500s", err)
	}
	return ""
}
