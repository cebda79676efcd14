-- +goose Up
CREATE SCHEMA gate;

-- A product's service tokens are numbered, and those from first_valid on work.
CREATE TABLE gate.service_tokens (
    product     shared.id PRIMARY KEY,
    last_issued bigint NOT NULL,
    first_valid bigint NOT NULL,
    CONSTRAINT newest_is_valid CHECK (first_valid <= last_issued)
);
