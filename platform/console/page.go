package console

import (
	"bytes"
	"cmp"
	"crypto/rand"
	"embed"
	"html/template"
	"net/http"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"forum.bot/forum/apitypes"
	contracts "forum.bot/forum/contracts_vendor"
	"forum.bot/forum/internal/links"
	"forum.bot/forum/internal/web"
)

//go:embed templates
var templates embed.FS

// page is a template whose own content is a T.
type page[T any] struct{ template *template.Template }

func newPage[T any](name string) page[T] {
	functions := template.FuncMap{
		"amount": contracts.FormatAmount, "number": number, "count": count,
		"date": date, "moment": moment, "asset": assetURL,
	}
	return page[T]{template.Must(template.New("layout.html").Funcs(functions).ParseFS(templates, "templates/layout.html", "templates/"+name+".html"))}
}

// view is what a template sees.
type view[T any] struct {
	frame
	Page T
}

// show answers with the page. If the visit was refused, the page says why, and
// the refusal is returned for the log.
func (p page[T]) show(v *visit, content T) error {
	if v.refusal != nil && v.wantsJSON() {
		return v.refusal
	}
	f, status := frame{visit: v, FormID: cmp.Or(v.field(formIDField), rand.Text())}, http.StatusOK
	if v.refusal != nil {
		f.Problem = v.explain(v.refusal)
		status = f.Problem.status
	}
	// A template that fails must not leave half a page behind a 200.
	var html bytes.Buffer
	if err := p.template.Execute(&html, view[T]{f, content}); err != nil {
		return err
	}
	return cmp.Or(web.Blob(v.c, status, echo.MIMETextHTMLCharsetUTF8, html.Bytes()), v.refusal)
}

// frame is what every page may know of its visit.
type frame struct {
	visit *visit
	// Problem is nil unless the visit was refused.
	Problem *problem
	// FormID is new for each drawing of a page, except that a refused form keeps
	// its own, so that sending it again resumes whatever it had begun.
	FormID string
}

func (f frame) Seller() string { return f.visit.core.SellerName }

func (f frame) Money() contracts.Money { return f.visit.core.Contracts.Money }

// CreditsPerMajor is what one whole unit of the currency buys.
func (f frame) CreditsPerMajor() int64 { return f.Money().CreditsPerMinor * minorPerMajor }

func (f frame) Links() *links.Links { return f.visit.core.Links }

// Owner is nil outside the console.
func (f frame) Owner() *apitypes.Profile { return f.visit.owner }

// MayBeLoggedIn chooses between links. It proves nothing.
func (f frame) MayBeLoggedIn() bool { return f.visit.sessionToken() != "" }

// Typed returns what a refused form had in a field.
func (f frame) Typed(name string) string { return f.visit.form.Get(name) }

// Done names what the visit before this one did. Templates compare it, and never print it.
func (f frame) Done() string { return f.visit.c.QueryParam("done") }

type tab struct {
	Name, Path string
	Current    bool
}

// Tabs are the console's sections. The current one is the last that the path lies under.
func (f frame) Tabs() []tab {
	tabs := []tab{
		{Name: "Overview", Path: "/console"},
		{Name: "Keys", Path: "/console/keys"},
		{Name: "Payments", Path: "/console/payments"},
		{Name: "Events", Path: "/console/events"},
		{Name: "Settings", Path: "/console/settings"},
	}
	for i := range slices.Backward(tabs) {
		if strings.HasPrefix(f.visit.c.Path(), tabs[i].Path) {
			tabs[i].Current = true
			break
		}
	}
	return tabs
}
