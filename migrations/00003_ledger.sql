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

CREATE FUNCTION ledger.is_dip(mark bigint, before bigint, after bigint) RETURNS boolean LANGUAGE sql IMMUTABLE
    RETURN after < mark AND before >= mark AND mark > 0;

-- charge books one batch, which comes as three sets of parallel arrays:
--
--   accounts, sorted, which is the order of locking, with all that is asked of each;
--   lines, one for each account, key, product and outcome;
--   items, in the order in which they are decided. One is refused if it would
--   leave less than its floor.
--
-- Nearly every item is booked, so the lock is taken by debiting all that is
-- asked, and only an account with a refusal or a repeat is written again.
--
-- It returns three runs of numbers, each with one for each item: the verdicts
-- (0 booked, 1 refused, 2 repeated event, 3 event with another fingerprint),
-- the credits charged, and the balances afterwards.
-- +goose StatementBegin
CREATE FUNCTION ledger.charge(
    p_committer text, p_serial bigint, p_now timestamptz,
    p_accounts text[], p_asked bigint[],
    p_line_accounts int[], p_keys text[], p_products text[], p_outcomes text[],
    p_item_lines int[], p_calls int[], p_credits bigint[], p_floors bigint[], p_events uuid[], p_fingerprints bigint[]
) RETURNS bigint[] LANGUAGE plpgsql
-- Every join is an index lookup for each element of an array. The planner is
-- told so, because its plans are kept, and may be made while the tables are empty.
SET plan_cache_mode = force_generic_plan SET jit = off
SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off SET enable_material = off
SET lock_timeout = '3s'
AS $$
DECLARE
    recorded     bigint[] := shared.claim_batch(p_committer, p_serial);
    today        date := p_now AT TIME ZONE 'UTC';
    verdicts     bigint[] := array_fill(0::bigint, ARRAY[cardinality(p_item_lines)]);
    afters       bigint[] := verdicts;
    line_calls   bigint[] := array_fill(0::bigint, ARRAY[cardinality(p_keys)]);
    line_credits bigint[] := line_calls;
    balances bigint[]; marks bigint[];
    all_booked boolean := true;
    line int; account int; after bigint;
    earlier record;
BEGIN
    IF recorded IS NOT NULL THEN
        RETURN recorded;
    END IF;

    WITH debited AS (
        UPDATE ledger.balances b SET remaining = remaining - asked
        FROM unnest(p_accounts, p_asked) AS a (id, asked) WHERE b.account_id = a.id
        RETURNING account_id, remaining + asked AS before, low_mark
    )
    SELECT array_agg(before), array_agg(low_mark) INTO balances, marks FROM (SELECT * FROM debited ORDER BY account_id) sorted;
    IF cardinality(balances) IS DISTINCT FROM cardinality(p_accounts) THEN
        RAISE EXCEPTION 'an account has no balance';
    END IF;

    FOR i IN 1..cardinality(p_item_lines) LOOP
        line := p_item_lines[i];
        account := p_line_accounts[line];
        after := balances[account] - p_credits[i];
        IF after < p_floors[i] THEN
            verdicts[i] := 1;
        END IF;
        IF p_events[i] IS NOT NULL THEN
            -- One that fits claims its event. A repeat is a repeat whether it fits or not.
            INSERT INTO ledger.events SELECT p_now, p_credits[i], p_fingerprints[i], p_events[i], p_accounts[account]
            WHERE verdicts[i] = 0 ON CONFLICT DO NOTHING;
            IF NOT FOUND THEN
                SELECT credits, fingerprint INTO earlier FROM ledger.events WHERE account_id = p_accounts[account] AND event = p_events[i];
                IF FOUND THEN
                    verdicts[i] := CASE earlier.fingerprint WHEN p_fingerprints[i] THEN 2 ELSE 3 END;
                END IF;
            END IF;
        END IF;

        IF verdicts[i] = 0 THEN
            IF ledger.is_dip(marks[account], balances[account], after) THEN
                INSERT INTO ledger.dips VALUES (p_accounts[account]);
            END IF;
            balances[account] := after;
            line_calls[line] := line_calls[line] + p_calls[i];
            line_credits[line] := line_credits[line] + p_credits[i];
        ELSIF verdicts[i] = 1 THEN
            all_booked := false;
            p_credits[i] := 0;
        ELSE
            all_booked := false;
            p_credits[i] := earlier.credits;
        END IF;
        afters[i] := balances[account];
    END LOOP;

    IF NOT all_booked THEN
        UPDATE ledger.balances b SET remaining = a.remaining
        FROM unnest(p_accounts, balances) AS a (id, remaining) WHERE b.account_id = a.id AND b.remaining <> a.remaining;
    END IF;

    -- The account's lock covers its usage, so no other writer can insert the same row.
    MERGE INTO ledger.usage u
    USING (
        SELECT * FROM unnest(p_line_accounts, p_keys, p_products, p_outcomes, line_calls, line_credits)
            AS l (slot, key_id, product, outcome, calls, credits)
        WHERE calls > 0 OR credits > 0
    ) l ON (u.account_id, u.day, u.product, u.key_id, u.outcome) = (p_accounts[l.slot], today, l.product, l.key_id, l.outcome)
    WHEN MATCHED THEN UPDATE SET calls = u.calls + l.calls, credits = u.credits + l.credits, last_at = p_now
    WHEN NOT MATCHED THEN INSERT VALUES (l.calls, l.credits, p_now, today, p_accounts[l.slot], l.product, l.key_id, l.outcome);

    INSERT INTO ledger.transfers
    SELECT p_now, -l.credits, p_accounts[l.slot], p_committer || to_hex(p_serial * 1024 + l.n), 'revenue:' || l.product
    FROM unnest(p_line_accounts, p_products, line_credits) WITH ORDINALITY AS l (slot, product, credits, n)
    WHERE l.credits > 0;

    RETURN shared.record_batch(p_committer, verdicts || p_credits || afters);
END $$;
-- +goose StatementEnd
