package mcphttp

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestSchemasHaveSingleTypes(t *testing.T) {
	t.Parallel()
	schema, err := schemaOf[struct {
		Optional *bool     `json:"optional,omitzero"`
		Nullable *bool     `json:"nullable" jsonschema:"Kept."`
		List     []*string `json:"list"`
	}]().MarshalJSON()
	require.NoError(t, err)
	assert.JSONEq(t, `{"type": "object", "additionalProperties": false, "required": ["nullable", "list"], "properties": {
		"optional": {"type": "boolean"},
		"nullable": {"description": "Kept.", "anyOf": [{"type": "boolean"}, {"type": "null"}]},
		"list": {"type": "array", "items": {"anyOf": [{"type": "string"}, {"type": "null"}]}}}}`, string(schema))
}
