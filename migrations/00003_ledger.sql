-- +goose Up
CREATE SCHEMA ledger;

-- Customers have a stored balance. House accounts have none, because every
-- charge would queue on that row; theirs is the sum of their entries.
CREATE TABLE ledger.balances (
    remaining  bigint NOT NULL DEFAULT 0,
    granted    bigint NOT NULL DEFAULT 0,
    bought     bigint NOT NULL DEFAULT 0 CONSTRAINT refunds_within_payments CHECK (bought >= 0),
    low_mark   bigint NOT NULL DEFAULT 100,
    account_id shared.id PRIMARY KEY
) WITH (fillfactor = 70);

-- A transfer has two legs, so the book cannot be out of balance. Positive
-- credits move from the house account to the customer, negative ones back.
-- The house accounts are grants, sales, rewards and revenue:<product>.
CREATE TABLE ledger.transfers (
    occurred_at     timestamptz NOT NULL,
    credits         bigint NOT NULL,
    account_id      shared.id NOT NULL,
    cause           shared.id NOT NULL,
    house           shared.id NOT NULL,
    pricing_version text,
    CONSTRAINT booked_once PRIMARY KEY (account_id, cause),
    CONSTRAINT funding_or_spend CHECK (
        CASE WHEN starts_with(house, 'revenue:') THEN credits < 0
             ELSE credits <> 0 AND pricing_version IS NOT NULL AND house IN ('grants', 'sales', 'rewards') END)
);
CREATE INDEX funding ON ledger.transfers (account_id, occurred_at) WHERE pricing_version IS NOT NULL;
CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON ledger.transfers
    FOR EACH STATEMENT EXECUTE FUNCTION shared.refuse_change();

-- Both legs of each transfer, for accountants.
CREATE VIEW ledger.entries AS
    SELECT leg.account, leg.credits, t.cause, t.occurred_at
    FROM ledger.transfers t, LATERAL (VALUES (t.account_id, t.credits), (t.house, -t.credits)) AS leg (account, credits);

CREATE TABLE ledger.usage (
    calls      bigint NOT NULL,
    credits    bigint NOT NULL,
    last_at    timestamptz NOT NULL,
    day        date NOT NULL,
    account_id shared.id NOT NULL,
    product    shared.id NOT NULL,
    key_id     shared.id NOT NULL,
    outcome    shared.id NOT NULL,
    PRIMARY KEY (account_id, day, product, key_id, outcome)
) WITH (fillfactor = 70);
CREATE INDEX usage_by_key ON ledger.usage (account_id, key_id, day);

-- The events that products have metered, so that a repeat is charged once.
-- event is a hash of the product and its event id.
CREATE TABLE ledger.events (
    booked_at   timestamptz NOT NULL,
    credits     bigint NOT NULL,
    fingerprint bigint NOT NULL,
    event       uuid NOT NULL,
    account_id  shared.id NOT NULL,
    PRIMARY KEY (account_id, event)
);
CREATE INDEX ON ledger.events (booked_at);

-- One row for each time that a balance fell below its mark, until it is taken.
CREATE TABLE ledger.dips (
    account_id shared.id NOT NULL
);

-- +goose StatementBegin
CREATE FUNCTION ledger.note_dip() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO ledger.dips VALUES (NEW.account_id);
    RETURN NULL;
END $$;
-- +goose StatementEnd
CREATE TRIGGER dip AFTER UPDATE OF remaining ON ledger.balances FOR EACH ROW
    WHEN (NEW.remaining < NEW.low_mark AND OLD.remaining >= NEW.low_mark AND NEW.low_mark > 0)
    EXECUTE FUNCTION ledger.note_dip();

