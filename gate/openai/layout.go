package openai

import "forum.bot/forum/gate/llm"

var completionLayout = &llm.Layout{InputHasCache: true, Last: []string{"DONE"}, Root: llm.Compile(completionPaths())}

func completionPaths() llm.Paths {
	paths := llm.Paths{
		"usage.prompt_tokens":                            llm.Input,
		"usage.prompt_tokens_details.cached_tokens":      llm.CachedInput,
		"usage.prompt_tokens_details.cache_write_tokens": llm.CacheWrite,
		"usage.completion_tokens":                        llm.Output,
		"usage.total_tokens":                             llm.Total,

		"error":        llm.Failure,
		"choices":      llm.Choice,
		"choices.text": llm.Text,
	}
	// A stream has a delta where a whole answer has a message.
	for _, message := range []string{"choices.message.", "choices.delta."} {
		for _, text := range []string{
			"content", "content.text", "refusal", "reasoning", "reasoning_content",
			"tool_calls.function.name", "tool_calls.function.arguments", "tool_calls.custom.input", "function_call.arguments",
		} {
			paths[message+text] = llm.Text
		}
	}
	return paths
}

var responseLayout = &llm.Layout{
	InputHasCache: true,
	Last:          []string{"response.completed", "response.incomplete", "response.failed", "DONE"},
	Root:          llm.Compile(responsePaths()),
}

func responsePaths() llm.Paths {
	paths := llm.Paths{
		"type":  llm.Type,
		"delta": llm.Text,

		"output.content.text":    llm.Text,
		"output.content.refusal": llm.Text,
		"output.summary.text":    llm.Text,
		"output.arguments":       llm.Text,
		"output.input":           llm.Text,
	}
	// A stream's last event has the whole answer inside it.
	for _, response := range []string{"", "response."} {
		paths[response+"usage.input_tokens"] = llm.Input
		paths[response+"usage.input_tokens_details.cached_tokens"] = llm.CachedInput
		paths[response+"usage.input_tokens_details.cache_write_tokens"] = llm.CacheWrite
		paths[response+"usage.output_tokens"] = llm.Output
		paths[response+"error"] = llm.Failure
	}
	return paths
}

// The two counts of embeddings are the same, and some servers send only one.
var embeddingLayout = &llm.Layout{Root: llm.Compile(llm.Paths{
	"usage.prompt_tokens": llm.Input,
	"usage.total_tokens":  llm.Input,
	"error":               llm.Failure,
})}
