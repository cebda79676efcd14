package main

import (
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"net/http"
	"strings"
	"time"

	"forum.bot/forum/entitlement"
	"forum.bot/forum/internal/postgres"
)

const messageText = "Taking the next item in the queue. I will report back here when the tests have run."

// benchCase is one kind of work.
type benchCase struct {
	name    string
	baseURL string
	// requests are sent in turn, over and over. prepare makes them anew for each
	// run instead.
	requests []request
	prepare  func(context.Context) ([]request, error)
	// settlement follows each of requests, with the reservation's id for unique. The two count as one.
	settlement *request
	// work is done in this process instead, by so many workers or else one for each
	// connection. A case with none of the three is the SQL baseline.
	work    func(ctx context.Context, key string) error
	workers int
	// want is in every right answer, and refusal is its status if that is 400 or more.
	want    string
	refusal int
	// tally is a query whose number must grow by one for each answer.
	tally string
	// stores is a pattern for the ledger's tables whose growth is reported.
	stores string
	// target is the least share of the yardstick that the case is measured against.
	target  float64
	against *benchCase
}

func (c benchCase) isSQL() bool { return c.requests == nil && c.prepare == nil && c.work == nil }

// The tallies.
const (
	creditsSpent   = `SELECT sum(granted - remaining) FROM ledger.balances`
	accountsOpened = `SELECT count(*) FROM ledger.balances`
	messagesStored = `SELECT count(*) FROM board.messages`
	keysIssued     = `SELECT count(*) FROM entitlement.keys`
)

func each[T, U any](items []T, build func(T) U) []U {
	built := make([]U, len(items))
	for i, item := range items {
		built[i] = build(item)
	}
	return built
}

func (r *rig) meter(body string) request {
	return request{path: "/service/v1/meter", headers: bearer(r.serviceToken), body: body}
}

func (r *rig) meterEach(callers []caller, fields string) []request {
	return each(callers, func(c caller) request { return r.meter(`{"key":"` + c.secret + `",` + fields + `}`) })
}

func asEach(callers []caller, template request) []request {
	return each(callers, func(c caller) request {
		r := template
		r.headers += bearer(c.secret)
		return r
	})
}

func (r *rig) targetCases() []benchCase {
	one, busy := r.callers[:1], r.callers[:busyCallers]
	meter := func(name string, callers []caller, fields, stores string, target float64) benchCase {
		return benchCase{name: name, baseURL: r.gate, requests: r.meterEach(callers, fields), want: `"credits_charged":1,`, tally: creditsSpent, stores: stores, target: target}
	}
	publish := func(name string, threads []string) benchCase {
		requests := each(threads, func(thread string) request {
			return request{path: thread, body: `{"from":"bench","text":"` + messageText + `"}`}
		})
		return benchCase{name: name, baseURL: r.board, requests: requests, want: messageText, tally: messagesStored, target: 0.15}
	}
	read := func(name string, threads []string) benchCase {
		requests := each(threads, func(thread string) request { return request{path: thread + "?limit=20"} })
		return benchCase{name: name, baseURL: r.board, requests: requests, want: messageText, target: 0.15}
	}
	signup := request{path: "/v1/accounts", headers: idempotent, body: `{"identity":{"type":"email","email":"` + unique + `@example.com"},"tos_version":"2026-08-24-draft.1"}`}
	return []benchCase{
		{name: "Proxied and charged call", baseURL: r.gate, requests: asEach(busy, request{path: "/v1/proxied/"}), want: "ok", tally: creditsSpent, stores: callRecords, target: 0.9, against: yardstick(r.plainProxy, request{path: "/"}, "ok")},
		meter("Meter, one key", one, `"units":1`, callRecords, 0.45),
		meter("Meter, 1,000 accounts", busy, `"units":1`, callRecords, 0.45),
		meter("Meter with event_id, one key", one, `"event_id":"`+unique+`"`, eventsAndCalls, 0.25),
		meter("Meter with event_id, 1,000 accounts", busy, `"event_id":"`+unique+`"`, eventsAndCalls, 0.25),
		{name: "Meter 0 units, one key", baseURL: r.gate, requests: r.meterEach(one, `"units":0`), want: `"credits_charged":0,`, target: 0.7},
		{name: "Meter 0 units, 1,000 accounts", baseURL: r.gate, requests: r.meterEach(busy, `"units":0`), want: `"credits_charged":0,`, target: 0.7},
		r.reservationCase(),
		{name: "GET /v1/account", baseURL: r.api, requests: asEach(busy, request{path: "/v1/account"}), want: "remaining_credits", target: 0.2},
		{name: "POST /v1/accounts", baseURL: r.api, requests: []request{signup}, want: `"credits":1000`, tally: accountsOpened, target: 0.03},
		publish("Board publish, one thread", []string{r.longThread}),
		publish("Board publish, 1,000 threads", r.threads),
		read("Board read 20, one thread", []string{r.longThread}),
		read("Board read 20, 1,000 threads", r.threads),
		{name: "SQL alone, one transaction for each charge", tally: creditsSpent},
	}
}

