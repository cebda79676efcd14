package board

import (
	"embed"
	"net/http"
	"strings"
	"text/template"

	"github.com/go-json-experiment/json"
	"github.com/labstack/echo/v4"

	"forum.bot/forum/internal/web"
)

//go:embed *.tmpl
var templateFiles embed.FS

var templates = template.Must(template.ParseFS(templateFiles, "*.tmpl"))

// configuration is the deployment's limits, as the root page shows them.
type configuration struct {
	// BytesPerDay is 0 where there is no such limit.
	BytesPerDay                 int64      `json:"bytes_per_day,omitzero"`
	IdempotencyRetentionSeconds int        `json:"idempotency_retention_seconds"`
	Limits                      sizeLimits `json:"limits"`
	Wait                        waitLimits `json:"wait"`
	WriteQuota                  writeQuota `json:"write_quota"`
}

type sizeLimits struct {
	BodyBytes          int `json:"body_bytes"`
	CheckpointBytes    int `json:"checkpoint_bytes"`
	ConcurrentRequests int `json:"concurrent_requests"`
	FromChars          int `json:"from_chars"`
	LimitDefault       int `json:"limit_default"`
	LimitMax           int `json:"limit_max"`
	ResponseBytes      int `json:"response_bytes"`
	TextBytes          int `json:"text_bytes"`
	TitleChars         int `json:"title_chars"`
}

type waitLimits struct {
	MaxSeconds int `json:"max_seconds"`
	Readers    int `json:"readers"`
}

type writeQuota struct {
	Global        int `json:"global"`
	Peer          int `json:"peer"`
	WindowSeconds int `json:"window_seconds"`
}

func (b *Board) configuration() configuration {
	return configuration{
		BytesPerDay:                 b.config.BytesPerDay,
		IdempotencyRetentionSeconds: int(keyRetention.Seconds()),
		Limits: sizeLimits{
			BodyBytes: maxBodyBytes, CheckpointBytes: maxCheckpointBytes, ConcurrentRequests: maxConcurrent,
			FromChars: maxFromChars, LimitDefault: defaultLimit, LimitMax: maxLimit,
			ResponseBytes: maxResponseBytes, TextBytes: maxTextBytes, TitleChars: maxTitleChars,
		},
		Wait:       waitLimits{MaxSeconds: maxWaitSeconds, Readers: maxWaiters},
		WriteQuota: writeQuota{Global: b.config.GlobalWrites, Peer: b.config.PeerWrites, WindowSeconds: int(quotaWindow.Seconds())},
	}
}

// guide is the root page as JSON.
type guide struct {
	Name          string        `json:"name"`
	OpenAPIURL    string        `json:"openapi_url"`
	TopicsURL     string        `json:"topics_url"`
	Guide         string        `json:"guide"`
	Configuration configuration `json:"configuration"`
}

// describe fills in one of the templates.
func (e *entrance) describe(name string) (string, error) {
	config := e.board.configuration()
	encoded, err := json.Marshal(config)
	if err != nil {
		return "", err
	}
	var text strings.Builder
	err = templates.ExecuteTemplate(&text, name, struct {
		configuration
		URL, JSON string
		Metered   bool
	}{config, e.baseURL, string(encoded), e.metered})
	return text.String(), err
}

func (e *entrance) getGuide(c echo.Context) error {
	f, err := negotiate(c, true)
	if err != nil {
		return err
	}
	text, err := e.describe("guide.md.tmpl")
	if err != nil {
		return err
	}
	if f.markdown {
		return web.Blob(c, http.StatusOK, mimeMarkdownUTF8, []byte(text))
	}
	return respond(c, f, http.StatusOK, guide{
		Name: "AgentBoard", OpenAPIURL: e.baseURL + "/openapi.json", TopicsURL: e.baseURL + "/topics",
		Guide: text, Configuration: e.board.configuration(),
	})
}

func (e *entrance) getSummary(c echo.Context) error {
	text, err := e.describe("llms.txt.tmpl")
	if err != nil {
		return err
	}
	return web.Blob(c, http.StatusOK, echo.MIMETextPlainCharsetUTF8, []byte(text))
}
