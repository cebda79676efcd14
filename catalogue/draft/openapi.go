package draft

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"go.yaml.in/yaml/v3"

	"forum.bot/forum/catalogue"
	"forum.bot/forum/internal/jsonerr"
)

// document is what a draft needs of OpenAPI 3 or Swagger 2.
type document struct {
	Info struct {
		Title       string `json:"title"`
		Description string `json:"description"`
	} `json:"info"`
	Servers []struct {
		URL string `json:"url"`
	} `json:"servers"`
	BasePath string              `json:"basePath" yaml:"basePath"`
	Paths    map[string]pathItem `json:"paths"`
}

type pathItem struct {
	Get     *struct{} `json:"get"`
	Head    *struct{} `json:"head"`
	Post    *struct{} `json:"post"`
	Put     *struct{} `json:"put"`
	Patch   *struct{} `json:"patch"`
	Delete  *struct{} `json:"delete"`
	Options *struct{} `json:"options"`
}

func (p pathItem) methods() (methods []string) {
	// The order is that of catalogue.Methods.
	for i, operation := range []*struct{}{p.Get, p.Head, p.Post, p.Put, p.Patch, p.Delete, p.Options} {
		if operation != nil {
			methods = append(methods, catalogue.Methods[i])
		}
	}
	return methods
}

// usualPlaces are where frameworks serve a description, after the URL itself.
var usualPlaces = []string{"", "/openapi.json", "/openapi.yaml", "/swagger.json", "/v3/api-docs", "/swagger/v1/swagger.json"}

func (s *server) findOpenAPI(ctx context.Context) (*record, error) {
	for _, place := range usualPlaces {
		body, err := s.get(ctx, s.base.String()+place)
		if err != nil {
			return nil, err
		}
		if doc, ok := parse(body); ok {
			at, base := s.base.Path+place, s.base.Path
			if place == "" {
				base = path.Dir(cmp.Or(at, "/"))
			}
			return doc.record(s.base, at, doc.basePath(base)), nil
		}
	}
	return nil, nil
}

func parse(body []byte) (doc document, ok bool) {
	var err error
	if body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte(jsonerr.BOM))); bytes.HasPrefix(body, []byte("{")) {
		err = json.Unmarshal(body, &doc)
	} else {
		err = yaml.Unmarshal(body, &doc)
	}
	return doc, err == nil && len(doc.Paths) > 0
}

// basePath returns the path that the document's paths continue. Its host is left
// alone: it is often the public one, not the one that the gate should call.
func (d *document) basePath(unstated string) string {
	base := d.BasePath
	if len(d.Servers) > 0 {
		if server, err := url.Parse(d.Servers[0].URL); err == nil && !strings.Contains(server.Path, "{") {
			base = path.Join("/", server.Path)
		}
	}
	return strings.TrimRight(cmp.Or(base, unstated), "/")
}

// record describes the API whose document is at a path of origin's host.
func (d *document) record(origin *url.URL, at, base string) *record {
	summary, _, _ := strings.Cut(strings.TrimSpace(d.Info.Description), "\n\n")
	r := &record{
		Title: cmp.Or(strings.TrimSpace(d.Info.Title), origin.Hostname()), Description: strings.Join(strings.Fields(summary), " "),
		Pricing:  pricing{Unit: "call", Credits: toFillIn},
		Upstream: upstream{URL: (&url.URL{Scheme: origin.Scheme, Host: origin.Host, Path: base}).String()},
	}
	mux := http.NewServeMux()
	add := func(route catalogue.Route, name string) {
		if slices.ContainsFunc(r.Routes, func(other catalogue.Route) bool { return other.Match == route.Match }) {
			return
		}
		if err := route.Register(mux); err != nil {
			r.notes = append(r.notes, fmt.Sprintf("Left out %q, whose pattern %v", name, err))
			return
		}
		r.Routes = append(r.Routes, route)
	}
	if own, inside := strings.CutPrefix(at, base+"/"); inside {
		r.SubSpec = "/" + own
		add(catalogue.Route{Match: "GET " + r.SubSpec, Public: true}, at)
	}
	for _, template := range slices.Sorted(maps.Keys(d.Paths)) {
		for _, method := range d.Paths[template].methods() {
			add(catalogue.Route{Match: method + " " + pattern(template)}, method+" "+template)
		}
	}
	r.notes = append(r.notes, fmt.Sprintf("Routes found: %d. Customers can call each with your token, so delete those that you do not sell. "+
		"Then fill in pricing.credits, and give a route its own credits where it differs.", len(r.Routes)))
	return r
}

var (
	parameter = regexp.MustCompile(`\{([^{}]*)\}`)
	notInName = regexp.MustCompile(`^\d|\W`)
)

// pattern turns a path template into a route's. A wildcard there takes a whole
// segment and has a Go name, and a final slash would open all that lies below it.
func pattern(template string) string {
	segments := strings.Split(template, "/")
	for i, segment := range segments {
		if name := parameter.FindStringSubmatch(segment); name != nil {
			segments[i] = "{" + notInName.ReplaceAllString(name[1], "_") + "}"
		}
	}
	if last := len(segments) - 1; segments[last] == "" {
		segments[last] = "{$}"
	}
	return strings.Join(segments, "/")
}