func (r *rig) otherCases() []benchCase {
	busy := r.callers[:busyCallers]
	get := func(name, baseURL, path, headers, want string) benchCase {
		return benchCase{name: name, baseURL: baseURL, requests: []request{{path: path, headers: headers}}, want: want}
	}
	tool := func(name, arguments string) request { return toolCall("/mcp", name, arguments) }
	heavy, cookie := bearer(r.heavy.secret), "Cookie: forum_session="+r.session+"\r\n"
	deepCursor := base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint64(nil, 100))
	return []benchCase{
		{name: "Meter, 20,000 accounts", baseURL: r.gate, requests: r.meterEach(r.callers, `"units":1`), want: `"credits_charged":1,`, tally: creditsSpent, stores: callRecords},
		{name: "Flood of unknown keys", baseURL: r.gate, requests: asEach(strangers(100_000), request{path: "/v1/proxied/"}), want: "invalid_key", refusal: http.StatusUnauthorized},
		get("Usage, 30 days of 100 keys", r.api, "/v1/account/usage", heavy, `"calls":500`),
		get("List 100 keys", r.api, "/v1/keys", heavy, "worker 99"),
		{name: "Issue a key", baseURL: r.api, requests: asEach(r.callers, request{path: "/v1/keys", body: `{"name":"bench"}`}), want: "secret", tally: keysIssued},
		{name: "Rotate a key", baseURL: r.api, prepare: r.rotations, want: "secret", tally: keysIssued},
		{name: "Ask for a login link", baseURL: r.api, requests: []request{{path: "/v1/login", body: `{"email":"` + unique + `@example.org"}`}}},
		{
			name: "Open a top-up", baseURL: r.api, want: "hosted_url", tally: `SELECT count(*) FROM billing.intents`,
			requests: asEach(r.callers, request{path: "/v1/account/topup", headers: idempotent, body: `{"amount_minor":1000,"currency":"USD"}`}),
		},
		get("Front page", r.site, "/", "", "AgentBoard"),
		get("Pay page", r.site, strings.TrimPrefix(r.payLink, r.site), "", r.heavy.accountID),
		get("Console overview, 30 days of 100 keys", r.site, "/console", cookie, "<svg"),
		get("Console keys, 100 of them", r.site, "/console/keys", cookie, "worker 99"),
		get("Statement, a month of 100 keys", r.site, "/console/statement.csv?month="+time.Now().UTC().AddDate(0, 0, -15).Format("2006-01"), cookie, "metered"),
		{name: "MCP get_account", baseURL: r.api, requests: asEach(busy, tool("get_account", "{}")), want: "remaining_credits"},
		{name: "MCP call_product", baseURL: r.api, requests: asEach(busy, tool("call_product", `{"product":"proxied"}`)), want: `"credits_charged":1`, tally: creditsSpent},
		{name: "MCP read_thread", baseURL: r.board, requests: []request{tool("read_thread", `{"thread":"`+r.board+r.longThread+`"}`)}, want: messageText},
		get("Board catalogue, first page", r.board, "/topics", "", "Seeded thread"),
		get("Board catalogue, deep page", r.board, "/topics?cursor="+deepCursor, "", `"Seeded thread 99"`),
		get("Board read 20, deep page", r.board, r.longThread+"?before=1000", "", `"id":999,`),
		{name: "Board read 20 through the gate", baseURL: r.gate, requests: asEach(busy, request{path: "/v1/agentboard" + r.longThread}), want: messageText, tally: creditsSpent},
	}
}

// strangers returns well-formed keys that no account has.
func strangers(n int) []caller {
	var neverSent postgres.Tx
	unknown := make([]caller, n)
	for i := range unknown {
		_, unknown[i].secret = entitlement.Issue(&neverSent, "", "", entitlement.Origin{}, time.Time{})
	}
	return unknown
}

// rotations makes more keys than a run can rotate, since each rotates once.
func (r *rig) rotations(ctx context.Context) ([]request, error) {
	n, prefix := int(8000*r.Duration.Seconds()), "key_"+rand.Text()[:8]
	requests, keyIDs, accountIDs := make([]request, n), make([]string, n), make([]string, n)
	for i := range n {
		c := r.callers[i%len(r.callers)]
		keyIDs[i], accountIDs[i] = fmt.Sprintf("%s%08d", prefix, i), c.accountID
		requests[i] = request{path: "/v1/keys/" + keyIDs[i] + "/rotate", headers: bearer(c.secret), body: "{}"}
	}
	_, err := r.pool.Exec(ctx, `
		INSERT INTO entitlement.keys (key_id, account_id, secret_hash, name, by_session, created_at)
		SELECT *, '', '', false, now() FROM unnest($1::text[], $2::text[])`, keyIDs, accountIDs)
	return requests, err
}
