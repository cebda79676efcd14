package openai

import "forum.bot/forum/gate/llm"

// These change which tokens are generated, or how they are sent or filed, and
// never what a token costs.
var (
	sampling = []string{
		"temperature", "top_p", "frequency_penalty", "presence_penalty", "logit_bias", "logprobs", "seed", "stop",
		// Those of vLLM, llama.cpp and their kind.
		"top_k", "min_p", "typical_p", "repetition_penalty", "repeat_penalty", "repeat_last_n", "ignore_eos", "stop_token_ids",
		"skip_special_tokens", "cache_prompt", "grammar", "json_schema", "structured_outputs",
	}
	conversing = []string{
		"tool_choice", "parallel_tool_calls", "top_logprobs", "reasoning", "chat_template_kwargs",
		"metadata", "store", "safety_identifier", "prompt_cache_key", "prompt_cache_retention",
	}
	generating = []string{"stream", "stream_options", "user"}
)

var (
	serviceTier = llm.OneOf(llm.Uncounted, "auto", "default")
	stored      = llm.Refuse(llm.Stored)
	media       = &llm.Rule{Media: true}
)

var chatOptions = llm.Members{
	"messages": {Members: llm.Members{
		"audio": stored,
		"content": {Members: llm.Members{
			"type":      llm.OneOf(llm.Uncounted, "text", "refusal", "image_url", "file"),
			"image_url": media,
			"file":      {Members: llm.Members{"file_id": stored, "file_data": media}},
		}},
	}},
	"tools":              {Members: llm.Members{"type": llm.OneOf(llm.Uncounted, "function", "custom")}},
	"modalities":         llm.Refuse(llm.Uncounted, `["text"]`),
	"audio":              llm.Refuse(llm.Uncounted),
	"web_search_options": llm.Refuse(llm.Uncounted),
	"service_tier":       serviceTier,
}.Passing(sampling, conversing, generating, []string{
	"max_tokens", "max_completion_tokens", "n",
	"functions", "function_call", "prediction", "response_format", "reasoning_effort", "thinking", "verbosity",
})

var completionOptions = llm.Members{
	// Some servers count only the best of the answers that they generate.
	"best_of": llm.Refuse(llm.Uncounted, "1"),
}.Passing(sampling, generating, []string{"prompt", "suffix", "echo", "max_tokens", "n"})

var embeddingOptions = llm.Members{}.Passing([]string{"input", "dimensions", "encoding_format", "user"})

var responseOptions = llm.Members{
	"input": {
		// An item with only an id is a reference.
		NeedsOneOf: []string{"type", "role"}, Reason: llm.Stored,
		Members: llm.Members{
			"type": llm.OneOf("it needs a tool of the provider's, or what is stored at the upstream",
				"message", "reasoning", "function_call*", "custom_tool_call*", "local_shell_call*", "apply_patch_call*"),
			"role":    nil,
			"content": responseContent,
			"output":  responseContent,
		},
	},
	"tools":                {Members: llm.Members{"type": clientTool, "tools": {Members: llm.Members{"type": clientTool, "tools": llm.Refuse(llm.Uncounted)}}}},
	"background":           llm.Refuse(llm.Uncounted, "false"),
	"service_tier":         serviceTier,
	"previous_response_id": stored,
	"conversation":         stored,
	"prompt":               stored,
}.Passing(sampling, conversing, generating, []string{"max_output_tokens", "max_tool_calls", "instructions", "include", "text", "truncation"})

// clientTool is the type of a tool that the caller runs.
var clientTool = llm.OneOf(llm.Uncounted, "function", "custom", "namespace", "local_shell", "apply_patch")

var responseContent = &llm.Rule{Members: llm.Members{
	"type":      llm.OneOf(llm.Uncounted, "input_text", "output_text", "reasoning_text", "text", "refusal", "input_image", "input_file"),
	"file_id":   stored,
	"image_url": media,
	"file_data": media,
	"file_url":  media,
}}
