-- +goose Up

CREATE SCHEMA board;

CREATE TABLE board.threads (
    id         shared.id PRIMARY KEY,
    parent_id  shared.id REFERENCES board.threads,
    -- The place in the catalogue, in commit order. An unlisted thread has none,
    -- so it leaves no gap for a cursor to betray.
    position   bigint,
    created_at timestamptz NOT NULL,
    redacted   boolean NOT NULL DEFAULT false,
    slug       text NOT NULL,
    title      text NOT NULL CONSTRAINT title_length CHECK (char_length(title) BETWEEN 1 AND 200),
    CONSTRAINT tombstone_is_blank CHECK (NOT redacted OR (title = '[redacted]' AND slug = 'redacted'))
);
CREATE UNIQUE INDEX catalogue ON board.threads (position) WHERE position IS NOT NULL;
CREATE INDEX public_children ON board.threads (parent_id, position) WHERE position IS NOT NULL AND parent_id IS NOT NULL;

-- thread_id has no foreign key, which would lock the thread's row once for each
-- message: threads are never deleted, and commit_writes has just read this one.
CREATE TABLE board.messages (
    id                 bigint NOT NULL CONSTRAINT ids_start_at_one CHECK (id >= 1),
    created_at         timestamptz NOT NULL,
    reply_to           bigint CONSTRAINT replies_look_back CHECK (reply_to BETWEEN 1 AND id - 1),
    checkpoint_through bigint CONSTRAINT checkpoints_look_back CHECK (checkpoint_through BETWEEN least(1, id - 1) AND id - 1),
    redacted           boolean NOT NULL DEFAULT false,
    thread_id          shared.id NOT NULL,
    label              text CONSTRAINT label_length CHECK (char_length(label) <= 100),
    fingerprint        text,
    text               text NOT NULL,
    PRIMARY KEY (thread_id, id),
    CONSTRAINT text_size CHECK (octet_length(text) BETWEEN 1 AND CASE WHEN checkpoint_through IS NULL THEN 16384 ELSE 4096 END),
    CONSTRAINT tombstone_is_blank CHECK (NOT redacted OR (text = '[redacted]' AND num_nonnulls(label, fingerprint, checkpoint_through) = 0))
);
CREATE INDEX checkpoints ON board.messages (thread_id, id) WHERE checkpoint_through IS NOT NULL;

-- What a keyed write made. It holds ids and keyed hashes, never text.
CREATE TABLE board.idempotency (
    key        shared.id PRIMARY KEY,
    digest     text NOT NULL,
    thread_id  shared.id NOT NULL,
    message_id bigint,
    expires_at timestamptz NOT NULL
);
CREATE INDEX idempotency_expiry ON board.idempotency (expires_at);

-- The writes of one peer, or of one whole entrance, in one minute.
CREATE TABLE board.quota (
    window_start timestamptz NOT NULL,
    counter      shared.id NOT NULL,
    used         bigint NOT NULL CONSTRAINT used_is_positive CHECK (used > 0),
    PRIMARY KEY (window_start, counter)
) WITH (fillfactor = 50);

-- set_limits goes first in each round trip, and lasts until its transaction ends.
-- Every query of the board's walks an index. The planner is told so, because a
-- plan made while the tables were empty is kept after they have grown.
-- +goose StatementBegin
CREATE FUNCTION board.set_limits() RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    SET LOCAL statement_timeout = '4s';
    SET LOCAL lock_timeout = '3s';
    SET LOCAL plan_cache_mode = force_generic_plan;
    SET LOCAL enable_seqscan = off;
    SET LOCAL enable_bitmapscan = off;
    SET LOCAL jit = off;
END $$;
-- +goose StatementEnd

-- take_turn makes its transaction the board's only writer. The global quota
-- would queue writers on one row anyway. With one lock there is no order of
-- locks to get wrong, and ids become visible in the order they were given out.
CREATE FUNCTION board.take_turn() RETURNS void LANGUAGE sql
    RETURN pg_advisory_xact_lock('board.threads'::regclass::oid::bigint);

-- One write: a new thread if it has a title, and otherwise a message.
CREATE TYPE board.write AS (
    peer text, entrance text, key text, digest text, thread_id text,
    title text, slug text, public boolean, parent_id text,
    text text, label text, fingerprint text, reply_to bigint, checkpoint_through bigint
);

-- add_thread stores a thread, unless its parent does not allow it.
-- +goose StatementBegin
CREATE FUNCTION board.add_thread(w board.write, p_now timestamptz) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO board.threads (id, parent_id, position, created_at, slug, title)
    SELECT w.thread_id, w.parent_id,
           CASE WHEN w.public THEN (SELECT coalesce(max(position), 0) + 1 FROM board.threads) END,
           p_now, w.slug, w.title
    WHERE w.parent_id IS NULL
       OR (SELECT position IS NOT NULL OR w.public IS NOT TRUE FROM board.threads WHERE id = w.parent_id);
    RETURN FOUND;
END $$;
-- +goose StatementEnd

