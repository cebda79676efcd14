package draft

import (
	"context"
	"fmt"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"forum.bot/forum/catalogue"
)

// anthropicVersion is a header's value without which that API lists nothing.
const anthropicVersion = "2023-06-01"

type rates struct {
	Input           jsontext.Value `json:"input"`
	Output          jsontext.Value `json:"output"`
	MaxOutputTokens int64          `json:"max_output_tokens"`
}

// modelList is the list of either API. They mark a model with different members.
type modelList struct {
	Data []struct {
		ID     string `json:"id"`
		Object string `json:"object"`
		Type   string `json:"type"`
	} `json:"data"`
}

func (s *server) findModels(ctx context.Context) (*record, error) {
	given := strings.TrimSuffix(s.base.String(), "/models")
	// Some servers also list their models at the root, where they serve little else.
	for _, base := range []string{given + "/v1", given} {
		body, err := s.get(ctx, base+"/models?limit=1000")
		if err != nil {
			return nil, err
		}
		var list modelList
		if json.Unmarshal(body, &list) != nil || len(list.Data) == 0 {
			continue
		}
		r := &record{Title: "LLM", Pricing: pricing{Unit: "token", Models: map[string]rates{}}}
		switch first := list.Data[0]; {
		case first.Object == "model":
			r.Protocol, r.Upstream = catalogue.OpenAI, upstream{URL: base, HealthPath: "/models"}
		case first.Type == "model":
			r.Protocol, r.Upstream = catalogue.Anthropic, upstream{URL: strings.TrimSuffix(base, "/v1")}
		default:
			continue
		}
		for _, model := range list.Data {
			r.Pricing.Models[model.ID] = rates{Input: toFillIn, Output: toFillIn, MaxOutputTokens: catalogue.DefaultMaxOutputTokens}
		}
		r.notes = []string{
			fmt.Sprintf("Models found: %d. Delete those that you do not sell, and give the rest their credits for a million tokens.", len(list.Data)),
			"For a model that only makes embeddings, delete output and max_output_tokens.",
		}
		return r, nil
	}
	return nil, nil
}
