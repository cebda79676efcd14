-- +goose Up
CREATE SCHEMA entitlement;

-- Every change to an account first locks its row here.
CREATE TABLE entitlement.accounts (
    account_id shared.id PRIMARY KEY,
    tier       text NOT NULL DEFAULT 'untrusted' CONSTRAINT known_tier CHECK (tier IN ('untrusted', 'verified')),
    blocked    boolean NOT NULL DEFAULT false
);

CREATE TABLE entitlement.keys (
    key_id       shared.id PRIMARY KEY,
    account_id   shared.id NOT NULL REFERENCES entitlement.accounts,
    secret_hash  bytea NOT NULL,
    state        text NOT NULL DEFAULT 'active' CONSTRAINT known_state CHECK (state IN ('active', 'blocked', 'revoked')),
    operator     boolean NOT NULL DEFAULT false,
    by_session   boolean NOT NULL,
    name         text NOT NULL,
    created_at   timestamptz NOT NULL,
    last_used_at timestamptz,
    ended_at     timestamptz,
    CONSTRAINT ends_when_revoked CHECK ((state = 'revoked') = (ended_at IS NOT NULL))
) WITH (fillfactor = 90);
CREATE INDEX ON entitlement.keys (account_id, ended_at);

-- The feed that replicas follow. A writer holds the head's one row until it
-- commits, so positions have no gaps and become visible in order.
CREATE TABLE entitlement.head (
    position bigint NOT NULL,
    only_row boolean PRIMARY KEY DEFAULT true CONSTRAINT one_row CHECK (only_row)
);
INSERT INTO entitlement.head VALUES (0);

CREATE TABLE entitlement.changes (
    position   bigint PRIMARY KEY,
    key_ids    text[] NOT NULL,
    changed_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON entitlement.changes (changed_at);

CREATE SCHEMA platform;

CREATE TABLE platform.terms (
    version  text PRIMARY KEY,
    document text NOT NULL
);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON platform.terms
    FOR EACH STATEMENT EXECUTE FUNCTION shared.refuse_change();

-- email is the address as it was given, and email_key the form that is
-- compared. Closing an account erases both.
CREATE TABLE platform.accounts (
    account_id  shared.id PRIMARY KEY,
    email       text,
    email_key   text COLLATE "C" UNIQUE,
    tos_version text NOT NULL,
    created_at  timestamptz NOT NULL,
    proven_at   timestamptz,
    reviewed_at timestamptz,
    closed_at   timestamptz,
    CONSTRAINT address_until_closed CHECK ((closed_at IS NULL) = (email IS NOT NULL) AND (email IS NULL) = (email_key IS NULL))
);

CREATE TABLE platform.events (
    number      bigint NOT NULL,
    occurred_at timestamptz NOT NULL,
    account_id  shared.id NOT NULL,
    type        text NOT NULL,
    subject     text NOT NULL,
    actor       text NOT NULL,
    request_id  text NOT NULL,
    PRIMARY KEY (account_id, number)
);
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON platform.events
    FOR EACH STATEMENT EXECUTE FUNCTION shared.refuse_change();

-- account_id is empty for a signup. The answer is sealed under a key that needs
-- the Idempotency-Key, of which only a hash is here.
CREATE TABLE platform.answers (
    expires_at  timestamptz NOT NULL,
    account_id  shared.id NOT NULL,
    marker_hash bytea NOT NULL,
    fingerprint bytea NOT NULL,
    sealed      bytea,
    PRIMARY KEY (account_id, marker_hash)
) WITH (fillfactor = 90);
CREATE INDEX ON platform.answers (expires_at);

-- subject is a keyed hash of what is counted and of its window.
CREATE TABLE platform.counters (
    expires_at timestamptz NOT NULL,
    count      bigint NOT NULL,
    subject    bytea PRIMARY KEY
) WITH (fillfactor = 90);
CREATE INDEX ON platform.counters (expires_at);

-- An account has one link at most, so a new one supersedes the last.
CREATE TABLE platform.login_links (
    account_id shared.id PRIMARY KEY,
    token_hash bytea NOT NULL UNIQUE,
    expires_at timestamptz NOT NULL
);
CREATE INDEX ON platform.login_links (expires_at);

CREATE TABLE platform.sessions (
    account_id shared.id NOT NULL,
    token_hash bytea NOT NULL,
    expires_at timestamptz NOT NULL,
    PRIMARY KEY (account_id, token_hash)
);
CREATE INDEX ON platform.sessions (expires_at);
