// Package openai describes OpenAI's API, which most servers of open models also
// speak: chat completions, completions, responses and embeddings.
package openai

import (
	"forum.bot/forum/catalogue"
	"forum.bot/forum/gate/llm"
)

// Protocol is the API. Its paths continue a base URL that often ends in /v1.
var Protocol = &llm.Protocol{
	Endpoints: map[string]*llm.Endpoint{
		"/chat/completions": {Options: chatOptions, Rewrite: rewriteChat, Answer: completionLayout},
		"/completions":      {Options: completionOptions, Rewrite: rewriteCompletion, Answer: completionLayout},
		"/responses":        {Options: responseOptions, Rewrite: rewriteResponse, Answer: responseLayout},
		"/embeddings":       {Options: embeddingOptions, Answer: embeddingLayout},
	},
	ModelsPath: "/models",
	Models:     models,
}

type model struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Created int64  `json:"created"`
	OwnedBy string `json:"owned_by"`
}

type modelList struct {
	Object string  `json:"object"`
	Data   []model `json:"data"`
}

func models(product *catalogue.Listing) llm.Models {
	list, names := modelList{Object: "list"}, product.Pricing.ModelNames()
	for _, name := range names {
		list.Data = append(list.Data, model{ID: name, Object: "model", OwnedBy: product.Slug})
	}
	return llm.EncodeModels(list, names, list.Data)
}
