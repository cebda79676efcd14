package catalogue

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"forum.bot/forum/apitypes"
	"forum.bot/forum/internal/validate"
)

// maxRoutes bounds the work of checking a record and of matching a call.
const maxRoutes = 2000

// Methods are the HTTP methods that a product can be called with.
var Methods = []string{
	http.MethodGet, http.MethodHead, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete, http.MethodOptions,
}

// Route opens some of a product's paths, and says on what terms. In a checked
// record, Pricing and MinTier are always filled in.
type Route struct {
	// Match is a pattern of [http.ServeMux], without a host.
	Match string `json:"match" jsonschema:"A method, if only one is meant, and a path below base_url. {name} is any one segment; {name...} or a final slash is all the rest. The most specific match counts."`
	// Credits is short for a Pricing of so many credits a call.
	Credits *int64 `json:"credits,omitempty" jsonschema:"The price of a call, if it is fixed."`
	// Pricing and MinTier default to the product's.
	Pricing *Pricing      `json:"pricing,omitempty"`
	MinTier apitypes.Tier `json:"min_tier,omitempty" enum:"untrusted,verified"`
	// Public routes need no key, and are free.
	Public bool `json:"public,omitzero" jsonschema:"The route needs no key."`
}

// HasPublicRoute reports whether the product is served to callers without a key.
func (p Product) HasPublicRoute() bool {
	return p.Active() && slices.ContainsFunc(p.Routes, func(r Route) bool { return r.Public })
}

// covers reports whether a call that is let in and charged as r gains nothing if
// the upstream serves it as other.
func (r *Route) covers(other *Route) bool {
	return (other.Public || !r.Public) && r.MinTier.Meets(other.MinTier) && r.Pricing.Covers(other.Pricing)
}

func (l *Listing) checkRoutes(f *validate.Faults) {
	if l.Routes == nil {
		return
	}
	f.Require(l.Fulfillment == Proxy && l.Protocol == HTTP, "routes", "are for proxy products whose protocol is http")
	if len(l.Routes) == 0 || len(l.Routes) > maxRoutes {
		f.Require(false, "routes", fmt.Sprintf("must list from 1 to %d routes; without the field, every path is open", maxRoutes))
		return
	}
	mux := http.NewServeMux()
	for i := range l.Routes {
		route, field := &l.Routes[i], fmt.Sprintf("routes.%d", i)
		if err := route.Register(mux); err != nil {
			f.Require(false, field+".match", err.Error())
		}
		route.checkTerms(f, field, l)
	}
}

// Register tidies the route's pattern, and adds it to mux unless it is malformed or
// conflicts with one there. The error continues a sentence about the pattern.
func (r *Route) Register(mux *http.ServeMux) error {
	words := strings.Fields(r.Match)
	if len(words) == 2 {
		words[0] = strings.ToUpper(words[0])
	}
	r.Match = strings.Join(words, " ")
	switch method, path := splitPattern(r.Match); {
	case len(words) > 2 || !strings.HasPrefix(path, "/") || strings.ContainsAny(path, "?#"):
		return errors.New(`must be a path or a method and a path, such as "GET /companies/{id}", with no host or query`)
	case hasUnseen(path):
		return errors.New(unseenRule)
	case method != "" && !slices.Contains(Methods, method):
		return errors.New("must name no method, or one of " + strings.Join(Methods, ", "))
	case strings.Contains(path, "/:") || strings.Contains(path, "/<") || strings.Contains(path, "*"):
		return errors.New("must write a wildcard as {name}, or as {name...} for the rest of the path")
	case tidy(path) != path || Climbs(path):
		return errors.New("must have no empty, . or .. segment, and must write a percent sign as %25")
	}
	return register(mux, r.Match)
}

func (r *Route) checkTerms(f *validate.Faults, field string, product *Listing) {
	switch {
	case r.Public:
		f.Require(r.Pricing == nil && (r.Credits == nil || *r.Credits == 0) && r.MinTier != apitypes.Verified,
			field, "is public, so it can have no price or min_tier")
		r.Pricing, r.MinTier = perCall(0), apitypes.Untrusted
	case r.Pricing != nil:
		f.Require(r.Credits == nil, field, "must have credits or pricing, not both")
		r.Pricing.check(f, field+".pricing")
	case r.Credits != nil:
		r.Pricing = perCall(*r.Credits)
		r.Pricing.check(f, field)
	default:
		inherited := product.Pricing
		inherited.Note = ""
		r.Pricing = &inherited
	}
	if r.Pricing.PerCall() {
		r.Credits = r.Pricing.Credits
	}
	f.Require(r.MinTier == "" || isTier(r.MinTier), field+".min_tier", "must be untrusted or verified")
	r.MinTier = cmp.Or(r.MinTier, product.MinTier)
}

// splitPattern divides a pattern whose method, if it has one, ends in one space.
func splitPattern(match string) (method, path string) {
	if method, path, found := strings.Cut(match, " "); found {
		return method, path
	}
	return "", match
}

// register returns as an error what [http.ServeMux.Handle] reports by a panic.
func register(mux *http.ServeMux, match string) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			// A conflict begins with a line that cites this file, and is explained after it.
			text := fmt.Sprint(cause)
			if _, explanation, found := strings.Cut(text, "\n"); found {
				text = explanation
			}
			err = errors.New("is not usable: " + strings.Join(strings.Fields(text), " "))
		}
	}()
	mux.Handle(match, http.NotFoundHandler())
	return nil
}
