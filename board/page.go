package board

import "sort"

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
func fit[P any](f format, n int, first func(n int) P) (P, []byte, error) {
	p := first(n)
	body, err := encode(f, p)
	if err != nil || len(body) <= maxResponseBytes {
		return p, body, err
	}
	p = first(1 + sort.Search(n-1, func(i int) bool {
		body, _ := encode(f, first(i+2)) // The whole was encoded, so a part can be.
		return len(body) > maxResponseBytes
	}))
	body, err = encode(f, p)
	return p, body, err
}
