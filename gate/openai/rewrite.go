package openai

import (
	"bytes"
	"cmp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"forum.bot/forum/catalogue"
	"forum.bot/forum/gate/llm"
	"forum.bot/forum/internal/envelope"
)

func rewriteChat(r *llm.Request) error {
	// A server that knows only the older name would ignore a cap under the newer.
	only, names := r.Upstream.MaxTokensField, []string{catalogue.MaxTokens, catalogue.MaxCompletionTokens}
	if err := r.CapOutput(cmp.Or(only, catalogue.MaxTokens), names...); err != nil {
		return err
	}
	for _, name := range names {
		if only != "" && name != only {
			r.Delete(name)
		}
	}
	return cmp.Or(countAnswers(r, 1), askForUsage(r))
}

func rewriteCompletion(r *llm.Request) error {
	return cmp.Or(r.CapOutput(catalogue.MaxTokens, catalogue.MaxTokens), countAnswers(r, countPrompts(r.Get("prompt"))), askForUsage(r))
}

// rewriteResponse has the upstream store nothing, so that no id which one account
// learns can bring up what another sent.
func rewriteResponse(r *llm.Request) error {
	r.Set("store", jsontext.Value("false"))
	return r.CapOutput("max_output_tokens", "max_output_tokens")
}

// countAnswers allows for n answers to each prompt.
func countAnswers(r *llm.Request, prompts int64) error {
	n, err := r.Count("n", 1)
	if err != nil {
		return err
	}
	if most := r.Upstream.MaxAnswers; n > most/prompts {
		return envelope.Invalid("n, times the number of prompts, may be at most %d for this product. Make more calls instead.", most)
	}
	r.MaxOutput *= n * prompts
	return nil
}

// countPrompts returns how many prompts a value holds. An array of numbers is one,
// spelled in tokens.
func countPrompts(value jsontext.Value) int64 {
	if value.Kind() != '[' {
		return 1
	}
	var prompts int64
	decoder := jsontext.NewDecoder(bytes.NewBuffer(value))
	for _, err := decoder.ReadToken(); err == nil && decoder.PeekKind() != ']'; err = decoder.SkipValue() {
		if decoder.PeekKind() != '0' {
			prompts++
		}
	}
	return max(prompts, 1)
}

type streamOptions struct {
	IncludeUsage       bool  `json:"include_usage"`
	IncludeObfuscation *bool `json:"include_obfuscation,omitempty"`
	// ContinuousUsageStats has vLLM report usage in every chunk.
	ContinuousUsageStats *bool `json:"continuous_usage_stats,omitempty"`
}

var usageOnly = jsontext.Value(`{"include_usage":true}`)

// askForUsage has a stream report its usage, which it otherwise would not.
func askForUsage(r *llm.Request) error {
	if !r.Stream {
		r.Delete("stream_options")
		return nil
	}
	given := r.Get("stream_options")
	if given == nil || bytes.Equal(given, usageOnly) {
		r.HideUsage = given == nil
		r.Set("stream_options", usageOnly)
		return nil
	}
	var options streamOptions
	if json.Unmarshal(given, &options, json.RejectUnknownMembers(true)) != nil {
		return envelope.Invalid("stream_options may set include_usage, include_obfuscation and continuous_usage_stats, each to true or false.")
	}
	r.HideUsage, options.IncludeUsage = !options.IncludeUsage, true
	forced, err := json.Marshal(options)
	r.Set("stream_options", forced)
	return err
}
