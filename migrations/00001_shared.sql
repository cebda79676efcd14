-- +goose Up

-- Migration 2, which is written in Go, fills this schema with River's tables.
CREATE SCHEMA jobs;

CREATE SCHEMA shared;

-- Identifiers are ASCII and compare by byte, whatever the database's locale.
CREATE DOMAIN shared.id AS text COLLATE "C";

-- +goose StatementBegin
CREATE FUNCTION shared.refuse_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION '%.% is append-only', TG_TABLE_SCHEMA, TG_TABLE_NAME USING ERRCODE = 'restrict_violation';
END $$;
-- +goose StatementEnd

-- One random key for each purpose, wrapped by FORUM_SECRET.
CREATE TABLE shared.keyring (
    purpose text PRIMARY KEY,
    wrapped bytea NOT NULL
);

-- The last batch of each committer. A committer sends one batch at a time, so
-- that is all that a retry needs to find.
CREATE TABLE shared.batches (
    committer  shared.id PRIMARY KEY,
    serial     bigint NOT NULL,
    outcome    bigint[],
    claimed_at timestamptz NOT NULL DEFAULT now()
) WITH (fillfactor = 10);
ALTER TABLE shared.batches ALTER outcome SET STORAGE EXTERNAL;

-- claim_batch returns NULL if the batch is new, and its recorded outcome if it
-- has been committed before. It writes in both cases, so that the answer to a
-- retry also waits for the synchronous standby. An attempt that arrives after
-- its committer has moved on is refused.
-- +goose StatementBegin
CREATE FUNCTION shared.claim_batch(p_committer text, p_serial bigint) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    recorded bigint[];
BEGIN
    INSERT INTO shared.batches AS b (committer, serial) VALUES (p_committer, p_serial)
    ON CONFLICT (committer) DO UPDATE
        SET serial = p_serial, claimed_at = now(), outcome = CASE WHEN b.serial = p_serial THEN b.outcome END
        WHERE b.serial <= p_serial
    RETURNING b.outcome INTO recorded;
    IF NOT FOUND THEN
        RAISE EXCEPTION 'batch % of % has been overtaken', p_serial, p_committer;
    END IF;
    RETURN recorded;
END $$;
-- +goose StatementEnd

-- record_batch keeps the outcome of the batch just claimed, and returns it.
-- +goose StatementBegin
CREATE FUNCTION shared.record_batch(p_committer text, p_outcome bigint[]) RETURNS bigint[] LANGUAGE plpgsql AS $$
BEGIN
    UPDATE shared.batches SET outcome = p_outcome WHERE committer = p_committer;
    RETURN p_outcome;
END $$;
-- +goose StatementEnd

-- The latest word on each product's health.
CREATE TABLE shared.health_reports (
    product     shared.id PRIMARY KEY,
    status      text NOT NULL CONSTRAINT known_status CHECK (status IN ('operational', 'degraded', 'outage')),
    note        text NOT NULL,
    reported_at timestamptz NOT NULL
);
