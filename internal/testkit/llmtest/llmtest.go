// Package llmtest is a language model for tests, behind OpenAI's API and
// Anthropic's. It answers with as many words as it may, and each is one token.
package llmtest

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
)

const (
	// Model is the only model that the server runs.
	Model = "org/small-8b"
	// Word is each token of an answer.
	Word = "word "
	// Input is how many tokens of every prompt are new.
	Input = 6
	// Cached is how many are not.
	Cached = 2
)

// answer is a request, and the way back to its caller.
type answer struct {
	Model           string `json:"model"`
	Stream          bool   `json:"stream"`
	MaxTokens       int    `json:"max_tokens"`
	MaxOutputTokens int    `json:"max_output_tokens"`
	StreamOptions   struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`

	w      http.ResponseWriter
	tokens int
}

// Handler returns the server. Its paths begin with /v1.
func Handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /v1/models", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"object":"list","data":[{"id":%q,"object":"model"}]}`, Model)
	})
	for path, write := range map[string]func(*answer){
		"chat/completions": (*answer).chat, "completions": (*answer).completion, "responses": (*answer).response,
		"embeddings": (*answer).embedding, "messages": (*answer).message, "messages/count_tokens": (*answer).count,
	} {
		mux.HandleFunc("POST /v1/"+path, func(w http.ResponseWriter, r *http.Request) {
			a := &answer{w: w}
			w.Header().Set("Content-Type", "application/json")
			if err := json.UnmarshalRead(r.Body, a); err != nil || a.Model != Model {
				http.Error(w, `{"error":{"message":"No such model."}}`, http.StatusNotFound)
				return
			}
			if a.tokens = cmp.Or(a.MaxTokens, a.MaxOutputTokens); a.Stream {
				w.Header().Set("Content-Type", "text/event-stream")
			}
			write(a)
		})
	}
	return mux
}

func (a *answer) text() string { return strings.Repeat(Word, a.tokens) }

// send writes an event. With a name, data is the members that follow its type.
func (a *answer) send(name, data string) {
	if name == "" {
		fmt.Fprintf(a.w, "data: %s\n\n", data)
	} else {
		fmt.Fprintf(a.w, "event: %s\ndata: {\"type\":%[1]q%s}\n\n", name, data)
	}
	_ = http.NewResponseController(a.w).Flush() // The caller may have left.
}

func (a *answer) chat() {
	a.choices("chat.completion", `"message":{"role":"assistant","content":"`+a.text()+`"}`, `"delta":{"content":"`+Word+`"}`)
}

func (a *answer) completion() {
	a.choices("text_completion", `"text":"`+a.text()+`"`, `"text":"`+Word+`"`)
}

func (a *answer) choices(object, whole, piece string) {
	head := `{"id":"chatcmpl-0123456789abcdef","object":"` + object + `","created":1790000000,"model":"` + Model + `","choices":`
	usage := fmt.Sprintf(`"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d,"prompt_tokens_details":{"cached_tokens":%d}}`,
		Input+Cached, a.tokens, Input+Cached+a.tokens, Cached)
	if !a.Stream {
		fmt.Fprintf(a.w, `%s[{"index":0,%s,"finish_reason":"length"}],%s}`, head, whole, usage)
		return
	}
	chunk := head + `[{"index":0,` + piece + `,"logprobs":null,"finish_reason":null}]}`
	for range a.tokens {
		a.send("", chunk)
	}
	if a.StreamOptions.IncludeUsage {
		a.send("", head+`[],`+usage+`}`)
	}
	a.send("", "[DONE]")
}

func (a *answer) response() {
	whole := fmt.Sprintf(`{"id":"resp_1","object":"response","status":"completed","error":null,`+
		`"output":[{"type":"message","role":"assistant","content":[{"type":"output_text","text":%q}]}],`+
		`"usage":{"input_tokens":%d,"input_tokens_details":{"cached_tokens":%d},"output_tokens":%d}}`, a.text(), Input+Cached, Cached, a.tokens)
	if !a.Stream {
		fmt.Fprint(a.w, whole)
		return
	}
	for range a.tokens {
		a.send("response.output_text.delta", `,"delta":"`+Word+`"`)
	}
	a.send("response.completed", `,"response":`+whole)
}

func (a *answer) embedding() {
	fmt.Fprintf(a.w, `{"object":"list","data":[{"object":"embedding","index":0,"embedding":[0.5]}],"usage":{"prompt_tokens":%d,"total_tokens":%[1]d}}`, Input)
}

func (a *answer) message() {
	const message = `{"id":"msg_1","type":"message","role":"assistant","content":[%s],"usage":{"input_tokens":%d,"cache_read_input_tokens":%d,"output_tokens":%d}}`
	if !a.Stream {
		fmt.Fprintf(a.w, message, `{"type":"text","text":"`+a.text()+`"}`, Input, Cached, a.tokens)
		return
	}
	a.send("message_start", `,"message":`+fmt.Sprintf(message, "", Input, Cached, 1))
	a.send("content_block_start", `,"index":0,"content_block":{"type":"text","text":""}`)
	for range a.tokens {
		a.send("content_block_delta", `,"index":0,"delta":{"type":"text_delta","text":"`+Word+`"}`)
	}
	a.send("content_block_stop", `,"index":0`)
	a.send("message_delta", fmt.Sprintf(`,"delta":{"stop_reason":"max_tokens"},"usage":{"output_tokens":%d}`, a.tokens))
	a.send("message_stop", "")
}

func (a *answer) count() { fmt.Fprintf(a.w, `{"input_tokens":%d}`, Input+Cached) }
