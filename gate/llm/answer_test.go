package llm_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"forum.bot/forum/catalogue"
	"forum.bot/forum/gate/llm"
	"forum.bot/forum/internal/testkit/proptest"
)

const (
	streamed  = `, "stream": true`
	withUsage = `, "stream": true, "stream_options": {"include_usage": true}`
	done      = "data: [DONE]\n\n"
)

// outcome is what became of an answer.
type outcome struct {
	usage llm.Usage
	// unpaid is what the caller had when the call was settled.
	delivered, unpaid string
	err               error
}

// pass reads an answer that arrives in pieces.
func pass(t require.TestingT, c *llm.Call, pieces ...string) (o outcome) {
	readers := make([]io.Reader, len(pieces))
	for i, piece := range pieces {
		readers[i] = strings.NewReader(piece)
	}
	var (
		delivered   bytes.Buffer
		answer      *llm.Answer
		settlements int
	)
	answer = c.Answer(io.MultiReader(readers...), func(error) error {
		o.usage, o.unpaid = answer.Usage(), delivered.String()
		settlements++
		return nil
	})
	_, o.err = delivered.ReadFrom(answer)
	require.Equal(t, 1, settlements)
	o.delivered = delivered.String()
	return o
}

func served(tokens catalogue.Tokens) llm.Usage { return llm.Usage{Tokens: tokens, Served: true} }

// plainSum reads an answer the obvious way: all in memory, an event at a time.
func plainSum(t require.TestingT, answer string) (sum catalogue.Tokens) {
	type details struct {
		Cached int64 `json:"cached_tokens"`
	}
	type usage struct {
		Prompt        int64   `json:"prompt_tokens"`
		PromptDetails details `json:"prompt_tokens_details"`
		Completion    int64   `json:"completion_tokens"`
		Input         int64   `json:"input_tokens"`
		InputDetails  details `json:"input_tokens_details"`
		CacheRead     int64   `json:"cache_read_input_tokens"`
		Output        int64   `json:"output_tokens"`
	}
	type holder struct {
		Usage *usage `json:"usage"`
	}
	var last usage
	for line := range strings.Lines(answer) {
		if line = strings.TrimPrefix(line, "data: "); line[0] == '{' {
			event := struct {
				holder
				Message  holder `json:"message"`
				Response holder `json:"response"`
			}{holder{&last}, holder{&last}, holder{&last}}
			require.NoError(t, json.Unmarshal([]byte(line), &event))
		}
	}
	cached := last.PromptDetails.Cached + last.InputDetails.Cached
	return catalogue.Tokens{Input: last.Prompt + last.Input - cached, CachedInput: cached + last.CacheRead, Output: last.Completion + last.Output}
}

// recordings are answers of llama.cpp's server, which ran a model of random weights.
var recordings = []struct{ file, path, members string }{
	{"chat.json", chat, ""},
	{"chat.sse", chat, withUsage},
	{"completions.sse", completions, streamed},
	{"responses.json", responses, ""},
	{"responses.sse", responses, streamed},
	{"embeddings.json", embeddings, ""},
	{"messages.json", messages, ""},
	{"messages.sse", messages, streamed},
}

func recording(t require.TestingT, file string) string {
	content, err := os.ReadFile("testdata/" + file)
	require.NoError(t, err)
	return string(content)
}

func TestRecordingsCutAtEveryByte(t *testing.T) {
	for _, r := range recordings {
		t.Run(r.file, func(t *testing.T) {
			c, recorded := call(t, r.path, r.members), recording(t, r.file)
			want := served(plainSum(t, recorded))
			require.Positive(t, want.Tokens.Input)
			for _, lineEnd := range []string{"\n", "\r\n", "\r"} {
				answer := strings.ReplaceAll(recorded, "\n", lineEnd)
				lastEvent := strings.LastIndex(strings.TrimSpace(answer), lineEnd+lineEnd) + 2*len(lineEnd)
				for cut := range len(answer) {
					got := pass(t, c, answer[:cut], answer[cut:])
					require.NoError(t, got.err)
					require.Equal(t, want, got.usage, "cut at %d", cut)
					require.Equal(t, answer, got.delivered, "cut at %d", cut)
					if c.Stream {
						require.LessOrEqual(t, len(got.unpaid), lastEvent, "cut at %d", cut)
					} else {
						require.Less(t, len(got.unpaid), len(answer), "cut at %d", cut)
					}
				}
			}
		})
	}
}

func TestRecordingsThatEndAtEveryByte(t *testing.T) {
	for _, r := range recordings {
		c, answer := call(t, r.path, r.members), recording(t, r.file)
		whole := plainSum(t, answer)
		for end := range len(answer) {
			got := pass(t, c, answer[:end])
			require.Equal(t, answer[:end], got.delivered)
			// A token of the recordings is a word of at most seven bytes.
			require.LessOrEqual(t, got.usage.Tokens.Output, 2*whole.Output, "%s ends at %d", r.file, end)
			require.Equal(t, c.Stream && end > 0, got.err == nil, "%s ends at %d", r.file, end)
		}
	}
}

