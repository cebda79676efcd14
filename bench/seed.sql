-- The bulk of the data, as the server would have written it. :accounts is its size.
SET LOCAL work_mem = '256MB';

CREATE TEMPORARY TABLE seeded ON COMMIT DROP AS
SELECT 'acct_' || translate(left(encode(sha256(int4send(n)), 'base64'), 16), '+/ABCDEFGHIJKLMNOPQRSTUVWXYZ', '23abcdefghijklmnopqrstuvwxyz') COLLATE "C" AS account_id,
       'key_' || left(md5(n::text), 16) AS key_id, n
FROM generate_series(1, :accounts) n;

INSERT INTO platform.accounts (account_id, email, email_key, tos_version, created_at)
SELECT account_id, key_id || '@example.com', key_id || '@example.com', '2026-08-24-draft.1', now() FROM seeded;
INSERT INTO platform.events SELECT 1, now(), account_id, 'account.opened', key_id, 'signup', '' FROM seeded;
INSERT INTO entitlement.standings SELECT account_id FROM seeded;
INSERT INTO entitlement.keys (key_id, account_id, secret_hash, name, by_session, created_at)
SELECT key_id, account_id, sha256(int4send(n)), '', false, now() FROM seeded;

-- The seeded days are from before records were kept.
UPDATE ledger.shards SET recorded_from = current_date;
INSERT INTO ledger.balances (shard, account_id, granted, remaining) SELECT 0, account_id, 1000, 991 FROM seeded;
INSERT INTO ledger.usage (shard, account_id, day, product, key_id, outcome, item, calls, credits, granted, last_at)
SELECT 0, account_id, current_date - 1, 'metered', key_id, 'ok', '', 9, 9, 9, current_date - 1 FROM seeded;
INSERT INTO ledger.transfers (shard, account_id, kind, cause, house, credits, pricing_version, occurred_at)
SELECT 0, account_id, kind, cause, house, credits, version, now() FROM seeded, (
    SELECT 'spend', '1000000' || i || '.1', 'revenue:metered', -1, NULL FROM generate_series(1, 9) i
    UNION ALL SELECT 'grant', 'signup', 'grants', 1000, 'seed'
) AS transfer (kind, cause, house, credits, version)
ORDER BY account_id;

INSERT INTO board.threads (id, position, created_at, slug, title)
SELECT md5(n::text), n, now(), 'seeded', 'Seeded thread ' || n FROM generate_series(1, :accounts / 10) n;
