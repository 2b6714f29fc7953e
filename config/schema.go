package config

import (
	"encoding/json"
	"log/slog"
	"reflect"
	"time"

	"github.com/countersign/countersign/agent/policy"
)

type schema struct {
	Dialect    string             `json:"$schema,omitempty"`
	Type       []string           `json:"type,omitempty"`
	Enum       []string           `json:"enum,omitempty"`
	Properties map[string]*schema `json:"properties,omitempty"`
	Additional json.RawMessage    `json:"additionalProperties,omitempty"`
	Items      *schema            `json:"items,omitempty"`
}

// JSONSchema describes the file for editors. It comes from the types that Load fills, so the two agree.
func JSONSchema() []byte {
	root := schemaOf(reflect.TypeFor[document]())
	root.Dialect = "http://json-schema.org/draft-07/schema#"
	data, _ := json.MarshalIndent(root, "", "  ") // it has only strings
	return append(data, '\n')
}

func schemaOf(t reflect.Type) *schema {
	switch t {
	case reflect.TypeFor[rawNode]():
		return schemaOf(reflect.TypeFor[serverEntry]())
	case reflect.TypeFor[JSONObject]():
		return &schema{Type: []string{"object"}}
	case reflect.TypeFor[pathList]():
		return &schema{Type: []string{"string", "array"}}
	case reflect.TypeFor[policy.Action]():
		return &schema{Enum: []string{string(policy.Allow), string(policy.Ask), string(policy.Deny)}}
	case reflect.TypeFor[slog.Level]():
		return &schema{Enum: []string{"debug", "info", "warn", "error"}}
	case reflect.TypeFor[time.Duration]():
		return &schema{Type: []string{"string", "integer"}}
	}
	// Any single value may be a string, because it may be a ${VARIABLE}.
	switch t.Kind() {
	case reflect.Pointer:
		return schemaOf(t.Elem())
	case reflect.Slice:
		return &schema{Type: []string{"array", "null"}, Items: schemaOf(t.Elem())}
	case reflect.Map:
		values, _ := json.Marshal(schemaOf(t.Elem())) // it has only strings
		return &schema{Type: []string{"object", "null"}, Additional: values}
	case reflect.Struct:
		object := &schema{Type: []string{"object", "null"}, Properties: map[string]*schema{}, Additional: []byte("false")}
		for _, field := range reflect.VisibleFields(t) {
			if name := field.Tag.Get("yaml"); name != "" && name != "-" {
				object.Properties[name] = schemaOf(field.Type)
			}
		}
		return object
	case reflect.Bool:
		return &schema{Type: []string{"boolean", "string"}}
	default:
		return &schema{Type: []string{"string", "number"}}
	}
}
