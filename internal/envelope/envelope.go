// Package envelope is the one error type that callers get to see. An [Error]
// has a code from the closed dictionary and a message that is safe to show;
// any other error is a fault of ours, and is shown as internal_error.
package envelope

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"forum.bot/forum/apitypes"
	contracts "forum.bot/forum/contracts_vendor"
)

// Code is an entry in the dictionary.
type Code = apitypes.ErrorCode

// The dictionary's codes.
const (
	InvalidParams        Code = "invalid_params"
	InvalidKey           Code = "invalid_key"
	KeyRevoked           Code = "key_revoked"
	KeyExpired           Code = "key_expired"
	SessionExpired       Code = "session_expired"
	InsufficientCredits  Code = "insufficient_credits"
	VerificationRequired Code = "verification_required"
	KeyBlocked           Code = "key_blocked"
	OperatorRequired     Code = "operator_required"
	NotFound             Code = "not_found"
	EmailExists          Code = "email_exists"
	RateLimited          Code = "rate_limited"
	InternalError        Code = "internal_error"
	UpstreamError        Code = "upstream_error"
	Unavailable          Code = "unavailable"
)

// The next actions that invalid_params may carry. Other codes take theirs from
// the dictionary.
const (
	RefetchTerms = "refetch_tos"
	TopUp        = "top_up"
)

func entryOf(c Code) contracts.ErrorEntry {
	return contracts.Errors[slices.IndexFunc(contracts.Errors, func(e contracts.ErrorEntry) bool { return e.Code == string(c) })]
}

// Status returns a code's HTTP status.
func Status(c Code) int { return entryOf(c).Status }

// Error is a refusal or failure, worded for the caller.
type Error struct {
	Code       Code
	Message    string
	NextAction string
	ActionURL  string
	RetryAfter time.Duration
	// Cause goes to the log, never to the caller.
	Cause error
}

// New returns an error whose message says what was wrong and what to send instead.
func New(code Code, format string, args ...any) *Error {
	return &Error{Code: code, Message: fmt.Sprintf(format, args...)}
}

// Invalid returns an invalid_params error.
func Invalid(format string, args ...any) *Error { return New(InvalidParams, format, args...) }

// Limited returns a rate_limited error.
func Limited(wait time.Duration, format string, args ...any) *Error {
	return &Error{Code: RateLimited, Message: fmt.Sprintf(format, args...), RetryAfter: max(wait, time.Second)}
}

// Busy returns an unavailable error.
func Busy(message string, cause error) *Error {
	return &Error{Code: Unavailable, Message: message, RetryAfter: time.Second, Cause: cause}
}

// From returns the Error in err's chain, or an internal_error that hides err.
func From(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok {
		return e
	}
	return &Error{Code: InternalError, Message: "The server failed. Retry, with the same Idempotency-Key if you sent one.", Cause: err}
}

// Is reports whether err is an Error with the code.
func Is(err error, code Code) bool {
	e, ok := errors.AsType[*Error](err)
	return ok && e.Code == code
}

func (e *Error) Error() string {
	if e.Cause != nil {
		return e.Message + " (" + e.Cause.Error() + ")"
	}
	return e.Message
}

func (e *Error) Unwrap() error { return e.Cause }

// Body completes e from the dictionary. siteURL is where the error reference is.
func (e *Error) Body(siteURL, requestID string) apitypes.Error {
	entry := entryOf(e.Code)
	return apitypes.Error{
		Type:       entry.Type,
		Code:       e.Code,
		Message:    e.Message,
		DocsURL:    siteURL + "/errors#" + string(e.Code),
		NextAction: cmp.Or(e.NextAction, entry.NextAction),
		ActionURL:  e.ActionURL,
		RetryAfter: Seconds(e.RetryAfter),
		RequestID:  requestID,
	}
}

// Seconds rounds a wait up to whole seconds, as Retry-After wants it.
func Seconds(wait time.Duration) int64 { return int64((wait + time.Second - 1) / time.Second) }
