//go:build sdks

package e2e

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	anthropicoption "github.com/anthropics/anthropic-sdk-go/v2/option"
	"github.com/openai/openai-go/v3"
	openaioption "github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"forum.bot/forum/internal/testkit/llmtest"
	"forum.bot/forum/internal/testkit/platformtest"
)

// With these rates, an answer of three tokens costs generationCost credits.
const (
	rates          = `{"input": 2000000, "cached_input": 1000000, "output": 10000000, "max_output_tokens": 3, "upstream_model": "` + llmtest.Model + `"}`
	generationCost = 2*llmtest.Input + llmtest.Cached + 10*3
)

var (
	threeWords = strings.Repeat(llmtest.Word, 3)
	// A new account cannot pay for so long a prompt.
	longPrompt = strings.Repeat("word ", 1000)
)

// sellModel returns an SDK's base URL, and an account.
func sellModel(t *testing.T, protocol, basePath string) (string, platformtest.Account) {
	t.Helper()
	upstream := httptest.NewServer(llmtest.Handler())
	t.Cleanup(upstream.Close)
	n := newDeployment(t, catalogue(t, fmt.Sprintf(`{"slug": "llm", "title": "LLM", "status": "active", "fulfillment": "proxy", "protocol": %q,
		"pricing": {"unit": "token", "models": {"small": %s}}, "upstream": {"url": %q}}`, protocol, rates, upstream.URL+basePath))).node().start()
	t.Cleanup(func() { n.run("audit") })
	return n.Gate.URL + "/v1/llm", n.signUp()
}

func TestSDKOfOpenAI(t *testing.T) {
	t.Parallel()
	baseURL, account := sellModel(t, "openai", "/v1")
	client, ctx := openai.NewClient(openaioption.WithBaseURL(baseURL), openaioption.WithAPIKey(account.Key.Secret)), t.Context()
	ask := func(prompt string) openai.ChatCompletionNewParams {
		return openai.ChatCompletionNewParams{Model: "small", Messages: []openai.ChatCompletionMessageParamUnion{openai.UserMessage(prompt)}}
	}

	models, err := client.Models.List(ctx)
	require.NoError(t, err)
	assert.Equal(t, "small", models.Data[0].ID)

	chat, err := client.Chat.Completions.New(ctx, ask("Hello"))
	require.NoError(t, err)
	assert.Equal(t, threeWords, chat.Choices[0].Message.Content)

	var text string
	chunks := client.Chat.Completions.NewStreaming(ctx, ask("Hello"))
	for chunks.Next() {
		// This would panic on the usage chunk, which was not asked for.
		text += chunks.Current().Choices[0].Delta.Content
	}
	require.NoError(t, chunks.Err())
	assert.Equal(t, threeWords, text)

	completion, err := client.Completions.New(ctx, openai.CompletionNewParams{Model: "small", Prompt: openai.CompletionNewParamsPromptUnion{OfString: openai.String("Hello")}})
	require.NoError(t, err)
	assert.Equal(t, threeWords, completion.Choices[0].Text)

	events := client.Responses.NewStreaming(ctx, responses.ResponseNewParams{Model: "small", Input: responses.ResponseNewParamsInputUnion{OfString: openai.String("Hello")}})
	for events.Next() {
		text = events.Current().Response.OutputText()
	}
	require.NoError(t, events.Err())
	assert.Equal(t, threeWords, text)

	embedding, err := client.Embeddings.New(ctx, openai.EmbeddingNewParams{Model: "small", Input: openai.EmbeddingNewParamsInputUnion{OfString: openai.String("Hello")}})
	require.NoError(t, err)
	assert.Equal(t, []float64{0.5}, embedding.Data[0].Embedding)

	_, err = client.Chat.Completions.New(ctx, ask(longPrompt))
	refusal, ok := errors.AsType[*openai.Error](err)
	require.True(t, ok, err)
	assert.Equal(t, "insufficient_credits", refusal.Code)
	assert.Contains(t, refusal.Message, "/pay/")
	assert.EqualValues(t, 1000-4*generationCost-2*llmtest.Input, account.Balance().Remaining)
}

func TestSDKOfAnthropic(t *testing.T) {
	t.Parallel()
	baseURL, account := sellModel(t, "anthropic", "")
	client, ctx := anthropic.NewClient(anthropicoption.WithBaseURL(baseURL), anthropicoption.WithAPIKey(account.Key.Secret)), t.Context()
	ask := func(prompt string) anthropic.MessageNewParams {
		return anthropic.MessageNewParams{Model: "small", MaxTokens: 1024, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock(prompt))}}
	}

	models, err := client.Models.List(ctx, anthropic.ModelListParams{})
	require.NoError(t, err)
	assert.Equal(t, "small", models.Data[0].ID)

	count, err := client.Messages.CountTokens(ctx, anthropic.MessageCountTokensParams{Model: "small", Messages: ask(longPrompt).Messages})
	require.NoError(t, err)
	assert.EqualValues(t, llmtest.Input+llmtest.Cached, count.InputTokens)

	message, err := client.Messages.New(ctx, ask("Hello"))
	require.NoError(t, err)
	assert.Equal(t, threeWords, message.Content[0].Text)

	var streamed anthropic.Message
	events := client.Messages.NewStreaming(ctx, ask("Hello"))
	for events.Next() {
		require.NoError(t, streamed.Accumulate(events.Current()))
	}
	require.NoError(t, events.Err())
	assert.Equal(t, threeWords, streamed.Content[0].Text)

	_, err = client.Messages.New(ctx, ask(longPrompt))
	refusal, ok := errors.AsType[*anthropic.Error](err)
	require.True(t, ok, err)
	assert.Equal(t, http.StatusPaymentRequired, refusal.StatusCode)
	assert.Contains(t, refusal.RawJSON(), "/pay/")
	assert.EqualValues(t, 1000-2*generationCost, account.Balance().Remaining)
}
