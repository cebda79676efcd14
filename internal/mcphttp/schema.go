package mcphttp

import (
	"slices"

	"github.com/google/jsonschema-go/jsonschema"
)

func schemaOf[T any]() *jsonschema.Schema {
	schema, err := jsonschema.For[T](nil)
	if err != nil {
		panic(err) // The type is the programmer's, and any test of the listener finds this.
	}
	singleTypes(schema, true)
	return schema
}

// singleTypes rewrites each "type": ["null", T], which several clients and models
// cannot read. An optional value is left out rather than null, and an empty list
// is written as one, so only what remains needs an anyOf.
func singleTypes(schema *jsonschema.Schema, required bool) {
	for name, property := range schema.Properties {
		singleTypes(property, slices.Contains(schema.Required, name))
	}
	if schema.Items != nil {
		singleTypes(schema.Items, true)
	}
	if len(schema.Types) != 2 || schema.Types[0] != "null" {
		return
	}
	schema.Type, schema.Types = schema.Types[1], nil
	if required && schema.Type != "array" {
		value := *schema
		value.Description = ""
		*schema = jsonschema.Schema{Description: schema.Description, AnyOf: []*jsonschema.Schema{&value, {Type: "null"}}}
	}
}
