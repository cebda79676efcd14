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

-- A batch of charges is committed as one page here, with its balances, and is
-- posted to the transfers and the usage a moment later, together with its
-- neighbours. The arrays have one element for each line, whose label is its
-- account, product, key and outcome, with a space between each.
CREATE TABLE ledger.daybook (
    page      bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    booked_at timestamptz NOT NULL,
    labels    text[] COLLATE "C" NOT NULL,
    calls     int[] NOT NULL,
    credits   bigint[] NOT NULL
) WITH (toast_tuple_target = 8160, vacuum_truncate = false);
CREATE TRIGGER never_amended BEFORE UPDATE OR TRUNCATE ON ledger.daybook
    FOR EACH STATEMENT EXECUTE FUNCTION shared.refuse_change();

CREATE FUNCTION ledger.lines(d ledger.daybook) RETURNS TABLE (label text, calls bigint, credits bigint, day date)
LANGUAGE sql STABLE AS $$
    SELECT l.label, l.calls::bigint, l.credits, (d.booked_at AT TIME ZONE 'UTC')::date
    FROM unnest(d.labels, d.calls, d.credits) AS l (label, calls, credits) WHERE l.calls > 0 OR l.credits > 0
$$;

CREATE FUNCTION ledger.unlabel(label text) RETURNS TABLE (account_id shared.id, product shared.id, key_id shared.id, outcome shared.id)
LANGUAGE sql IMMUTABLE AS $$
    SELECT split_part(label, ' ', 1)::shared.id, split_part(label, ' ', 2)::shared.id,
        split_part(label, ' ', 3)::shared.id, split_part(label, ' ', 4)::shared.id
$$;

-- unposted returns an account's lines in the daybook. Under load the daybook is
-- mostly pages that have been posted and await a vacuum, which its index skips.
-- +goose StatementBegin
CREATE FUNCTION ledger.unposted(p_account text) RETURNS SETOF ledger.usage LANGUAGE plpgsql STABLE ROWS 5
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off
AS $$
DECLARE
    prefix text := p_account || ' ';
BEGIN
    RETURN QUERY
    SELECT l.calls, l.credits, d.booked_at, l.day, named.*
    FROM ledger.daybook d, ledger.lines(d) l, ledger.unlabel(l.label) named WHERE d.page > 0 AND starts_with(l.label, prefix);
END $$;
-- +goose StatementEnd

-- usage_of is what readers use. One day, product, key and outcome can have several rows.
CREATE FUNCTION ledger.usage_of(p_account text) RETURNS SETOF ledger.usage LANGUAGE sql STABLE AS $$
    SELECT * FROM ledger.usage WHERE account_id = p_account UNION ALL SELECT * FROM ledger.unposted(p_account)
$$;

-- post moves the oldest pages into the transfers and the usage, and returns how
-- many. A page is in one posting only, so its number makes a transfer's cause.
-- +goose StatementBegin
CREATE FUNCTION ledger.post(p_pages int) RETURNS int LANGUAGE plpgsql
SET enable_seqscan = off SET enable_bitmapscan = off SET jit = off SET work_mem = '32MB'
AS $$
DECLARE
    posted int;
BEGIN
    IF NOT pg_try_advisory_xact_lock('ledger.daybook'::regclass::oid::bigint) THEN
        RETURN 0;
    END IF;
    WITH pages AS (
        DELETE FROM ledger.daybook d WHERE ctid = ANY (ARRAY(SELECT ctid FROM ledger.daybook ORDER BY page LIMIT p_pages))
        RETURNING page, d
    ), sums AS (
        SELECT sum(l.calls)::bigint AS calls, sum(l.credits)::bigint AS credits, max((d).booked_at) AS last_at,
            l.day, l.label, min(page) AS page
        FROM pages, ledger.lines(d) l GROUP BY l.label, l.day
    ), named AS (
        SELECT * FROM sums, ledger.unlabel(label)
    ), counted AS (
        INSERT INTO ledger.usage AS u SELECT calls, credits, last_at, day, account_id, product, key_id, outcome FROM named
        ON CONFLICT (account_id, day, product, key_id, outcome) DO UPDATE
        SET calls = u.calls + excluded.calls, credits = u.credits + excluded.credits, last_at = greatest(u.last_at, excluded.last_at)
    ), transferred AS (
        INSERT INTO ledger.transfers
        SELECT max(last_at), -sum(credits), account_id, min(page) || '.' || row_number() OVER (PARTITION BY account_id), 'revenue:' || product
        FROM named WHERE credits > 0 GROUP BY account_id, day, product
    )
    SELECT count(*) INTO posted FROM pages;
    RETURN posted;
