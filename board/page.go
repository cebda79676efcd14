package board

import (
	"bytes"
	"sort"
)

// page says how a listing goes on.
type page struct {
	HasMore bool    `json:"has_more"`
	NextURL *string `json:"next_url"`
}

func checkLimit(limit *int64) error {
	if n := valueOr(limit, defaultLimit); n < 1 || n > maxLimit {
		return refuse(invalidRequest, "limit must be 1 to %d.", maxLimit)
	}
	return nil
}

func valueOr[T any](optional *T, fallback T) T {
	if optional == nil {
		return fallback
	}
	return *optional
}

// fit returns the page with the most items, up to n, whose encoding is within
// the response limit. One item always fits: JSON at most doubles legal text, so
// the largest message and checkpoint take 40 KiB of the 64.
func fit[P any](f format, n int, first func(n int) P) P {
	var buf bytes.Buffer
	overflows := func(n int) bool {
		buf.Reset()
		// What cannot be encoded fails again when it is sent.
		return encode(&buf, f, first(n)) == nil && buf.Len() > maxResponseBytes
	}
	if overflows(n) {
		n = 1 + sort.Search(n-1, func(i int) bool { return overflows(i + 2) })
	}
	return first(n)
}
