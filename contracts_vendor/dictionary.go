package contracts

// ErrorEntry is one row of the error dictionary.
type ErrorEntry struct {
	Code       string `json:"code"`
	Status     int    `json:"status"`
	Type       string `json:"type"`
	NextAction string `json:"next_action"`
	Meaning    string `json:"meaning"`
	Remedy     string `json:"remedy"`
}

// Errors is the closed dictionary of error codes, in order of status.
var Errors = mustRead[[]ErrorEntry]("errors.json")
