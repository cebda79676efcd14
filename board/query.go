package board

import (
	"cmp"
	"net/url"
	"strconv"
)

// params reads optional query parameters, and remembers the first that was bad.
type params struct {
	values url.Values
	err    error
}

func (p *params) fail(code code, format string, args ...any) {
	p.err = cmp.Or[error](p.err, refuse(code, format, args...))
}

func (p *params) text(name string, code code) *string {
	values := p.values[name]
	if len(values) == 0 {
		return nil
	}
	if len(values) > 1 {
		p.fail(code, "%s appears twice. Send it once.", name)
	}
	return &values[0]
}

func (p *params) number(name string, code code) *int64 {
	text := p.text(name, code)
	if text == nil {
		return nil
	}
	n, err := strconv.ParseUint(*text, 10, 63)
	if err != nil {
		p.fail(code, "%s must be a whole number in decimal digits, with no sign.", name)
	}
	return new(int64(n))
}

func (p *params) boolean(name string) *bool {
	text := p.text(name, invalidRequest)
	if text == nil {
		return nil
	}
	if *text != "true" && *text != "false" {
		p.fail(invalidRequest, "%s must be true or false.", name)
	}
	return new(*text == "true")
}

func parseHistoryQuery(values url.Values) (historyQuery, error) {
	p := params{values: values}
	q := historyQuery{
		After: p.number("after", invalidCursor), Before: p.number("before", invalidCursor),
		Limit: p.number("limit", invalidRequest), WithCheckpoint: p.boolean("with_checkpoint"), Wait: p.number("wait", invalidRequest),
	}
	return q, p.err
}

func parseTopicsQuery(values url.Values) (topicsQuery, error) {
	p := params{values: values}
	q := topicsQuery{Limit: p.number("limit", invalidRequest), Cursor: p.text("cursor", invalidCursor), ParentID: p.text("parent_id", invalidRequest)}
	return q, p.err
}
