-- +goose Up

CREATE SCHEMA billing;

-- One row for each payment or card check that an account has asked for.
CREATE TABLE billing.intents (
    id                shared.id PRIMARY KEY,
    account_id        shared.id NOT NULL,
    serial            bigint GENERATED ALWAYS AS IDENTITY,
    kind              text NOT NULL,
    state             text NOT NULL DEFAULT 'created',
    amount_minor      bigint NOT NULL,
    currency          text NOT NULL,
    credits_per_minor bigint NOT NULL,
    return_url        text NOT NULL,
    created_at        timestamptz NOT NULL,

    -- The hosted page. The attempt is part of the idempotency key that asks for it.
    attempt      integer NOT NULL DEFAULT 1,
    session_id   shared.id UNIQUE,
    hosted_url   text,
    livemode     boolean,
    published_at timestamptz,
    expires_at   timestamptz,

    -- What Stripe last said, and how much of that Core has taken.
    payment_id       shared.id UNIQUE,
    paid_at          timestamptz,
    net_paid_minor   bigint NOT NULL DEFAULT 0,
    revision         bigint NOT NULL DEFAULT 0,
    booked_net_minor bigint NOT NULL DEFAULT 0,
    unbooked_since   timestamptz,

    -- Only the fetch that holds the newest ticket may record what it read.
    ticket         bigint NOT NULL DEFAULT 0,
    -- Set from an event's arrival until a fetch that began after it is recorded.
    stale_since    timestamptz,
    refetch_at     timestamptz,
    prompts        integer NOT NULL DEFAULT 0,
    next_prompt_at timestamptz,

    CONSTRAINT known_kind CHECK (kind IN ('verification', 'topup')),
    CONSTRAINT known_state CHECK (state IN ('created', 'pending', 'succeeded', 'failed', 'expired')),
    CONSTRAINT only_topups_cost CHECK (CASE kind
        WHEN 'topup' THEN amount_minor > 0 AND credits_per_minor > 0 AND currency ~ '^[A-Z]{3}$'
        ELSE amount_minor = 0 END),
    CONSTRAINT whole_page CHECK (num_nulls(session_id, hosted_url, livemode, published_at, expires_at) IN (0, 5)),
    CONSTRAINT page_fits_state CHECK (state = 'failed' OR (state = 'created') = (session_id IS NULL)),
    CONSTRAINT success_is_a_revision CHECK ((state = 'succeeded') = (revision > 0) AND (revision > 0) = (paid_at IS NOT NULL)),
    CONSTRAINT net_within_amount CHECK (net_paid_minor BETWEEN 0 AND amount_minor),
    CONSTRAINT net_needs_success CHECK (revision > 0 OR (net_paid_minor = 0 AND unbooked_since IS NULL)),
    CONSTRAINT booked_is_net CHECK (unbooked_since IS NOT NULL OR booked_net_minor = net_paid_minor),
    CONSTRAINT stale_is_refetched CHECK ((stale_since IS NULL) = (refetch_at IS NULL))
);
CREATE INDEX intents_of_account ON billing.intents (account_id, serial);
CREATE INDEX intents_unbooked ON billing.intents (account_id) WHERE unbooked_since IS NOT NULL;
CREATE INDEX intents_unpublished ON billing.intents (created_at) WHERE state = 'created';
CREATE INDEX intents_to_poll ON billing.intents (published_at) WHERE state = 'pending';
CREATE INDEX intents_to_expire ON billing.intents (expires_at) WHERE state = 'pending';
CREATE INDEX intents_to_refetch ON billing.intents (refetch_at) WHERE refetch_at IS NOT NULL;
CREATE INDEX intents_paid ON billing.intents (paid_at) WHERE kind = 'topup' AND paid_at IS NOT NULL;

-- unbooked_of runs on every account read. Left alone, a connection that plans it
-- while the table is small would go on scanning the table as it grew.
-- +goose StatementBegin
CREATE FUNCTION billing.unbooked_of(p_accounts text[]) RETURNS SETOF billing.intents
LANGUAGE plpgsql STABLE SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off AS $$
BEGIN
    RETURN QUERY SELECT * FROM billing.intents
        WHERE unbooked_since IS NOT NULL AND account_id = ANY (p_accounts) ORDER BY unbooked_since;
END $$;
-- +goose StatementEnd

-- The events that have already caused a fetch. Forgetting one costs a read, no more.
CREATE TABLE billing.events (
    id      shared.id PRIMARY KEY,
    seen_at timestamptz NOT NULL
);
CREATE INDEX events_by_age ON billing.events (seen_at);

-- Money that Stripe took for this deployment and that no intent accounts for.
CREATE TABLE billing.strays (
    session_id  shared.id PRIMARY KEY,
    account_id  shared.id NOT NULL,
    intent_id   shared.id NOT NULL,
    reason      text NOT NULL,
    found_at    timestamptz NOT NULL,
    resolved_at timestamptz
);

-- The reads of Stripe that no event asked for, by UTC day.
CREATE TABLE billing.read_budget (
    day     date PRIMARY KEY,
    allowed bigint NOT NULL,
    spent   bigint NOT NULL DEFAULT 0,
    CONSTRAINT within_budget CHECK (spent BETWEEN 0 AND allowed)
);

-- When the open pages were last polled.
CREATE TABLE billing.poll (
    only_row  boolean PRIMARY KEY DEFAULT true CONSTRAINT one_poll CHECK (only_row),
    polled_at timestamptz NOT NULL DEFAULT 'epoch'
);
INSERT INTO billing.poll DEFAULT VALUES;

-- How far the sweep of Stripe's events has come.
CREATE TABLE billing.sweep (
    only_row     boolean PRIMARY KEY DEFAULT true CONSTRAINT one_sweep CHECK (only_row),
    swept_until  timestamptz,
    due_at       timestamptz NOT NULL DEFAULT 'epoch',
    -- The pass in progress, and the last event that it has handled.
    started_at   timestamptz,
    after_event  text NOT NULL DEFAULT '',
    leased_until timestamptz NOT NULL DEFAULT 'epoch',
    CONSTRAINT cursor_needs_pass CHECK (after_event = '' OR started_at IS NOT NULL)
);
INSERT INTO billing.sweep DEFAULT VALUES;
