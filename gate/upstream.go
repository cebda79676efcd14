package gate

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"forum.bot/forum/catalogue"
	"forum.bot/forum/internal/web"
)

// upstream is where one product's calls go. It shares neither connections nor
// slots with another, so a slow product slows only itself.
type upstream struct {
	// base has no trailing slash, and public is the same place as callers know it.
	base       *url.URL
	public     string
	healthPath string
	headers    http.Header
	timeout    time.Duration
	transport  http.RoundTripper
	slots      chan struct{}
}

func newUpstream(record catalogue.Product, public string, builtin http.Handler) *upstream {
	config := record.Upstream
	base, _ := url.Parse(strings.TrimRight(config.URL, "/")) // The catalogue has been checked.
	u := &upstream{
		base: base, public: public, healthPath: config.HealthPath, headers: http.Header{},
		timeout: time.Duration(config.TimeoutSeconds) * time.Second,
		slots:   make(chan struct{}, config.MaxConcurrent),
	}
	for name, value := range config.Headers {
		u.headers.Set(name, expand(value))
	}
	u.transport = &http.Transport{
		DialContext:            (&net.Dialer{Timeout: u.timeout}).DialContext,
		TLSHandshakeTimeout:    u.timeout,
		ForceAttemptHTTP2:      true,
		DisableCompression:     true,
		MaxIdleConnsPerHost:    config.MaxConcurrent,
		MaxResponseHeaderBytes: 64 << 10,
		// Below the 5 seconds after which common servers close an idle connection,
		// so that a call is not sent down one that is closing.
		IdleConnTimeout: 4 * time.Second,
	}
	if record.Fulfillment == catalogue.Builtin {
		u.transport = web.Local{Handler: builtin}
	}
	return u
}

func (u *upstream) addHeaders(r *http.Request) {
	maps.Copy(r.Header, u.headers)
	r.Host = u.headers.Get("Host")
}

var variable = regexp.MustCompile(`\$\{(\w+)\}`)

func expand(value string) string {
	return variable.ReplaceAllStringFunc(value, func(reference string) string {
		return strings.TrimSpace(os.Getenv(reference[2 : len(reference)-1]))
	})
}

// CheckEnvironment returns an error for each variable that an active product's
// headers name and the environment lacks.
func CheckEnvironment(products []catalogue.Product) error {
	var errs []error
	for _, p := range products {
		for name, value := range p.Upstream.Headers {
			for _, reference := range variable.FindAllString(value, -1) {
				if text := expand(reference); p.Active() && (text == "" || !httpguts.ValidHeaderFieldValue(text)) {
					errs = append(errs, fmt.Errorf("product %s: upstream.headers.%s needs %s, which is not set to one line of text", p.Slug, name, reference))
				}
			}
		}
	}
	return errors.Join(errs...)
}