func chunk(text string) string {
	quoted, _ := json.Marshal(text)
	return `data: {"choices":[{"delta":{"content":` + string(quoted) + `}}],"usage":null}` + "\n\n"
}

func TestAnyTextInAnyPieces(t *testing.T) {
	asked, unasked := call(t, chat, withUsage), call(t, chat, streamed)
	text := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{`\`, `\"`, `"usage":{"prompt_tokens":1}`, "\n\n" + done, "}]"}))
	proptest.Check(t, func(t *rapid.T) {
		var content string
		for _, text := range rapid.SliceOf(text).Draw(t, "texts") {
			content += chunk(text) + rapid.SampledFrom([]string{"", ": ping\n\n", "\n"}).Draw(t, "filler")
		}
		count := rapid.Int64Range(0, 1e8)
		want := catalogue.Tokens{Input: count.Draw(t, "in"), CachedInput: count.Draw(t, "cached"), CacheWrite: count.Draw(t, "write"), Output: count.Draw(t, "out")}
		usage := fmt.Sprintf(`data:{"choices": [], "usage": {"prompt_tokens": %d,`+"\ndata: "+
			`"completion_tokens": %d.0, "prompt_tokens_details": {"cached_tokens": %d, "cache_write_tokens": %d}}}`+"\n\n",
			want.Input+want.CachedInput+want.CacheWrite, want.Output, want.CachedInput, want.CacheWrite)
		ends := strings.NewReplacer("\n", rapid.SampledFrom([]string{"\n", "\r\n", "\r"}).Draw(t, "line end"))
		answer := ends.Replace(content + usage + done)
		var pieces []string
		for piece := range slices.Chunk([]byte(answer), rapid.IntRange(1, 300).Draw(t, "size")) {
			pieces = append(pieces, string(piece))
		}
		for c, delivered := range map[*llm.Call]string{asked: answer, unasked: ends.Replace(content + done)} {
			got := pass(t, c, pieces...)
			require.Equal(t, served(want), got.usage)
			require.Equal(t, delivered, got.delivered)
		}
	})
}

func TestAnswersThatGoWrong(t *testing.T) {
	const (
		failure = `data: {"error":{"message":"overloaded"}}` + "\n\n"
		start   = `data: {"type":"message_start","message":{"usage":{"input_tokens":9,"cache_creation_input_tokens":4,"output_tokens":1}}}` + "\n\n"
		delta   = `data: {"type":"content_block_delta","delta":{"text":"twelve bytes"}}` + "\n\n"
	)
	estimate := func(tokens catalogue.Tokens) llm.Usage {
		return llm.Usage{Tokens: tokens, Estimated: true, Served: true}
	}
	input := call(t, chat, streamed).Input
	for name, c := range map[string]struct {
		path, answer string
		want         llm.Usage
	}{
		"an error before content":  {chat, chunk("") + failure + done, llm.Usage{}},
		"a cut before content":     {messages, start, llm.Usage{}},
		"an error after the start": {messages, start + "event: error\n" + failure, llm.Usage{}},
		"a flat error":             {responses, `data: {"type":"error","message":"no"}` + "\n\n" + done, llm.Usage{}},
		"a whole error":            {responses, `{"error":{"code":"server_error"},"usage":{"input_tokens":5,"output_tokens":0}}`, llm.Usage{}},
		"an error after content":   {chat, chunk("twelve bytes") + failure, estimate(catalogue.Tokens{Input: input, Output: 3})},
		"no usage":                 {chat, chunk("twelve bytes") + done, estimate(catalogue.Tokens{Input: input, Output: 3})},
		"no usage, whole":          {chat, ` {"choices":[{"message":{"content":"four"}}]}`, estimate(catalogue.Tokens{Input: input, Output: 1})},
		"no usage, past the cap":   {chat, chunk(strings.Repeat("a", 900)) + done, estimate(catalogue.Tokens{Input: input, Output: 100})},
		"a cut after content":      {messages, start + delta, estimate(catalogue.Tokens{Input: 9, CacheWrite: 4, Output: 3})},
		"a later count replaces": {messages, start + delta + `data: {"type":"message_delta","usage":{"input_tokens":11,"cache_creation_input_tokens":null,"output_tokens":2}}`,
			served(catalogue.Tokens{Input: 11, CacheWrite: 4, Output: 2})},
		"reasoning only in the total": {chat, `{"usage":{"prompt_tokens":5,"completion_tokens":2,"total_tokens":30}}`, served(catalogue.Tokens{Input: 5, Output: 25})},
		"absurd counts": {chat, `{"usage":{"prompt_tokens":5,"completion_tokens":1e999,"prompt_tokens_details":{"cached_tokens":8,"cache_write_tokens":-1}}}`,
			served(catalogue.Tokens{CachedInput: 5, Output: catalogue.MaxUnits})},
	} {
		got := pass(t, call(t, c.path, streamed), c.answer)
		assert.Equal(t, c.want, got.usage, name)
		assert.Equal(t, c.answer, got.delivered, name)
		assert.NotContains(t, got.unpaid, "overloaded", name)
	}
}

