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

INSERT INTO ledger.balances (account_id, granted, remaining) SELECT account_id, 1000, 991 FROM seeded;
INSERT INTO ledger.usage (account_id, day, product, key_id, outcome, calls, credits, last_at)
SELECT account_id, current_date - 1, 'metered', key_id, 'ok', 9, 9, now() FROM seeded;
INSERT INTO ledger.transfers (account_id, cause, house, credits, pricing_version, occurred_at)
SELECT account_id, cause, house, credits, version, now() FROM seeded, (
    SELECT '1000000' || i || '.1', 'revenue:metered', -1, NULL FROM generate_series(1, 9) i
    UNION ALL SELECT 'signup', 'grants', 1000, 'seed'
) AS transfer (cause, house, credits, version)
ORDER BY account_id;

INSERT INTO board.threads (id, position, created_at, slug, title)
SELECT md5(n::text), n, now(), 'seeded', 'Seeded thread ' || n FROM generate_series(1, :accounts / 10) n;