END $$;
-- +goose StatementEnd

-- The events that products have metered, so that a repeat is charged once.
-- event is a hash of the account, the product and its event id.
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
--   lines, as the daybook has them;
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
    p_line_accounts int[], p_labels text[],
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
    verdicts     bigint[] := array_fill(0::bigint, ARRAY[cardinality(p_item_lines)]);
    afters       bigint[] := verdicts;
    line_calls   int[] := array_fill(0, ARRAY[cardinality(p_labels)]);
    line_credits bigint[] := line_calls;
    balances bigint[]; marks bigint[];
    -- The batch's events that have been booked, before it or earlier in it.
    seen uuid[]; seen_fingerprints bigint[]; seen_credits bigint[];
    line int; account int; after bigint; earlier int;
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

    IF p_events IS NOT NULL THEN
        SELECT array_agg(e.event), array_agg(e.fingerprint), array_agg(e.credits) INTO seen, seen_fingerprints, seen_credits
        FROM unnest(p_item_lines, p_events) AS item (n, event)
        JOIN ledger.events e ON e.account_id = p_accounts[p_line_accounts[item.n]] AND e.event = item.event;
    END IF;

    FOR i IN 1..cardinality(p_item_lines) LOOP
        line := p_item_lines[i];
        account := p_line_accounts[line];
        after := balances[account] - p_credits[i];
        earlier := array_position(seen, p_events[i]);
        IF earlier IS NOT NULL THEN
            verdicts[i] := CASE seen_fingerprints[earlier] WHEN p_fingerprints[i] THEN 2 ELSE 3 END;
            p_credits[i] := seen_credits[earlier];
        ELSIF after < p_floors[i] THEN
            verdicts[i] := 1;
            p_credits[i] := 0;
        ELSE
            IF ledger.is_dip(marks[account], balances[account], after) THEN
                INSERT INTO ledger.dips VALUES (p_accounts[account]);
            END IF;
            IF p_events[i] IS NOT NULL THEN
                seen := array_append(seen, p_events[i]);
                seen_fingerprints := array_append(seen_fingerprints, p_fingerprints[i]);
                seen_credits := array_append(seen_credits, p_credits[i]);
            END IF;
            balances[account] := after;
            line_calls[line] := line_calls[line] + p_calls[i];
            line_credits[line] := line_credits[line] + p_credits[i];
        END IF;
        afters[i] := balances[account];
    END LOOP;

    IF p_events IS NOT NULL THEN
        INSERT INTO ledger.events
        SELECT p_now, item.credits, item.fingerprint, item.event, p_accounts[p_line_accounts[item.n]]
        FROM unnest(p_item_lines, p_events, p_fingerprints, p_credits, verdicts) AS item (n, event, fingerprint, credits, verdict)
        WHERE item.verdict = 0 AND item.event IS NOT NULL;
    END IF;
    IF 0 <> ANY (verdicts) THEN
        UPDATE ledger.balances b SET remaining = a.remaining
        FROM unnest(p_accounts, balances) AS a (id, remaining) WHERE b.account_id = a.id AND b.remaining <> a.remaining;
    END IF;

    IF 0 = ANY (verdicts) THEN
        INSERT INTO ledger.daybook (booked_at, labels, calls, credits) VALUES (p_now, p_labels, line_calls, line_credits);
    END IF;
    RETURN shared.record_batch(p_committer, verdicts || p_credits || afters);
END $$;
-- +goose StatementEnd
