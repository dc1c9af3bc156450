-- A promoted copy follows its source, a correction can be undone, and a preview of maintenance can be applied.

ALTER TABLE memories
    ADD corrected_into bigint REFERENCES memories ON DELETE SET NULL,
    ADD correction jsonb,
    ADD restated_by text[] NOT NULL DEFAULT '{}',
    ADD details_from bigint;
CREATE INDEX ON memories (corrected_into) WHERE corrected_into IS NOT NULL;
CREATE INDEX ON memories (details_from) WHERE details_from IS NOT NULL;

CREATE FUNCTION still_stands(memory_id bigint) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
DECLARE
    memory record;
BEGIN
    LOOP
        SELECT status, merged_into INTO memory FROM memories WHERE id = memory_id;
        EXIT WHEN memory.merged_into IS NULL;
        memory_id := memory.merged_into;
    END LOOP;
    RETURN coalesce(memory.status IN ('new', 'active'), false);
END $$;

ALTER TABLE promotions
    ADD follows_id bigint REFERENCES promotions ON DELETE SET NULL,
    ADD seconded_by text[] NOT NULL DEFAULT '{}';
CREATE INDEX ON promotions (follows_id) WHERE follows_id IS NOT NULL;

ALTER TABLE maintenance_runs ADD preview_id bigint UNIQUE REFERENCES maintenance_runs ON DELETE SET NULL;
ALTER TABLE maintenance_changes ADD step integer, ADD planned jsonb,
    DROP CONSTRAINT maintenance_changes_state_check,
    ADD CHECK (state IN ('planned', 'applied', 'skipped', 'undone', 'left_alone'));

-- Restoring a memory and revoking a promotion used to leave their edges behind.
DELETE FROM edges USING memories target
WHERE type = 'SUPERSEDES' AND target.id = target_id AND target.status IN ('new', 'active');
DELETE FROM edges WHERE type = 'SAME_AS' AND NOT EXISTS (
    SELECT FROM promotion_items item WHERE (item.copy_id, item.memory_id) = (edges.memory_id, edges.target_id)
);

UPDATE memories SET corrected_into = latest.id,
    correction = jsonb_build_object('by', latest.author, 'status', 'active', 'status_reason', NULL)
FROM (
    SELECT DISTINCT ON (target_id) target_id, id, author FROM edges JOIN memories ON id = memory_id
    WHERE type = 'SUPERSEDES' ORDER BY target_id, status IN ('new', 'active') DESC, id DESC
) latest WHERE memories.id = latest.target_id AND merged_into IS NULL;

-- A duplicate that the collector retired is a restatement of the memory that stayed.
UPDATE memories SET merged_into = change.target_id FROM maintenance_changes change
WHERE change.memory_id = memories.id AND change.version = memories.version AND change.state = 'applied'
    AND change.stage = 'collector' AND change.target_id IS NOT NULL;

-- Who repeated a memory outside any session was not recorded, but the jobs of the last days still tell.
UPDATE memories SET restated_by = stated.principals FROM (
    SELECT result ->> 'uid' AS uid, array_agg(DISTINCT principal) AS principals FROM jobs
    WHERE kind = 'flush.remember' AND state = 'succeeded' AND session_id IS NULL GROUP BY 1
) stated WHERE memories.uid = stated.uid AND stated.principals <> ARRAY[memories.author];

-- The old keys took "branch Main" for "branch main". Until the job below has made new ones, only equal texts merge.
UPDATE memories SET statement_key = ('x' || left(content_hash, 16))::bit(64)::bigint;

-- The job also withdraws the copies whose source is out of date, and proposes its correction.
INSERT INTO jobs (id, kind, queue, bulk, awaited, corpus, payload, run_after)
SELECT md5(gen_random_uuid()::text), 'maintenance.review_memories', 'maintenance', false, true, corpus, '{}', now()
FROM shelves WHERE EXISTS (SELECT FROM memories WHERE shelf_id = shelves.id) GROUP BY corpus;
