-- +goose Up

-- A node that still calls this must fail, since it would count no bytes.
DROP FUNCTION board.commit_writes(text, bigint, timestamptz, bigint, bigint, jsonb);

-- The bytes that one peer, or one whole entrance, has stored in one day of UTC.
CREATE TABLE board.volume (
    day     timestamptz NOT NULL,
    counter shared.id NOT NULL,
    bytes   bigint NOT NULL CONSTRAINT bytes_are_positive CHECK (bytes > 0),
    PRIMARY KEY (day, counter)
) WITH (fillfactor = 50);

-- An account's keys are its own. The records that exist now do not say whose they
-- are, so until they expire they answer any account that repeats key and payload.
ALTER TABLE board.idempotency ADD COLUMN unowned boolean NOT NULL DEFAULT true;
ALTER TABLE board.idempotency ALTER COLUMN unowned SET DEFAULT false;

ALTER TYPE board.write
    DROP ATTRIBUTE entrance,
    ADD ATTRIBUTE untrusted boolean,
    ADD ATTRIBUTE unowned_key text,
    ADD ATTRIBUTE bytes bigint;

-- commit_writes decides a batch of writes in order, and stores those it accepts.
-- Its outcome is the time in microseconds, then three numbers for each write:
-- the verdict, the new message's id, and what is left of the peer's quota.
-- The writes have all come by one entrance. A byte limit of 0 is none.
-- Counters and last ids are read once, kept in arrays and written once, so an
-- unkeyed message costs no statement of its own.
-- +goose StatementBegin
CREATE FUNCTION board.commit_writes(
    p_committer text, p_serial bigint, p_now timestamptz, p_entrance text,
    p_peer_limit bigint, p_untrusted_limit bigint, p_global_limit bigint, p_byte_limit bigint, p_writes jsonb
) RETURNS bigint[] LANGUAGE plpgsql AS $$
DECLARE
    -- The verdicts, which write.go repeats. Refusals are in order of precedence,
    -- but that a thread's parent is checked last.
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
    bytes_limited  CONSTANT int := 10;

    this_window CONSTANT timestamptz := date_bin('60 seconds', p_now, 'epoch');
    today       CONSTANT timestamptz := date_bin('24 hours', p_now, 'epoch');
    untrusted   CONSTANT text := p_entrance || ' untrusted';
    outcome bigint[] := shared.claim_batch(p_committer, p_serial);
    writes board.write[];
    counters text[]; counts bigint[]; volumes bigint[];
    thread_ids text[]; last_ids bigint[]; closed boolean[];
    new_ids bigint[];
    w board.write;
    peer_at int; untrusted_at int; entrance_at int; thread_at int;
    verdict int; new_id bigint; earlier_digest text;
