package console_test

import (
	"net/http"
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"

	"forum.bot/forum/internal/envelope"
	"forum.bot/forum/internal/testkit/platformtest"
)

func TestReviewRevokesWhateverIsNotKept(t *testing.T) {
	s := start(t, platformtest.Options{})
	unwanted := s.issue("unwanted")
	owner := s.logIn(s.agent.Email)
	review := owner.get("/console").follow()
	assert.Contains(t, review.text("#review"), s.agent.Key.Prefix)
	assert.Contains(t, review.text("#review"), unwanted.Prefix)

	unseen := s.issue("made after the page was drawn")
	done := owner.post(review.path, url.Values{s.agent.Key.KeyID: {"keep"}, unwanted.KeyID: {"revoke"}}).follow()
	assert.Contains(t, done.text("main"), "did not keep have been revoked")
	s.API.As(unwanted.Secret).Get("/v1/account").WantError(envelope.KeyRevoked)
	s.API.As(unseen.Secret).Get("/v1/account").WantError(envelope.KeyRevoked)

	// A stale copy of the page can do no more.
	assert.Equal(t, "/console", review.press("Revoke all 2").location())
	assert.Equal(t, "/console", owner.get(review.path).location())
	s.agent.Get("/v1/account").Want(http.StatusOK)
}

func TestReviewOfNoKeysLetsTheOwnerIn(t *testing.T) {
	s := start(t, platformtest.Options{})
	s.agent.Do(http.MethodDelete, "/v1/keys/"+s.agent.Key.KeyID, "").Want(http.StatusNoContent)
	assert.Equal(t, "Balance", s.logIn(s.agent.Email).open("/console/review").press("Continue").follow().text("h1"))
}
