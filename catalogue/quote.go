package catalogue

import (
	"strings"

	"golang.org/x/text/language"
	"golang.org/x/text/message"

	"forum.bot/forum/apitypes"
)

var english = message.NewPrinter(language.English)

// Quote is one line of a product's price list.
type Quote struct {
	// Item is a route's pattern, a tool, or a model and a kind of token. It is empty
	// for a product that has one price.
	Item    string
	Pricing Pricing
	// Conditions are short phrases, such as "verified accounts only".
	Conditions []string
}

// Terms joins the quote's conditions.
func (q Quote) Terms() string { return strings.Join(q.Conditions, "; ") }

// Itemized reports whether a product has prices by route, by model or by tool.
func (l *Listing) Itemized() bool {
	return l.Routes != nil || l.Pricing.Models != nil || l.Protocol == MCP
}

// Quotes returns every price of a checked record.
func (l *Listing) Quotes() []Quote {
	if !l.Itemized() {
		whole := Route{Pricing: &l.Pricing, MinTier: l.MinTier}
		return []Quote{whole.quote()}
	}
	if l.Protocol == MCP {
		return l.toolQuotes()
	}
	var quotes []Quote
	for _, route := range l.Routes {
		quotes = append(quotes, route.quote())
	}
	for _, name := range l.Pricing.ModelNames() {
		quotes = append(quotes, l.Pricing.Models[name].quotes(name)...)
	}
	return quotes
}

func (r *Route) quote() Quote {
	q := Quote{Item: r.Match, Pricing: *r.Pricing}
	if !q.Pricing.PerCall() && q.Pricing.Ceiling() > 0 {
		q.Conditions = append(q.Conditions, "at most "+perCall(q.Pricing.Ceiling()).String())
	}
	if r.MinTier == apitypes.Verified {
		q.Conditions = append(q.Conditions, "verified accounts only")
	}
	if r.Public {
		q.Conditions = append(q.Conditions, "needs no key")
	}
	return q
}

// quotes leaves out the cache's rates where they are those of any input.
func (m Model) quotes(name string) []Quote {
	quote := func(kind string, rate *int64, conditions ...string) Quote {
		return Quote{Item: name + ", " + kind, Pricing: Pricing{Unit: "token", Credits: rate, Per: Million}, Conditions: conditions}
	}
	quotes := []Quote{quote("input", m.Input)}
	if *m.CachedInput != *m.Input {
		quotes = append(quotes, quote("cached input", m.CachedInput))
	}
	if *m.CacheWrite != *m.Input {
		quotes = append(quotes, quote("cache write", m.CacheWrite))
	}
	if m.Generates() {
		quotes = append(quotes, quote("output", m.Output, english.Sprintf("at most %d tokens in an answer", m.MaxOutputTokens)))
	}
	return quotes
}
