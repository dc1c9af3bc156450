-- A session has a current working memory in each project, and none is dated in the future.

DROP INDEX working_memories_session_id_idx1;
CREATE UNIQUE INDEX ON working_memories (session_id, scope_id) WHERE invalidated_at IS NULL;
UPDATE working_memories SET as_of = accepted_at WHERE as_of > now();

-- Restatements and conflicts are found before maintenance has come to them.
DROP INDEX memories_statement_key_shelf_id_created_at_idx, memories_shape_key_shelf_id_created_at_idx;
CREATE INDEX ON memories (statement_key, shelf_id, created_at) WHERE level = 0;
CREATE INDEX ON memories (shape_key, shelf_id, created_at) WHERE status IN ('new', 'active') AND level = 0;