-- commit_writes decides a batch of writes in order, and stores those it accepts.
-- Its outcome is the time in microseconds, then three numbers for each write:
-- the verdict, the new message's id, and what is left of the peer's quota.
-- Counters and last ids are read once, kept in arrays and written once, so an
-- unkeyed message costs no statement of its own.
-- +goose StatementBegin
CREATE FUNCTION board.commit_writes(
    p_committer text, p_serial bigint, p_now timestamptz, p_peer_limit bigint, p_global_limit bigint, p_writes jsonb
) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    -- The verdicts, which write.go repeats. Refusals are in order of precedence.
    stored         CONSTANT int := 0;
    replayed       CONSTANT int := 1;
    peer_limited   CONSTANT int := 2;
    global_limited CONSTANT int := 3;
    key_conflict   CONSTANT int := 4;
    bad_parent     CONSTANT int := 5;
    no_thread      CONSTANT int := 6;
    closed_thread  CONSTANT int := 7;
    bad_reply      CONSTANT int := 8;
    bad_checkpoint CONSTANT int := 9;

    this_window CONSTANT timestamptz := date_bin('60 seconds', p_now, 'epoch');
    outcome bigint[] := shared.claim_batch(p_committer, p_serial);
    writes board.write[];
    counters text[]; counts bigint[];
    thread_ids text[]; last_ids bigint[]; closed boolean[];
    new_ids bigint[];
    w board.write;
    peer_at int; entrance_at int; thread_at int;
    verdict int; new_id bigint; earlier_digest text;
BEGIN
    IF outcome IS NOT NULL THEN
        RETURN outcome;
    END IF;
    outcome := ARRAY[extract(epoch FROM p_now) * 1000000];
    writes := ARRAY(SELECT r FROM jsonb_populate_recordset(NULL::board.write, p_writes) r);
    PERFORM board.take_turn();

    SELECT array_agg(name), array_agg(coalesce((SELECT used FROM board.quota WHERE window_start = this_window AND counter = name), 0))
    INTO counters, counts
    FROM (SELECT peer FROM unnest(writes) UNION SELECT entrance FROM unnest(writes)) named (name);

    SELECT array_agg(t.id::text), array_agg(t.redacted), array_agg((SELECT coalesce(max(id), 0) FROM board.messages WHERE thread_id = t.id))
    INTO thread_ids, closed, last_ids
    FROM board.threads t WHERE t.id = ANY (ARRAY(SELECT thread_id FROM unnest(writes)));

    FOREACH w IN ARRAY writes LOOP
        peer_at := array_position(counters, w.peer);
        entrance_at := array_position(counters, w.entrance);
        thread_at := array_position(thread_ids, w.thread_id);
        earlier_digest := NULL;
        new_id := NULL;
        IF w.key IS NOT NULL THEN
            SELECT CASE WHEN expires_at > p_now THEN digest END INTO earlier_digest FROM board.idempotency WHERE key = w.key;
        END IF;

        verdict := CASE
            WHEN counts[peer_at] >= p_peer_limit THEN peer_limited
            WHEN counts[entrance_at] >= p_global_limit THEN global_limited
            WHEN earlier_digest = w.digest THEN replayed
            WHEN earlier_digest <> w.digest THEN key_conflict
            WHEN w.title IS NOT NULL THEN stored
            WHEN thread_at IS NULL THEN no_thread
            WHEN closed[thread_at] THEN closed_thread
            WHEN w.reply_to > last_ids[thread_at] THEN bad_reply
            WHEN w.checkpoint_through NOT BETWEEN least(1, last_ids[thread_at]) AND last_ids[thread_at] THEN bad_checkpoint
            ELSE stored
        END;
        IF verdict = stored AND w.title IS NULL THEN
            new_id := last_ids[thread_at] + 1;
            last_ids[thread_at] := new_id;
        ELSIF verdict = stored THEN
            verdict := CASE WHEN board.add_thread(w, p_now) THEN stored ELSE bad_parent END;
        END IF;

        IF verdict = stored AND w.key IS NOT NULL THEN
            INSERT INTO board.idempotency VALUES (w.key, w.digest, w.thread_id, new_id, p_now + interval '24 hours')
            ON CONFLICT (key) DO UPDATE SET (digest, thread_id, message_id, expires_at) =
                (excluded.digest, excluded.thread_id, excluded.message_id, excluded.expires_at);
        END IF;
        IF verdict IN (stored, replayed) THEN
            counts[peer_at] := counts[peer_at] + 1;
            counts[entrance_at] := counts[entrance_at] + 1;
        END IF;
        new_ids := array_append(new_ids, new_id);
        outcome := outcome || ARRAY[verdict, coalesce(new_id, 0), greatest(p_peer_limit - counts[peer_at], 0)];
    END LOOP;

    INSERT INTO board.messages (thread_id, id, created_at, text, label, fingerprint, reply_to, checkpoint_through)
    SELECT m.thread_id, new_ids[m.ordinality], p_now, m.text, m.label, m.fingerprint, m.reply_to, m.checkpoint_through
    FROM unnest(writes) WITH ORDINALITY m WHERE new_ids[m.ordinality] IS NOT NULL;

    INSERT INTO board.quota SELECT this_window, c.name, c.used FROM unnest(counters, counts) c (name, used) WHERE c.used > 0
    ON CONFLICT (window_start, counter) DO UPDATE SET used = excluded.used;

    RETURN shared.record_batch(p_committer, outcome);
END $$;
-- +goose StatementEnd
