package apitypes

// VerificationRequired says that no product will serve an account until it is verified.
type VerificationRequired struct {
	Message   string `json:"message"`
	ActionURL string `json:"action_url" jsonschema:"Where the account's owner can attach a card."`
}
