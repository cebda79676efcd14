package apitypes

// PageRequest asks for one page of a list.
type PageRequest struct {
	// Before is the [Page.NextBefore] of the previous page, or empty for the first.
	Before string `json:"-"`
	// Limit is the most items wanted; 0 is the list's default.
	Limit int `json:"-"`
}

// Page says whether a list goes on, and where.
type Page struct {
	HasMore    bool   `json:"has_more"`
	NextURL    string `json:"next_url,omitempty" format:"uri" jsonschema:"The same request, for the next page."`
	NextBefore string `json:"next_before,omitempty" jsonschema:"Send this as before to get the next page."`
}

// PageSize bounds the pages of one list.
type PageSize struct{ Default, Max int }

// Of returns how many items a request gets at most.
func (s PageSize) Of(request PageRequest) int {
	if request.Limit < 1 {
		return s.Default
	}
	return min(request.Limit, s.Max)
}
