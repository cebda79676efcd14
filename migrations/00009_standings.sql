-- +goose Up

-- The new names also stop a node of the first release: it can no longer look up
-- a key, follow the feed, lock an account, count a login or mint a login link.
ALTER TABLE entitlement.accounts RENAME TO standings;
ALTER TABLE entitlement.head RENAME TO feed_head;
ALTER TABLE entitlement.changes RENAME TO feed;
ALTER TABLE platform.answers RENAME TO idempotent_answers;
ALTER TABLE platform.idempotent_answers RENAME marker_hash TO key_hash;
ALTER TABLE platform.counters RENAME TO limit_counters;
ALTER TABLE platform.login_links RENAME TO login_tokens;
ALTER TABLE platform.sessions RENAME TO owner_sessions;

-- Set for an account that was opened after its day's free accounts had run out.
ALTER TABLE entitlement.standings
    ADD must_verify boolean NOT NULL DEFAULT false,
    ADD CONSTRAINT must_verify_until_verified CHECK (NOT (must_verify AND tier = 'verified'));
