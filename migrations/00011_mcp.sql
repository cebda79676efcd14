-- +goose Up

-- An OAuth grant is a key that has a product and no secret.
ALTER TABLE entitlement.keys
    ADD product text NOT NULL DEFAULT '',
    ADD CONSTRAINT grant_has_no_secret CHECK (product = '' OR secret_hash = '');

-- What a grant's client must show to get tokens. Codes and tokens are signed, and
-- none is stored: the code is of generation 0, and each exchange begins the next.
CREATE TABLE platform.oauth_grants (
    key_id         shared.id PRIMARY KEY,
    account_id     shared.id NOT NULL,
    client_hash    bytea NOT NULL,
    redirect_uri   text NOT NULL,
    code_challenge text NOT NULL,
    generation     bigint NOT NULL DEFAULT 0,
    -- When the present code or refresh token expires, and the grant with it.
    expires_at     timestamptz NOT NULL,
    -- Set while a browser waits for the code of a consent that was given in another.
    waiter_hash    bytea
) WITH (fillfactor = 90);
CREATE INDEX ON platform.oauth_grants (expires_at);
CREATE INDEX ON platform.oauth_grants (waiter_hash) WHERE waiter_hash IS NOT NULL;

-- The sealed request for consent that a login link leads back to, if any.
ALTER TABLE platform.login_tokens ADD consent text NOT NULL DEFAULT '';

-- Sessions of MCP servers that their callers have ended, by a hash of the id.
CREATE TABLE gate.closed_sessions (
    session_hash bytea PRIMARY KEY,
    closed_at    timestamptz NOT NULL
);
CREATE INDEX ON gate.closed_sessions (closed_at);
