// Package anthropic describes Anthropic's API: messages, and the counting of
// their tokens, which is free.
package anthropic

import (
	"time"

	"forum.bot/forum/catalogue"
	"forum.bot/forum/gate/llm"
)

// Protocol is the API. Its paths continue a base URL that stops before /v1.
var Protocol = &llm.Protocol{
	Endpoints: map[string]*llm.Endpoint{
		"/v1/messages":              {Options: options, Rewrite: capOutput, Answer: layout},
		"/v1/messages/count_tokens": {Options: options},
	},
	Headers:    []string{"Anthropic-Version", "Anthropic-Beta"},
	Queries:    []string{"beta=true"},
	ModelsPath: "/v1/models",
	Models:     models,
}

func capOutput(r *llm.Request) error { return r.CapOutput("max_tokens", "max_tokens") }

// The output count in message_start is left unread, since it is only a placeholder.
var layout = &llm.Layout{Last: []string{"message_stop"}, Root: llm.Compile(llm.Paths{
	"usage.input_tokens":                        llm.Input,
	"usage.cache_read_input_tokens":             llm.CachedInput,
	"usage.cache_creation_input_tokens":         llm.CacheWrite,
	"usage.output_tokens":                       llm.Output,
	"message.usage.input_tokens":                llm.Input,
	"message.usage.cache_read_input_tokens":     llm.CachedInput,
	"message.usage.cache_creation_input_tokens": llm.CacheWrite,

	"type":               llm.Type,
	"error":              llm.Failure,
	"content.text":       llm.Text,
	"content.thinking":   llm.Text,
	"content.name":       llm.Text,
	"content_block.text": llm.Text,
	"content_block.name": llm.Text,
	"delta.text":         llm.Text,
	"delta.thinking":     llm.Text,
	"delta.partial_json": llm.Text,
})}

type model struct {
	Type        string `json:"type"`
	ID          string `json:"id"`
	DisplayName string `json:"display_name"`
	// CreatedAt is the epoch, which in this API means that the date is not known.
	CreatedAt time.Time `json:"created_at"`
	MaxTokens int64     `json:"max_tokens"`
}

type modelList struct {
	Data    []model `json:"data"`
	HasMore bool    `json:"has_more"`
	FirstID string  `json:"first_id"`
	LastID  string  `json:"last_id"`
}

func models(product *catalogue.Listing) llm.Models {
	names := product.Pricing.ModelNames()
	list := modelList{FirstID: names[0], LastID: names[len(names)-1]}
	for _, name := range names {
		list.Data = append(list.Data, model{
			Type: "model", ID: name, DisplayName: name, CreatedAt: time.Unix(0, 0).UTC(), MaxTokens: product.Pricing.Models[name].MaxOutputTokens,
		})
	}
	return llm.EncodeModels(list, names, list.Data)
}
