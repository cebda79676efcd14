package catalogue

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/gertd/go-pluralize"

	"forum.bot/forum/internal/validate"
)

// MaxUnits bounds the units of one call.
const MaxUnits = 1_000_000_000

// Pricing is a product's price: Credits for each call, or for Per units.
type Pricing struct {
	Unit string `json:"unit" jsonschema:"call, or what the product counts."`
	// Credits is a pointer so that a forgotten price is not taken for a free one.
	Credits  *int64 `json:"credits" jsonschema:"The price of one call, or of per units."`
	Per      int64  `json:"per,omitzero"`
	MaxUnits int64  `json:"max_units,omitzero" jsonschema:"One call is never charged for more."`
	// StreamedAs lets the gate count a stream's units itself.
	StreamedAs StreamUnit `json:"streamed_as,omitempty" enum:"byte,line,event" jsonschema:"What stands for one unit in a stream. One that ends without its count is charged for those that were delivered."`
	Note       string     `json:"note,omitempty"`
	// Models has the rates of a product that is priced by the token. Credits and Per
	// then give the dearest of them, for clients that read no further.
	Models map[string]Model `json:"models,omitempty" jsonschema:"Each model's rates, in credits for a million tokens. credits and per then give the dearest."`
	// Tools has the prices that an MCP server's tools have in place of Credits.
	Tools map[string]*int64 `json:"tools,omitempty" jsonschema:"The credits for these tools of an MCP server. Any other tool, a resource and a prompt cost credits."`

	// dearestAlike has the highest price among the tools of each loose name.
	dearestAlike map[string]int64
}

// StreamUnit is a part of a stream that the gate can count.
type StreamUnit string

// Blank lines, and server-sent events without data, do not count.
const (
	Byte  StreamUnit = "byte"
	Line  StreamUnit = "line"
	Event StreamUnit = "event"
)

func (u StreamUnit) isValid() bool { return u == Byte || u == Line || u == Event }

// UnitInStream returns what stands for one unit in a stream, or "" if that is not
// known. hasRecordLines says that the stream's format has one record on each line.
func (p Pricing) UnitInStream(hasRecordLines bool) StreamUnit {
	switch name := StreamUnit(strings.TrimSuffix(p.Unit, "s")); {
	case p.StreamedAs != "":
		return p.StreamedAs
	case name.isValid():
		return name
	case hasRecordLines && (name == "row" || name == "record"):
		return Line
	}
	return ""
}

func perCall(credits int64) *Pricing { return &Pricing{Unit: "call", Credits: &credits} }

// PerCall reports whether every call has the same price.
func (p Pricing) PerCall() bool { return p.Unit == "call" }

// Price returns the credits for one call that used so many units, at most
// [MaxUnits]. The count is capped, and the price is rounded up.
func (p Pricing) Price(units int64) int64 {
	if p.PerCall() {
		return units * *p.Credits
	}
	return (min(units, p.MaxUnits)**p.Credits + p.Per - 1) / p.Per
}

// CallPrice is [Pricing.Price] for a proxied call, which is one call however many units
// its upstream reports.
func (p Pricing) CallPrice(units int64) int64 {
	if p.PerCall() {
		return *p.Credits
	}
	return p.Price(units)
}

// Ceiling returns the most that one proxied call can cost.
func (p Pricing) Ceiling() int64 { return p.CallPrice(MaxUnits) }

// Covers reports whether a proxied call costs at least as much as it would by other,
// whatever it uses.
func (p Pricing) Covers(other *Pricing) bool {
	sameUnits := p.Unit == other.Unit && p.Per == other.Per && p.MaxUnits >= other.MaxUnits
	return sameUnits && *p.Credits >= *other.Credits || p.Price(1) >= other.Ceiling()
}

// String writes the price for people: "3 credits per 1,000 tokens". The seller
// may have named the unit in the singular or the plural.
func (p Pricing) String() string {
	if *p.Credits == 0 {
		return "Free"
	}
	price, per := english.Sprintf("%d credits", *p.Credits), inflect(p.Unit, plurals.Singular)
	if *p.Credits == 1 {
		price = "1 credit"
	}
	if p.Per > 1 {
		per = english.Sprintf("%d %s", p.Per, inflect(p.Unit, plurals.Plural))
	}
	return price + " per " + per
}

var (
	plurals = pluralize.NewClient()
	// symbol matches units that have one form, such as ms, kwh, gib or data, and those
	// that are more than one noun, such as "1k tokens".
	symbol = regexp.MustCompile(`^(\PL*\pL{1,2}|[^aeiouy]+|[kmgt]ib|data)$|^\d|[^a-z]$`)
)

func inflect(unit string, form func(string) string) string {
	if symbol.MatchString(unit) {
		return unit
	}
	// In "minute of audio", the first noun is the one that is counted.
	noun, rest, hasRest := strings.Cut(unit, " of ")
	if hasRest {
		return form(noun) + " of " + rest
	}
	return form(noun)
}

func normalUnit(unit string) string { return strings.ToLower(strings.TrimSpace(unit)) }

// check is for a price by the call or by the unit, which stands in the given field.
func (p *Pricing) check(f *validate.Faults, field string) {
	if p.Models != nil {
		f.Require(false, field+".models", `needs "protocol": "openai" or "anthropic"`)
		return
	}
	f.Require(p.Tools == nil, field+".tools", `needs "protocol": "mcp"`)
	p.Unit = normalUnit(p.Unit)
	f.Require(p.Unit != "", field+".unit", `is required: "call", or the name of what you count`)
	f.Require(p.Credits != nil && *p.Credits >= 0 && *p.Credits <= 1_000_000, field+".credits", "must be from 0 to 1000000")
	p.StreamedAs = StreamUnit(strings.TrimSuffix(normalUnit(string(p.StreamedAs)), "s"))
	f.Require(p.StreamedAs == "" || p.StreamedAs.isValid() && !p.PerCall(), field+".streamed_as", `must be byte, line or event, and is for units other than "call"`)
	if p.PerCall() || p.Unit == "" {
		f.Require(p.Per <= 1 && p.Per >= 0 && p.MaxUnits == 0, field+".per and "+field+".max_units", `are for units other than "call"`)
		return
	}
	p.Per = cmp.Or(p.Per, 1)
	f.Require(p.Per >= 1 && p.Per <= MaxUnits, field+".per", "must be from 1 to 10^9")
	f.Require(p.MaxUnits >= 1 && p.MaxUnits <= MaxUnits, field+".max_units", `must be from 1 to 10^9 when the unit is not "call"`)
}
