-- Memories can be learned from sessions, and cite the records that they were learned from.

ALTER TABLE memories
    ADD kind text NOT NULL DEFAULT 'fact' CHECK (kind IN ('fact', 'rule', 'pitfall', 'command', 'decision')),
    ADD matter bigint,
    ADD lesson jsonb,
    DROP CONSTRAINT memories_status_check,
    ADD CHECK (status IN ('new', 'active', 'superseded', 'stale', 'suggested'));
CREATE INDEX ON memories (matter) WHERE matter IS NOT NULL;
CREATE INDEX ON memories (shelf_id) WHERE matter IS NOT NULL;

ALTER TABLE supports ADD edition text, ADD first_sequence bigint, ADD last_sequence bigint;

-- Lessons that a person deleted, corrected or turned down, so that they are not learned again. It holds no text.
CREATE TABLE unlearned (
    shelf_id integer NOT NULL REFERENCES shelves,
    matter bigint NOT NULL,
    PRIMARY KEY (shelf_id, matter)
);

ALTER TABLE digests ADD open_request text NOT NULL DEFAULT '';
