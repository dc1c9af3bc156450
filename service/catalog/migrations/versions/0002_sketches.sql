-- The passages that each transaction added, changed or removed, or whose vectors it did. Search's sketches catch up
-- from here, and beat clears it after a week.
CREATE TABLE shelf_changes (
    shelf_id integer NOT NULL,
    generation_id integer,  -- null if it was the passages themselves
    passage_ids bigint[] NOT NULL,
    xid xid8 NOT NULL DEFAULT pg_current_xact_id(),
    logged_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON shelf_changes (shelf_id, xid);
CREATE INDEX ON shelf_changes (logged_at);

CREATE FUNCTION log_passages() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO shelf_changes (shelf_id, passage_ids) SELECT shelf_id, array_agg(id) FROM touched GROUP BY 1;
    RETURN NULL;
END $$;
CREATE TRIGGER log_added AFTER INSERT ON passages REFERENCING NEW TABLE AS touched EXECUTE FUNCTION log_passages();
CREATE TRIGGER log_became AFTER UPDATE ON passages REFERENCING NEW TABLE AS touched EXECUTE FUNCTION log_passages();
CREATE TRIGGER log_ceased AFTER UPDATE ON passages REFERENCING OLD TABLE AS touched EXECUTE FUNCTION log_passages();
CREATE TRIGGER log_removed AFTER DELETE ON passages REFERENCING OLD TABLE AS touched EXECUTE FUNCTION log_passages();

-- A vector moves or goes only with its passage or its generation.
CREATE FUNCTION log_vectors() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO shelf_changes (shelf_id, generation_id, passage_ids)
    SELECT shelf_id, generation_id, array_agg(passage_id) FROM touched GROUP BY 1, 2;
    RETURN NULL;
END $$;
CREATE TRIGGER log_added AFTER INSERT ON vectors REFERENCING NEW TABLE AS touched EXECUTE FUNCTION log_vectors();

ALTER TABLE passages ALTER words SET NOT NULL;

DROP TABLE term_counts;
DELETE FROM jobs WHERE kind = 'maintenance.build_vector_graph';
ALTER TABLE generations DROP has_graph;
DO $$
DECLARE graph name;
BEGIN
    FOR graph IN SELECT relname FROM pg_class WHERE starts_with(relname, 'vectors_graph_') AND pg_table_is_visible(oid)
    LOOP
        EXECUTE 'DROP INDEX ' || quote_ident(graph);
    END LOOP;
END $$;
