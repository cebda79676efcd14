package operation

import (
	"net/url"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"forum.bot/forum/apitypes"
)

// Paging makes an operation a paged list. It adds the parameters before and
// limit, and turns the cursor that the operation returns into a next_url, which
// keeps the request's other parameters.
type Paging[In, Out any] struct {
	Size    apitypes.PageSize
	Request func(*In) *apitypes.PageRequest
	Page    func(*Out) *apitypes.Page
}

const cursorParam = "before"

func (p *Paging[In, Out]) params() []Param[In] {
	return []Param[In]{{
		Parameter: Parameter{
			Name: cursorParam, In: InQuery, Schema: &jsonschema.Schema{Type: "string"},
			Description: "The page.next_before of the previous page. Leave it out for the first.",
		},
		text: func(in *In) *string { return &p.Request(in).Before },
	}, {
		Parameter: Parameter{
			Name: "limit", In: InQuery, Description: "The most items on one page.", Example: Example(min(20, p.Size.Max)),
			Schema: &jsonschema.Schema{Type: "integer", Minimum: new(1.0), Maximum: new(float64(p.Size.Max)), Default: []byte(Example(p.Size.Default))},
		},
		number: func(in *In) *int { return &p.Request(in).Limit },
	}}
}

// linkNextPage works from the input rather than the request, so that a tool's
// answer has the same link as the route's.
func (e *endpoint[Caller, In, Out]) linkNextPage(in *In, out Out) Out {
	page := e.Paging.Page(&out)
	if !page.HasMore {
		return out
	}
	path, query := e.Path, url.Values{}
	for _, param := range e.Params {
		switch value := param.get(in); {
		case param.In == InPath:
			path = strings.Replace(path, "{"+param.Name+"}", url.PathEscape(value), 1)
		case param.In == InQuery && value != "":
			query.Set(param.Name, value)
		}
	}
	query.Set(cursorParam, page.NextBefore)
	page.NextURL = e.api.config.BaseURL + path + "?" + query.Encode()
	return out
}