func TestEventsPassAtOnceAndTheLastOnlyWhenPaid(t *testing.T) {
	upstream, send := io.Pipe()
	unpaid := errors.New("the charge failed")
	answer := call(t, chat, streamed).Answer(upstream, func(error) error { return unpaid })
	buffer := make([]byte, 1000)
	for _, c := range []struct{ sent, got string }{{chunk("a"), chunk("a")}, {chunk("b") + done, chunk("b")}} {
		go fmt.Fprint(send, c.sent)
		n, err := answer.Read(buffer)
		require.NoError(t, err)
		assert.Equal(t, c.got, string(buffer[:n]))
	}
	rest, err := io.ReadAll(answer)
	assert.Empty(t, rest)
	assert.ErrorIs(t, err, unpaid)
}

func TestSettleLearnsOfABreak(t *testing.T) {
	var told error
	body := io.MultiReader(strings.NewReader(chunk("a")), iotest.ErrReader(io.ErrClosedPipe))
	_, err := io.ReadAll(call(t, chat, streamed).Answer(body, func(broken error) error { told = broken; return nil }))
	assert.ErrorIs(t, err, io.ErrClosedPipe)
	assert.ErrorIs(t, told, io.ErrClosedPipe)
}

func TestAHugeEventNeedsLittleMemory(t *testing.T) {
	const usage = `"usage":{"input_tokens":3,"output_tokens":4}`
	huge := `"instructions":"` + strings.Repeat("a", 16<<20) + `",`
	for _, text := range []string{`{` + huge + usage + `}`, `data: {"type":"response.completed","response":{` + huge + usage + "}}\n\n"} {
		var before, after runtime.MemStats
		var delivered, unpaid int
		answer := call(t, responses, "").Answer(strings.NewReader(text), func(error) error { unpaid = delivered; return nil })
		buffer := make([]byte, 32<<10)
		runtime.ReadMemStats(&before)
		for n, err := 0, error(nil); err == nil; delivered += n {
			n, err = answer.Read(buffer)
		}
		runtime.ReadMemStats(&after)
		assert.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(1<<20))
		assert.Equal(t, served(catalogue.Tokens{Input: 3, Output: 4}), answer.Usage())
		assert.Len(t, text, delivered)
		assert.Less(t, unpaid, delivered)
	}
}

// FuzzAnswer checks that where an answer is cut changes nothing.
func FuzzAnswer(f *testing.F) {
	calls := make([]*llm.Call, len(recordings))
	for i, r := range recordings {
		calls[i] = call(f, r.path, strings.Replace(r.members, withUsage, streamed, 1))
		f.Add(recording(f, r.file), uint8(i), uint16(300))
	}
	f.Fuzz(func(t *testing.T, answer string, which uint8, at uint16) {
		c, cut := calls[int(which)%len(calls)], int(at)%(len(answer)+1)
		want, got := pass(t, c, answer), pass(t, c, answer[:cut], answer[cut:])
		require.Equal(t, want.usage, got.usage)
		require.Equal(t, want.delivered, got.delivered)
		require.GreaterOrEqual(t, min(got.usage.Tokens.Input, got.usage.Tokens.Output, c.Rates.Price(got.usage.Tokens)), int64(0))
	})
}

// FuzzSkim hides a usage among any JSON.
func FuzzSkim(f *testing.F) {
	f.Add(`{"usage": {"prompt_tokens": 1}, "a\\": ["\"}", [[]], {}]}`)
	c := call(f, chat, "")
	f.Fuzz(func(t *testing.T, value string) {
		if !jsontext.Value(value).IsValid() {
			return
		}
		got := pass(t, c, `{"choices": [{"logprobs": `+value+`}], "usage": {"other": `+value+`, "prompt_tokens": 7, "completion_tokens": 9}, "last": `+value+`}`)
		require.NoError(t, got.err)
		require.Equal(t, served(catalogue.Tokens{Input: 7, Output: 9}), got.usage)
	})
}

func BenchmarkStreamOf100Chunks(b *testing.B) {
	c, events := call(b, chat, streamed), strings.SplitAfter(recording(b, "chat.sse"), "\n\n")
	text := strings.Repeat(events[1], 96) + strings.Join(events, "")
	buffer := make([]byte, 32<<10)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		answer := c.Answer(strings.NewReader(text), func(error) error { return nil })
		for err := error(nil); err == nil; {
			_, err = answer.Read(buffer)
		}
	}
}