-- charge books one batch. p_accounts is sorted, which is the order of locking;
-- the arrays after it have one element for each item, and p_slots points into
-- p_accounts. An item is refused if it would leave less than its floor.
--
-- It returns three runs of numbers, each with one for each item: the verdicts
-- (0 booked, 1 refused, 2 repeated event, 3 event with another fingerprint),
-- the credits charged, and the balances afterwards.
-- +goose StatementBegin
CREATE FUNCTION ledger.charge(
    p_committer text, p_serial bigint, p_now timestamptz, p_accounts text[],
    p_slots int[], p_keys text[], p_products text[], p_outcomes text[], p_calls int[],
    p_credits bigint[], p_floors bigint[], p_events uuid[], p_fingerprints bigint[]
) RETURNS bigint[] LANGUAGE plpgsql
-- The plans are made once, perhaps while the tables are still empty.
SET plan_cache_mode = force_generic_plan SET enable_seqscan = off SET jit = off
SET lock_timeout = '3s'
AS $$
DECLARE
    recorded bigint[] := shared.claim_batch(p_committer, p_serial);
    items    int := cardinality(p_slots);
    verdicts bigint[] := array_fill(0, ARRAY[items]);
    afters   bigint[] := verdicts;
    balances bigint[];
    slot     int;
    earlier  record;
BEGIN
    IF recorded IS NOT NULL THEN
        RETURN recorded;
    END IF;

    balances := ARRAY(
        SELECT (SELECT remaining FROM ledger.balances WHERE account_id = id FOR NO KEY UPDATE)
        FROM unnest(p_accounts) AS id);
    IF array_position(balances, NULL) IS NOT NULL THEN
        RAISE EXCEPTION 'account % has no balance', p_accounts[array_position(balances, NULL)];
    END IF;

    FOR i IN 1..items LOOP
        slot := p_slots[i];
        IF p_events[i] IS NOT NULL THEN
            SELECT credits, fingerprint INTO earlier FROM ledger.events
            WHERE account_id = p_accounts[slot] AND event = p_events[i];
            IF FOUND THEN
                verdicts[i] := CASE earlier.fingerprint WHEN p_fingerprints[i] THEN 2 ELSE 3 END;
                p_credits[i] := earlier.credits;
                afters[i] := balances[slot];
                CONTINUE;
            END IF;
        END IF;
        IF balances[slot] - p_credits[i] < p_floors[i] THEN
            verdicts[i] := 1;
            p_credits[i] := 0;
        ELSE
            balances[slot] := balances[slot] - p_credits[i];
            IF p_events[i] IS NOT NULL THEN
                INSERT INTO ledger.events VALUES (p_now, p_credits[i], p_fingerprints[i], p_events[i], p_accounts[slot]);
            END IF;
        END IF;
        afters[i] := balances[slot];
    END LOOP;

    WITH lines AS (
        SELECT item.slot, key_id, product, outcome, sum(calls) AS calls, sum(credits)::bigint AS credits, min(n) AS first
        FROM unnest(p_slots, p_keys, p_products, p_outcomes, p_calls, p_credits, verdicts)
            WITH ORDINALITY AS item (slot, key_id, product, outcome, calls, credits, verdict, n)
        WHERE verdict = 0 AND (calls > 0 OR credits > 0)
        GROUP BY 1, 2, 3, 4
    ), counted AS (
        INSERT INTO ledger.usage AS u
        SELECT calls, credits, p_now, (p_now AT TIME ZONE 'UTC')::date, p_accounts[lines.slot], product, key_id, outcome FROM lines
        ON CONFLICT (account_id, day, product, key_id, outcome) DO UPDATE
        SET calls = u.calls + excluded.calls, credits = u.credits + excluded.credits, last_at = p_now
    ), transferred AS (
        INSERT INTO ledger.transfers
        SELECT p_now, -sum(credits), p_accounts[lines.slot], p_committer || '.' || p_serial || '.' || min(first), 'revenue:' || product
        FROM lines WHERE credits > 0 GROUP BY lines.slot, product
    )
    UPDATE ledger.balances b SET remaining = account.remaining
    FROM unnest(p_accounts, balances) AS account (id, remaining)
    WHERE b.account_id = account.id AND b.remaining <> account.remaining;

    RETURN shared.record_batch(p_committer, verdicts || p_credits || afters);
END $$;
-- +goose StatementEnd
