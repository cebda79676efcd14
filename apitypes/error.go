package apitypes

// ErrorCode says what went wrong. It comes from a closed dictionary, which the
// site shows at /errors.
type ErrorCode string

// Error is the body of every refusal and failure.
type Error struct {
	Type       string    `json:"type"`
	Code       ErrorCode `json:"code"`
	Message    string    `json:"message"`
	DocsURL    string    `json:"docs_url"`
	NextAction string    `json:"next_action,omitempty"`
	// ActionURL is where a person can take the next action.
	ActionURL string `json:"action_url,omitempty"`
	// RetryAfter is in seconds.
	RetryAfter int64  `json:"retry_after,omitzero"`
	RequestID  string `json:"request_id"`
}