BEGIN
    IF outcome IS NOT NULL THEN
        RETURN outcome;
    END IF;
    outcome := ARRAY[extract(epoch FROM p_now) * 1000000];
    writes := ARRAY(SELECT r FROM jsonb_populate_recordset(NULL::board.write, p_writes) r);
    PERFORM board.take_turn();

    SELECT array_agg(name),
           array_agg(coalesce((SELECT used FROM board.quota WHERE window_start = this_window AND counter = name), 0)),
           array_agg(coalesce((SELECT bytes FROM board.volume WHERE p_byte_limit > 0 AND day = today AND counter = name), 0))
    INTO counters, counts, volumes
    FROM (SELECT peer FROM unnest(writes) UNION VALUES (untrusted), (p_entrance)) named (name);
    untrusted_at := array_position(counters, untrusted);
    entrance_at := array_position(counters, p_entrance);

    SELECT array_agg(t.id::text), array_agg(t.redacted), array_agg((SELECT coalesce(max(id), 0) FROM board.messages WHERE thread_id = t.id))
    INTO thread_ids, closed, last_ids
    FROM board.threads t WHERE t.id = ANY (ARRAY(SELECT thread_id FROM unnest(writes)));

    FOREACH w IN ARRAY writes LOOP
        peer_at := array_position(counters, w.peer);
        thread_at := array_position(thread_ids, w.thread_id);
        earlier_digest := NULL;
        new_id := NULL;
        IF w.key IS NOT NULL THEN
            IF w.unowned_key IS NOT NULL THEN
                INSERT INTO board.idempotency (key, digest, thread_id, message_id, expires_at)
                SELECT w.key, digest, thread_id, message_id, expires_at FROM board.idempotency
                WHERE key = w.unowned_key AND unowned AND digest = w.digest AND expires_at > p_now
                ON CONFLICT (key) DO NOTHING;
            END IF;
            SELECT CASE WHEN expires_at > p_now THEN digest END INTO earlier_digest FROM board.idempotency WHERE key = w.key;
        END IF;

        verdict := CASE
            WHEN counts[peer_at] >= p_peer_limit THEN peer_limited
            WHEN counts[entrance_at] >= p_global_limit THEN global_limited
            WHEN w.untrusted AND counts[untrusted_at] >= p_untrusted_limit THEN global_limited
            WHEN earlier_digest = w.digest THEN replayed
            WHEN earlier_digest <> w.digest THEN key_conflict
            WHEN w.title IS NOT NULL THEN stored
            WHEN thread_at IS NULL THEN no_thread
            WHEN closed[thread_at] THEN closed_thread
            WHEN w.reply_to > last_ids[thread_at] THEN bad_reply
            WHEN w.checkpoint_through NOT BETWEEN least(1, last_ids[thread_at]) AND last_ids[thread_at] THEN bad_checkpoint
            ELSE stored
        END;
        -- A peer may have half of what the others have left of the day's bytes.
        IF verdict = stored AND p_byte_limit > 0
            AND volumes[peer_at] + w.bytes > (p_byte_limit - (volumes[entrance_at] - volumes[peer_at])) / 2 THEN
            verdict := bytes_limited;
        ELSIF verdict = stored AND w.title IS NULL THEN
            new_id := last_ids[thread_at] + 1;
            last_ids[thread_at] := new_id;
        ELSIF verdict = stored THEN
            verdict := CASE WHEN board.add_thread(w, p_now) THEN stored ELSE bad_parent END;
        END IF;

        IF verdict = stored AND w.key IS NOT NULL THEN
            INSERT INTO board.idempotency VALUES (w.key, w.digest, w.thread_id, new_id, p_now + interval '24 hours')
            ON CONFLICT (key) DO UPDATE SET (digest, thread_id, message_id, expires_at, unowned) =
                (excluded.digest, excluded.thread_id, excluded.message_id, excluded.expires_at, false);
        END IF;
        IF verdict = stored AND p_byte_limit > 0 THEN
            volumes[peer_at] := volumes[peer_at] + w.bytes;
            volumes[entrance_at] := volumes[entrance_at] + w.bytes;
        END IF;
        IF verdict IN (stored, replayed) THEN
            counts[peer_at] := counts[peer_at] + 1;
            counts[entrance_at] := counts[entrance_at] + 1;
            IF w.untrusted THEN
                counts[untrusted_at] := counts[untrusted_at] + 1;
            END IF;
        END IF;
        new_ids := array_append(new_ids, new_id);
        outcome := outcome || ARRAY[verdict, coalesce(new_id, 0), greatest(p_peer_limit - counts[peer_at], 0)];
    END LOOP;

    INSERT INTO board.messages (thread_id, id, created_at, text, label, fingerprint, reply_to, checkpoint_through)
    SELECT m.thread_id, new_ids[m.ordinality], p_now, m.text, m.label, m.fingerprint, m.reply_to, m.checkpoint_through
    FROM unnest(writes) WITH ORDINALITY m WHERE new_ids[m.ordinality] IS NOT NULL;

    INSERT INTO board.quota SELECT this_window, c.name, c.used FROM unnest(counters, counts) c (name, used) WHERE c.used > 0
    ON CONFLICT (window_start, counter) DO UPDATE SET used = excluded.used;

    INSERT INTO board.volume SELECT today, c.name, c.bytes FROM unnest(counters, volumes) c (name, bytes) WHERE c.bytes > 0
    ON CONFLICT (day, counter) DO UPDATE SET bytes = excluded.bytes;

    RETURN shared.record_batch(p_committer, outcome);
END $$;
-- +goose StatementEnd
