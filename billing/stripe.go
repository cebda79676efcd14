package billing

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/stripe/stripe-go/v76"
	"github.com/stripe/stripe-go/v76/form"

	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/slots"
	"forum.bot/forum/internal/web"
)

const (
	// stripeTimeout bounds all the calls of one operation, so that the caller
	// has an answer within ten seconds.
	stripeTimeout = 8 * time.Second
	maxReplyBytes = 8 << 20
	// maxCalls keeps a slow Stripe from tying up the requests that do not need it.
	maxCalls = 512
	// listLimit is the largest page that Stripe serves.
	listLimit = 100
)

// stripeAPI makes every request that the Bridge can make. Its errors are all
// of type *stripeError.
type stripeAPI struct {
	backend stripe.Backend
	key     string
	slots   *slots.Pool
}

func newStripeAPI(key, baseURL string) *stripeAPI {
	transport := web.NewTransport()
	transport.Proxy = http.ProxyFromEnvironment
	return &stripeAPI{key: key, slots: slots.New(maxCalls, maxCalls), backend: stripe.GetBackendWithConfig(stripe.APIBackend, &stripe.BackendConfig{
		URL: new(cmp.Or(baseURL, stripe.APIURL)),
		HTTPClient: &http.Client{
			Transport:     boundedReplies{transport},
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		// The SDK's retries sleep through a deadline, and its log quotes whole replies.
		MaxNetworkRetries: new(int64(0)),
		LeveledLogger:     &stripe.LeveledLogger{Level: stripe.LevelNull},
		EnableTelemetry:   new(false),
	})}
}

// boundedReplies limits what the SDK, which reads a reply whole, can be sent.
type boundedReplies struct{ next http.RoundTripper }

func (t boundedReplies) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(r)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxReplyBytes)
	}
	return response, err
}

func (s *stripeAPI) createSession(ctx context.Context, params *stripe.CheckoutSessionParams) (*stripe.CheckoutSession, error) {
	var session stripe.CheckoutSession
	params.Context = ctx
	return &session, s.call("create_session", http.MethodPost, "/v1/checkout/sessions", params, &session, func() bool {
		page, err := url.Parse(session.URL)
		return session.ID != "" && err == nil && page.Host != "" && (page.Scheme == "https" || page.Scheme == "http")
	})
}

func (s *stripeAPI) expireSession(ctx context.Context, id string) error {
	var session stripe.CheckoutSession
	path := stripe.FormatURLPath("/v1/checkout/sessions/%s/expire", id)
	return s.call("expire_session", http.MethodPost, path, &stripe.Params{Context: ctx}, &session, func() bool { return session.ID != "" })
}

// getSession returns a session with its charge, which is there if it was paid.
func (s *stripeAPI) getSession(ctx context.Context, id string) (*stripe.CheckoutSession, error) {
	var session stripe.CheckoutSession
	params := &stripe.CheckoutSessionParams{Params: stripe.Params{Context: ctx}}
	params.AddExpand("payment_intent.latest_charge")
	path := stripe.FormatURLPath("/v1/checkout/sessions/%s", id)
	return &session, s.call("get_session", http.MethodGet, path, params, &session, func() bool {
		payment := session.PaymentIntent
		charged := payment != nil && payment.ID != "" && payment.LatestCharge != nil && payment.LatestCharge.Amount > 0
		return session.ID == id && session.Status != "" && (charged || session.PaymentStatus != stripe.CheckoutSessionPaymentStatusPaid)
	})
}

// list is a page of objects. The SDK's own lists take "{}" for an empty one.
type list[T any] struct {
	stripe.APIResource
	Object  string `json:"object"`
	Data    []T    `json:"data"`
	HasMore bool   `json:"has_more"`
}

func (l *list[T]) whole() bool { return l.Object == "list" && (len(l.Data) > 0 || !l.HasMore) }

func (s *stripeAPI) listDisputes(ctx context.Context, paymentID string) ([]stripe.Dispute, error) {
	var page list[stripe.Dispute]
	params := &stripe.DisputeListParams{PaymentIntent: &paymentID}
	params.Context, params.Limit = ctx, new(int64(listLimit))
	err := s.call("list_disputes", http.MethodGet, "/v1/disputes", params, &page, page.whole)
	return page.Data, err
}

// listEvents returns a page of the events that move money, newest first.
func (s *stripeAPI) listEvents(ctx context.Context, since time.Time, afterEventID string) (list[event], error) {
	var page list[event]
	params := &stripe.EventListParams{
		CreatedRange: &stripe.RangeQueryParams{GreaterThanOrEqual: since.Unix()},
		Types:        stripe.StringSlice(moneyEvents),
	}
	params.Context, params.Limit = ctx, new(int64(listLimit))
	if afterEventID != "" {
		params.StartingAfter = &afterEventID
	}
	err := s.call("list_events", http.MethodGet, "/v1/events", params, &page, page.whole)
	return page, err
}

// call makes one request. The SDK takes any JSON for a success, so makesSense
// has the last word on the reply.
func (s *stripeAPI) call(name, method, path string, params stripe.ParamsContainer, reply stripe.LastResponseSetter, makesSense func() bool) error {
	start, outcome := time.Now(), "ok"
	defer func() { stripeCalls.WithLabelValues(name, outcome).Observe(time.Since(start).Seconds()) }()

	bridge := slots.Caller{Trusted: true}
	if s.slots.Take(bridge, 1) != nil {
		outcome = "shed"
		return &stripeError{call: name, detail: "too many calls are waiting for a reply"}
	}
	defer s.slots.Release(bridge, 1)

	var values form.Values
	form.AppendTo(&values, params)
	err := s.backend.CallRaw(method, path, s.key, &values, params.GetParams(), reply)
	if err == nil && makesSense() {
		return nil
	}
	failure := &stripeError{call: name, detail: "the reply made no sense"}
	outcome = "nonsense"
	if refusal, ok := errors.AsType[*stripe.Error](err); ok {
		failure.status, outcome = refusal.HTTPStatusCode, strconv.Itoa(refusal.HTTPStatusCode)
		failure.detail = fmt.Sprintf("status %d, type %.40q, code %.40q, parameter %.80q, request %.40q",
			refusal.HTTPStatusCode, refusal.Type, refusal.Code, refusal.Param, refusal.RequestID)
	} else if unreached, ok := errors.AsType[*url.Error](err); ok {
		failure.detail, outcome = unreached.Err.Error(), "no_reply"
	}
	return failure
}

// stripeError is a failed call, fit for the log. It leaves out Stripe's
// message and the reply's body, either of which can quote the key.
type stripeError struct {
	call   string
	detail string
	// status is 0 unless Stripe itself refused.
	status int
}

func (e *stripeError) Error() string { return "stripe " + e.call + ": " + e.detail }

// refusedWith returns the status with which Stripe refused a call, or 0.
func refusedWith(err error) int {
	if failure, ok := errors.AsType[*stripeError](err); ok {
		return failure.status
	}
	return 0
}

// forCaller words a failure of Stripe's for the caller, and leaves ours alone.
func forCaller(err error) error {
	if _, ok := errors.AsType[*stripeError](err); !ok {
		return err
	}
	return &envelope.Error{
		Code:    envelope.UpstreamError,
		Message: "The payment service is unavailable, and this call charged nothing. Retry with the same Idempotency-Key.",
		Cause:   err,
	}
}
