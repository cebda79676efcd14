package catalogue

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"

	"forum.bot/forum/internal/validate"
)

const (
	// Million is the number of tokens that a rate is quoted for. So a token costs
	// its rate in millionths of a credit, and no price needs rounding.
	Million = 1_000_000
	// maxRate keeps the price of [MaxUnits] tokens of each kind within an int64.
	maxRate = 100 * Million

	// DefaultMaxOutputTokens caps the answers of a model that states no cap.
	DefaultMaxOutputTokens = 4096
)

// Model is the price of one language model, in credits for a million tokens. The
// rates are pointers so that a forgotten one is not taken for free.
type Model struct {
	Input *int64 `json:"input"`
	// CachedInput and CacheWrite default to Input.
	CachedInput *int64 `json:"cached_input,omitempty"`
	CacheWrite  *int64 `json:"cache_write,omitempty"`
	// Output is absent for a model that only makes embeddings.
	Output *int64 `json:"output,omitempty" jsonschema:"Absent for a model that only makes embeddings."`
	// MaxOutputTokens caps each answer. The default is 4096.
	MaxOutputTokens int64 `json:"max_output_tokens,omitzero" jsonschema:"No answer is longer, whatever a call asks for."`
	// UpstreamModel is the upstream's name for the model, if it has another. Checking
	// a record moves it to [Upstream.Models], so it is never published.
	UpstreamModel string `json:"upstream_model,omitempty" jsonschema:"Only in the seller's own record, and never published."`
}

// Tokens is what one call used. No token is counted under two kinds.
type Tokens struct {
	Input, CachedInput, CacheWrite, Output int64
}

// Generates reports whether the model is sold for more than embeddings.
func (m Model) Generates() bool { return m.Output != nil }

// Price returns the exact price in millionths of a credit. Each count is capped at
// [MaxUnits].
func (m Model) Price(used Tokens) int64 {
	price := min(used.Input, MaxUnits)**m.Input + min(used.CachedInput, MaxUnits)**m.CachedInput + min(used.CacheWrite, MaxUnits)**m.CacheWrite
	if m.Generates() {
		price += min(used.Output, MaxUnits) * *m.Output
	}
	return price
}

// Ceiling returns the most, in millionths of a credit, that a call with so many
// tokens can cost, however the upstream's cache treats its input.
func (m Model) Ceiling(input, output int64) int64 {
	return max(
		m.Price(Tokens{Input: input, Output: output}),
		m.Price(Tokens{CachedInput: input, Output: output}),
		m.Price(Tokens{CacheWrite: input, Output: output}),
	)
}

// WholeCredits rounds millionths of a credit up.
func WholeCredits(millionths int64) int64 { return (millionths + Million - 1) / Million }

// ModelNames returns the names of the models, sorted.
func (p Pricing) ModelNames() []string { return slices.Sorted(maps.Keys(p.Models)) }

// checkModels also gives the dearest rate as the product's Credits and Per.
func (p *Product) checkModels(f *validate.Faults) {
	pricing := &p.Pricing
	pricing.Unit = cmp.Or(normalUnit(pricing.Unit), "token")
	f.Require(pricing.Unit == "token" || pricing.Unit == "tokens", "pricing.unit", `must be "token" for this protocol`)
	f.Require(pricing.Credits == nil && pricing.Per == 0 && pricing.MaxUnits == 0,
		"pricing.credits, pricing.per and pricing.max_units", "are not for this protocol; give each of pricing.models its rates")
	f.Require(len(pricing.Models) > 0, "pricing.models", "must name at least one model")

	var dearest int64
	p.Upstream.Models = map[string]string{}
	for _, name := range pricing.ModelNames() {
		model, field := pricing.Models[name], "pricing.models."+name
		f.Require(isModelName(name), field, "must have a name of 1 to 200 bytes, without spaces")
		f.Require(model.Generates() || p.Protocol == OpenAI, field+".output", "is required")
		p.Upstream.Models[name], model.UpstreamModel = cmp.Or(strings.TrimSpace(model.UpstreamModel), name), ""
		dearest = max(dearest, model.check(f, field))
		pricing.Models[name] = model
	}
	pricing.Unit, pricing.Credits, pricing.Per = "token", &dearest, Million
}

func (m *Model) check(f *validate.Faults, field string) (dearest int64) {
	rate := func(name string, credits *int64) {
		if credits != nil {
			f.Require(*credits >= 0 && *credits <= maxRate, field+"."+name, "must be from 0 to 10^8 credits for a million tokens")
			dearest = max(dearest, *credits)
		}
	}
	f.Require(m.Input != nil, field+".input", "is required: the credits for a million tokens")
	rate("input", m.Input)
	rate("cached_input", m.CachedInput)
	rate("cache_write", m.CacheWrite)
	rate("output", m.Output)
	m.CachedInput, m.CacheWrite = cmp.Or(m.CachedInput, m.Input), cmp.Or(m.CacheWrite, m.Input)

	if !m.Generates() {
		f.Require(m.MaxOutputTokens == 0, field+".output", "is required, unless the model only makes embeddings and has no max_output_tokens")
		return dearest
	}
	m.MaxOutputTokens = cmp.Or(m.MaxOutputTokens, DefaultMaxOutputTokens)
	f.Require(m.MaxOutputTokens >= 1 && m.MaxOutputTokens <= Million, field+".max_output_tokens", "must be from 1 to 1000000")
	return dearest
}

func isModelName(name string) bool {
	return name != "" && len(name) <= 200 && !strings.ContainsFunc(name, func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) })
}
