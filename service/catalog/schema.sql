-- The catalog's whole schema, as the migrations leave it. This file is for reading: no database is made from it.
--
-- To change the schema:
--   1. Add `migrations/versions/NNNN_name.sql` with the next number. Plain SQL, with no BEGIN or COMMIT.
--   2. Edit this file by hand to match, putting each thing where a reader would look for it.
--   3. Run `pytest tests/service/catalog/test_migrations.py`, which shows any difference between the two.
-- That test ignores comments, layout, the order of columns, and the names of indexes and constraints.

-- One row: this database's identity, and the secret that signs its cursors.
CREATE TABLE catalog (
    id uuid PRIMARY KEY DEFAULT gen_random_uuid(),
    secret uuid NOT NULL DEFAULT gen_random_uuid()
);

-- One row: the number of the latest migration that has run.
CREATE TABLE backstory_version (
    version_num varchar(32) PRIMARY KEY
);

-- A shelf holds things that exactly the same grants may see. Visibility, ranking statistics and an index
-- generation's reach are all decided per shelf.
CREATE TABLE shelves (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    digest bytea NOT NULL UNIQUE,  -- of the next four columns, which can outgrow an index entry
    corpus text NOT NULL,
    holds text NOT NULL CHECK (holds IN ('sessions', 'memories')),
    projects text[] NOT NULL,
    owner text NOT NULL,  -- the only principal who sees it; empty if it is for all who are granted its projects
    passages bigint NOT NULL DEFAULT 0,
    terms bigint NOT NULL DEFAULT 0,
    live_memories bigint NOT NULL DEFAULT 0,
    rules_version integer NOT NULL DEFAULT 0,  -- of the rules that made its memories' passages
    changed_at timestamptz NOT NULL DEFAULT now()  -- when a memory last came, went or changed
) WITH (fillfactor = 50);
CREATE INDEX ON shelves (corpus, owner, holds);

---------------------------------------------------------------------------------------------------- Sessions

CREATE TABLE sessions (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    corpus text NOT NULL,
    uid text NOT NULL,
    namespace text NOT NULL DEFAULT '',  -- its owner, if that is an application's end user
    owner text NOT NULL,
    private boolean NOT NULL DEFAULT false,
    rules_version integer NOT NULL DEFAULT 0,  -- of the rules that made what is derived from it
    shelf_id integer NOT NULL REFERENCES shelves,
    indexed_shelf_id integer NOT NULL REFERENCES shelves,  -- where its passages are; it follows shelf_id
    archived_shelf_id integer,  -- the shelf that its newest archive object names
    started_at timestamptz NOT NULL,  -- never changes, so lists can page by it
    harness text,
    title text,
    parent_uid text,
    task_ids text[] NOT NULL DEFAULT '{}',
    first_timestamp timestamptz,
    last_timestamp timestamptz,
    events bigint NOT NULL DEFAULT 0,
    unflushed_since timestamptz,  -- the latest ingestion, until working memory has been derived from it
    erased_at timestamptz,  -- an erased session's row stays, emptied, so that it can't be uploaded again
    UNIQUE (corpus, uid, namespace)
);
CREATE INDEX ON sessions (shelf_id) WHERE erased_at IS NULL;
CREATE INDEX ON sessions (corpus, started_at, uid) WHERE erased_at IS NULL;
CREATE INDEX ON sessions (unflushed_since) WHERE unflushed_since IS NOT NULL;
CREATE INDEX ON sessions (corpus, parent_uid) WHERE parent_uid IS NOT NULL;
CREATE INDEX ON sessions (rules_version, corpus, started_at) WHERE erased_at IS NULL;

-- Whether import and the hooks share a principal's new sessions of a project, where somebody has chosen.
CREATE TABLE sharing_choices (
    corpus text NOT NULL,
    principal text NOT NULL,  -- empty for everybody who has made no choice of their own
    project text NOT NULL,
    visibility text NOT NULL CHECK (visibility IN ('project', 'private')),
    PRIMARY KEY (corpus, principal, project)
);

-- A project that was merged into another leaves its id behind, as a further name for that one.
CREATE TABLE merged_projects (
    corpus text NOT NULL,
    principal text NOT NULL,  -- for whom it holds; empty for everybody
    old_id text NOT NULL,
    new_id text NOT NULL,
    PRIMARY KEY (corpus, old_id, principal)
);

-- One edition of a session's transcript. A transcript that is rewritten starts another.
CREATE TABLE sources (
    id integer GENERATED ALWAYS AS IDENTITY (MAXVALUE 1073741823) PRIMARY KEY,  -- it must fit in passages.place
    session_id bigint NOT NULL REFERENCES sessions,
    edition text NOT NULL,  -- callers know it as `source_generation`
    events bigint NOT NULL DEFAULT 0,
    quarantined bigint NOT NULL DEFAULT 0,
    redactions bigint NOT NULL DEFAULT 0,
    durable_through bigint NOT NULL DEFAULT 0,
    UNIQUE (session_id, edition)
);

-- Events and passages arrive by the thousand, and a foreign key is checked row by row, so they have none to sources.
CREATE TABLE events (
    source_id integer NOT NULL,
    sequence bigint NOT NULL,
    byte_start bigint NOT NULL,
    byte_end bigint NOT NULL,
    event_id text NOT NULL,
    project_id text,
    sent_hash text NOT NULL,  -- of the event as sent, before redaction: its identity
    normalized_hash text NOT NULL,  -- of the record as stored: its integrity
    kind text,
    quarantine_reason text,
    said_at timestamptz,
    record text NOT NULL,  -- JSON, as text, because jsonb reorders keys and rewrites numbers
    PRIMARY KEY (source_id, sequence)
);

-- One upload. It is kept so that a retry is recognised, and so that cutting and archiving know what is left.
CREATE TABLE batches (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    corpus text NOT NULL,
    batch_id text NOT NULL,
    namespace text NOT NULL DEFAULT '',  -- its session's
    source_id integer NOT NULL REFERENCES sources ON DELETE CASCADE,
    digest text NOT NULL,
    sequences bigint[] NOT NULL,  -- the events that this batch was the first to bring
    received_at timestamptz NOT NULL DEFAULT now(),
    chunked boolean NOT NULL DEFAULT false,
    archived boolean NOT NULL DEFAULT false,
    UNIQUE (corpus, batch_id, namespace)
);
CREATE INDEX ON batches (source_id);
CREATE INDEX ON batches (source_id) WHERE NOT chunked;
CREATE INDEX ON batches (source_id, received_at) WHERE NOT archived;

-- Where a session's work stands. A newer one invalidates the one before.
CREATE TABLE working_memories (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    session_id bigint NOT NULL REFERENCES sessions,
    owner text NOT NULL,
    scope_id integer NOT NULL REFERENCES shelves,  -- the project's memories
    state text NOT NULL,
    derived boolean NOT NULL,
    as_of timestamptz NOT NULL,
    accepted_at timestamptz NOT NULL,
    invalidated_at timestamptz
);
CREATE INDEX ON working_memories (session_id);
CREATE UNIQUE INDEX ON working_memories (session_id, scope_id) WHERE invalidated_at IS NULL;
CREATE INDEX ON working_memories (scope_id, owner, as_of) WHERE invalidated_at IS NULL;

---------------------------------------------------------------------------------------------------- Digests

-- What a session did, as far as its latest edition has been followed. All five tables are derived from the events,
-- and name the shelf that the session was on then: a reader checks the session's own shelf too.
CREATE TABLE digests (
    session_id bigint PRIMARY KEY REFERENCES sessions,
    source_id integer NOT NULL,
    shelf_id integer NOT NULL,
    through bigint NOT NULL,  -- the highest sequence followed
    events bigint NOT NULL,  -- how many were followed, which shows whether a gap has been filled since
    state text NOT NULL,  -- JSON: all that is needed to go on from there
    automated boolean NOT NULL,
    substantial boolean NOT NULL,
    goal text NOT NULL,
    open_request text NOT NULL DEFAULT '',  -- the last request, if nothing has been said to it
    outcome text NOT NULL,
    branches text[] NOT NULL,
    files text[] NOT NULL,
    commits jsonb NOT NULL,
    pull_requests text[] NOT NULL,
    open_tasks text[] NOT NULL,
    marks bigint[] NOT NULL,  -- shared with its forks and resumed copies
    active_at timestamptz NOT NULL
);
CREATE INDEX ON digests (shelf_id, active_at);

CREATE TABLE edits (
    session_id bigint NOT NULL,
    shelf_id integer NOT NULL,
    sequence bigint NOT NULL,
    at timestamptz NOT NULL,
    name text NOT NULL,  -- the path's last part
    path text NOT NULL,
    in_repository boolean NOT NULL,  -- and then the path is relative to it
    lines integer[] NOT NULL  -- keys of the lines that it added
);
CREATE INDEX ON edits (shelf_id, name);
CREATE INDEX ON edits (session_id);

CREATE TABLE commits (
    session_id bigint NOT NULL,
    shelf_id integer NOT NULL,
    sequence bigint NOT NULL,
    at timestamptz NOT NULL,
    ended_at timestamptz NOT NULL,
    sha text,
    subject text NOT NULL,
    is_certain boolean NOT NULL  -- if not, it counts only for a commit that was authored at that very time
);
CREATE INDEX ON commits (shelf_id, subject);
CREATE INDEX ON commits (shelf_id, left(sha, 7));
CREATE INDEX ON commits (session_id);

-- What was done between an error and the run that no longer gave it. Each error also has a row without a text.
CREATE TABLE fixes (
    session_id bigint NOT NULL,
    shelf_id integer NOT NULL,
    matter bigint NOT NULL,
    error_sequence bigint NOT NULL,
    last_sequence bigint NOT NULL,
    text text NOT NULL,
    is_general boolean NOT NULL  -- it would mend the same error elsewhere, as a change to the code would not
);
CREATE INDEX ON fixes (session_id, error_sequence);
CREATE INDEX ON fixes (shelf_id, matter) WHERE text <> '';

-- One session's word on one matter, such as a command or an error. Lessons are weighed from these.
CREATE TABLE sightings (
    session_id bigint NOT NULL,
    shelf_id integer NOT NULL,
    kind text NOT NULL,
    matter bigint NOT NULL,
    first_sequence bigint NOT NULL,
    last_sequence bigint NOT NULL,
    at timestamptz NOT NULL,
    mark bigint,  -- the same in a copy of the session
    details jsonb NOT NULL,
    PRIMARY KEY (session_id, kind, matter)
);
CREATE INDEX ON sightings (shelf_id, matter, at);
CREATE INDEX ON sightings (shelf_id, at) WHERE kind = 'rule';

---------------------------------------------------------------------------------------------------- The archive

CREATE INDEX ON sessions (id) WHERE erased_at IS NULL AND archived_shelf_id IS DISTINCT FROM shelf_id;

-- With the events, a row is enough to write its object again.
CREATE TABLE archive_objects (
    session_id bigint NOT NULL REFERENCES sessions,
    name text NOT NULL,
    header text NOT NULL,
    batches bigint[] NOT NULL,
    PRIMARY KEY (session_id, name)
);

---------------------------------------------------------------------------------------------------- Memories

CREATE TABLE memories (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    uid text NOT NULL UNIQUE,
    shelf_id integer NOT NULL REFERENCES shelves,
    author text NOT NULL,
    content text NOT NULL,  -- never changes: a correction is a new memory
    content_hash text NOT NULL,
    statement_key bigint NOT NULL,  -- these three are explained in service/memories/sameness.py
    shape_key bigint NOT NULL,
    stance_key bigint NOT NULL,
    source text,
    importance smallint NOT NULL,
    confidence float8 NOT NULL,
    decay float8 NOT NULL,
    effective_confidence float8 NOT NULL,  -- as of the last revision or maintenance run
    entities text[] NOT NULL,
    pinned boolean NOT NULL,
    status text NOT NULL CHECK (status IN ('new', 'active', 'superseded', 'stale', 'suggested')),
    status_reason text,
    kind text NOT NULL DEFAULT 'fact' CHECK (kind IN ('fact', 'rule', 'pitfall', 'command', 'decision')),
    matter bigint,  -- set if it was learned: the matter of the sightings behind it
    lesson jsonb,  -- and what learning last made of them
    level smallint NOT NULL,
    stands_alone boolean NOT NULL,  -- stated outside any session, so no session's erasure takes it
    spared boolean NOT NULL DEFAULT false,  -- an undo restored it, so beat's runs leave it alone
    restated_by text[] NOT NULL DEFAULT '{}',  -- who has stated it again outside any session
    details_from bigint,  -- for a correction, the session whose source and entities it has inherited
    merged_into bigint REFERENCES memories ON DELETE SET NULL,  -- the memory that now makes its statement
    corrected_into bigint REFERENCES memories ON DELETE SET NULL,  -- its correction; never set beside merged_into
    correction jsonb,  -- who corrected it, and the status that it goes back to if that is undone
    created_at timestamptz NOT NULL,
    revised_at timestamptz NOT NULL,  -- decay counts from here
    changed_at timestamptz NOT NULL DEFAULT clock_timestamp(),
    version integer NOT NULL DEFAULT 1
) WITH (fillfactor = 80);
CREATE INDEX ON memories (shelf_id, id);
CREATE INDEX ON memories (content_hash);
CREATE INDEX ON memories (shelf_id, id) WHERE status = 'new';
CREATE INDEX ON memories (shelf_id, pinned, (importance * effective_confidence), id) WHERE status IN ('new', 'active');
CREATE INDEX ON memories (merged_into) WHERE merged_into IS NOT NULL;
CREATE INDEX ON memories (corrected_into) WHERE corrected_into IS NOT NULL;
CREATE INDEX ON memories (details_from) WHERE details_from IS NOT NULL;
CREATE INDEX ON memories (matter) WHERE matter IS NOT NULL;
CREATE INDEX ON memories (shelf_id) WHERE matter IS NOT NULL;

-- Whether a memory's statement is live: in the memory itself, or in the one that it was merged into.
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

-- Postgres raises on underflow, so the exponent is capped, and a factor that is next to nothing multiplies nothing.
CREATE FUNCTION decayed(confidence float8, decay float8, revised_at timestamptz, k float8 DEFAULT 2) RETURNS float8
LANGUAGE sql STABLE PARALLEL SAFE
RETURN CASE WHEN least(confidence, decay, k) < 1e-100 THEN confidence
       ELSE confidence * exp(-least(decay * k * greatest(date_part('epoch', now() - revised_at), 0) / 86400, 100)) END;

CREATE FUNCTION count_live_memories() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE shelves SET live_memories = live_memories + TG_ARGV[0]::int * changed.live, changed_at = clock_timestamp()
    FROM (SELECT shelf_id, count(*) FILTER (WHERE status IN ('new', 'active')) AS live FROM touched GROUP BY 1) changed
    WHERE shelves.id = changed.shelf_id;
    RETURN NULL;
END $$;
CREATE TRIGGER added AFTER INSERT ON memories REFERENCING NEW TABLE AS touched EXECUTE FUNCTION count_live_memories(1);
CREATE TRIGGER became AFTER UPDATE ON memories REFERENCING NEW TABLE AS touched EXECUTE FUNCTION count_live_memories(1);
CREATE TRIGGER ceased AFTER UPDATE ON memories REFERENCING OLD TABLE AS touched EXECUTE FUNCTION count_live_memories('-1');
CREATE TRIGGER removed AFTER DELETE ON memories REFERENCING OLD TABLE AS touched EXECUTE FUNCTION count_live_memories('-1');

-- The sessions that stated a memory.
CREATE TABLE supports (
    memory_id bigint NOT NULL REFERENCES memories ON DELETE CASCADE,
    session_id bigint NOT NULL REFERENCES sessions,
    stated_by text NOT NULL,  -- the session's owner, unless an admin spoke for it
    founding boolean NOT NULL DEFAULT false,  -- the memory's author, source and entities are this session's
    edition text,  -- these three cite the records that a lesson was learned from
    first_sequence bigint,
    last_sequence bigint,
    PRIMARY KEY (memory_id, session_id)
);
CREATE INDEX ON supports (session_id);

-- Lessons that a person deleted, corrected or turned down, so that they are not learned again. It holds no text.
CREATE TABLE unlearned (
    shelf_id integer NOT NULL REFERENCES shelves,
    matter bigint NOT NULL,
    PRIMARY KEY (shelf_id, matter)
);

-- What each session has flushed. It outlives the memory, so that a retried flush brings nothing back.
CREATE TABLE statements (
    session_id bigint NOT NULL REFERENCES sessions,
    shelf_id integer NOT NULL REFERENCES shelves,
    content_hash text NOT NULL,
    memory_uid text NOT NULL,
    PRIMARY KEY (session_id, shelf_id, content_hash)
);

-- How one memory relates to another.
CREATE TABLE edges (
    memory_id bigint NOT NULL REFERENCES memories ON DELETE CASCADE,
    type text NOT NULL CHECK (type IN ('SAME_AS', 'SUPERSEDES', 'ABSTRACTS', 'CONFLICTS_WITH')),
    target_id bigint NOT NULL REFERENCES memories ON DELETE CASCADE,
    PRIMARY KEY (memory_id, type, target_id)
);
CREATE INDEX ON edges (target_id);

-- The folders where a scope's memories are written as files.
CREATE TABLE mirrors (
    shelf_id integer NOT NULL REFERENCES shelves,
    export_dir text NOT NULL,
    folders text[] NOT NULL DEFAULT '{}',  -- everywhere that it has been written, for erasure to find
    written_at timestamptz,
    error text,
    failed_at timestamptz,
    PRIMARY KEY (shelf_id, export_dir)
);

---------------------------------------------------------------------------------------------------- Promotions

-- A proposal to copy memories to a wider scope, and what became of it.
CREATE TABLE promotions (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    uid text NOT NULL UNIQUE,
    corpus text NOT NULL,
    proposer text NOT NULL,
    from_shelf_id integer NOT NULL REFERENCES shelves,
    to_shelf_id integer NOT NULL REFERENCES shelves,
    extension_id text,
    proposed_at timestamptz NOT NULL,
    state text NOT NULL DEFAULT 'proposed' CHECK (state IN ('proposed', 'applied', 'declined', 'revoked')),
    decided_by text,
    decided_at timestamptz,
    reason text,  -- for its present state
    approval_reason text,  -- once it is revoked, what `reason` was until then
    revoked_by text,
    revoked_at timestamptz,
    follows_id bigint REFERENCES promotions ON DELETE SET NULL,  -- it proposes a correction of what that one copied
    seconded_by text[] NOT NULL DEFAULT '{}'  -- who has proposed the same since
);
CREATE INDEX ON promotions (corpus, id);
CREATE INDEX ON promotions (follows_id) WHERE follows_id IS NOT NULL;

CREATE TABLE promotion_items (
    promotion_id bigint NOT NULL REFERENCES promotions ON DELETE CASCADE,
    position integer NOT NULL,
    memory_id bigint NOT NULL REFERENCES memories ON DELETE CASCADE,
    copy_id bigint REFERENCES memories ON DELETE SET NULL,  -- set while the promotion is applied
    PRIMARY KEY (promotion_id, position)
);
CREATE INDEX ON promotion_items (memory_id);
CREATE INDEX ON promotion_items (copy_id) WHERE copy_id IS NOT NULL;

---------------------------------------------------------------------------------------------------- Maintenance

CREATE INDEX ON memories (statement_key, shelf_id, created_at) WHERE level = 0;
CREATE INDEX ON memories (shape_key, shelf_id, created_at) WHERE status IN ('new', 'active') AND level = 0;
CREATE INDEX ON memories (shelf_id) WHERE level > 0;

CREATE TABLE maintenance_runs (
    id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    uid text NOT NULL UNIQUE,
    shelf_id integer NOT NULL REFERENCES shelves,
    started_by text,  -- null for beat
    preview_id bigint UNIQUE REFERENCES maintenance_runs ON DELETE SET NULL,  -- the preview that it applies
    options jsonb NOT NULL,
    state text NOT NULL DEFAULT 'running'
        CHECK (state IN ('running', 'previewed', 'stopped', 'applied', 'incomplete', 'undone')),
    detail text,
    counts jsonb NOT NULL DEFAULT '[]',
    skipped integer NOT NULL DEFAULT 0,
    started_at timestamptz NOT NULL DEFAULT now(),
    finished_at timestamptz,
    undo jsonb,
    undone_by text,
    undone_at timestamptz
);
CREATE INDEX ON maintenance_runs (shelf_id, started_at);
CREATE INDEX ON maintenance_runs (started_at);

-- Each thing that a run did or would do, with enough to undo it.
CREATE TABLE maintenance_changes (
    run_id bigint NOT NULL REFERENCES maintenance_runs ON DELETE CASCADE,
    id bigint GENERATED ALWAYS AS IDENTITY,
    state text NOT NULL CHECK (state IN ('planned', 'applied', 'skipped', 'undone', 'left_alone')),
    stage text NOT NULL,
    action text NOT NULL,
    reason text NOT NULL,
    memory_id bigint REFERENCES memories ON DELETE CASCADE,  -- null if it deleted the memory, or has yet to make it
    memory_uid text,
    target_id bigint REFERENCES memories ON DELETE CASCADE,
    before jsonb,  -- the columns that it changed, as they were
    version integer,  -- the memory's, as the change left it
    gained_sessions bigint[],  -- the support that the memory took from its restatements
    draft text,  -- a preview's abstraction; the row is deleted with any of its sources
    source_ids bigint[],
    step integer,  -- in a preview and the run that applies it: changes of one step are made together or not at all
    planned jsonb,  -- in a preview, all else that is needed to make the change later
    PRIMARY KEY (run_id, id)
);
CREATE INDEX ON maintenance_changes (memory_id);
CREATE INDEX ON maintenance_changes (target_id) WHERE target_id IS NOT NULL;
CREATE INDEX ON maintenance_changes USING gin (source_ids) WITH (fastupdate = off) WHERE source_ids IS NOT NULL;

-- What each entity's abstractions were last made from.
CREATE TABLE abstracted_groups (
    shelf_id integer NOT NULL REFERENCES shelves,
    entity text NOT NULL,
    digest text NOT NULL,
    member_id bigint NOT NULL REFERENCES memories ON DELETE CASCADE,  -- so that the name can't outlive its memories
    run_id bigint NOT NULL,
    spared boolean NOT NULL DEFAULT false,  -- that run was undone, and beat mustn't repeat it
    PRIMARY KEY (shelf_id, entity)
);
CREATE INDEX ON abstracted_groups (member_id);

---------------------------------------------------------------------------------------------------- Passages

-- A piece of an event, or a whole memory.
CREATE TABLE passages (
    id bigint PRIMARY KEY,
    place bigint NOT NULL,  -- neighbours in a conversation differ by one
    session_id bigint,
    sequence bigint,
    said_at timestamptz NOT NULL,
    fingerprint bigint NOT NULL,
    shelf_id integer NOT NULL,
    speaker integer NOT NULL,
    chars integer NOT NULL,
    voice smallint NOT NULL,
    genre smallint NOT NULL DEFAULT 0,
    needs_vector boolean NOT NULL DEFAULT true,
    traits smallint NOT NULL,
    terms bytea STORAGE MAIN NOT NULL,  -- term ids in order, four bytes each, for scoring
    source_id integer,
    piece integer,
    turn bigint,
    omitted_chars integer NOT NULL,
    memory_id bigint REFERENCES memories,
    chunk_id text NOT NULL,
    text text STORAGE MAIN NOT NULL,
    words bytea STORAGE MAIN NOT NULL  -- one byte of every word's id, in order and stop words included, for finding phrases
) WITH (toast_tuple_target = 1024);  -- a long row is compressed, and stays in the table
CREATE SEQUENCE passage_ids OWNED BY passages.id;
CREATE INDEX ON passages (place);
CREATE INDEX ON passages (shelf_id, said_at);
CREATE UNIQUE INDEX ON passages (source_id, sequence, piece) WHERE source_id IS NOT NULL;
CREATE UNIQUE INDEX ON passages (memory_id) WHERE memory_id IS NOT NULL;

---------------------------------------------------------------------------------------------------- The vector index

-- One embedding model's vectors for a corpus. Search uses the active one.
CREATE TABLE generations (
    id integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    corpus text NOT NULL,
    name text NOT NULL,
    model text NOT NULL,
    dimension integer,  -- a local model's is known once it has run
    projects text[] NOT NULL,
    url text,  -- null for a local model
    response_model text,
    token_variable text,
    token_digest text,
    active boolean NOT NULL DEFAULT false,
    paused boolean NOT NULL DEFAULT false,
    error text,  -- why the latest batch failed, until one succeeds
    created_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (corpus, name)
);
CREATE UNIQUE INDEX ON generations (corpus) WHERE active;

-- Each passage that needs a vector, and is within a generation's reach, has either that or a row here.
CREATE TABLE embedding_queue (
    passage_id bigint NOT NULL,
    generation_id integer NOT NULL,
    shelf_id integer NOT NULL,
    enqueued_at timestamptz NOT NULL DEFAULT now(),
    suspect boolean NOT NULL DEFAULT false,  -- it was in a batch that failed
    strikes smallint NOT NULL DEFAULT 0,  -- times that it failed alone while the provider was well
    struck_at timestamptz,
    waived boolean NOT NULL DEFAULT false,
    error text,
    PRIMARY KEY (passage_id, generation_id)
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000);
CREATE INDEX ON embedding_queue (generation_id, strikes, suspect, passage_id DESC);

CREATE TABLE vectors (
    passage_id bigint NOT NULL,
    generation_id integer NOT NULL,
    shelf_id integer NOT NULL,
    content_hash uuid NOT NULL,
    embedding halfvec STORAGE MAIN NOT NULL,
    PRIMARY KEY (passage_id, generation_id)
) WITH (toast_tuple_target = 8160);
CREATE INDEX ON vectors (generation_id, shelf_id);
CREATE INDEX ON vectors (content_hash);

-- Coverage is read from the counts, and search centres its query on the mean.
CREATE TABLE vector_totals (
    generation_id integer NOT NULL,
    shelf_id integer NOT NULL,
    vectors bigint NOT NULL,
    total vector STORAGE MAIN NOT NULL,
    PRIMARY KEY (generation_id, shelf_id)
) WITH (fillfactor = 30);

CREATE FUNCTION add_to_vector_totals() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO vector_totals AS totals
    SELECT generation_id, shelf_id, count(*), sum(embedding::vector) FROM touched GROUP BY 1, 2 ORDER BY 1, 2
    ON CONFLICT (generation_id, shelf_id)
    DO UPDATE SET vectors = totals.vectors + excluded.vectors, total = totals.total + excluded.total;
    RETURN NULL;
END $$;
CREATE FUNCTION take_from_vector_totals() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE vector_totals totals SET vectors = totals.vectors - gone.vectors, total = totals.total - gone.total
    FROM (SELECT generation_id, shelf_id, count(*) AS vectors, sum(embedding::vector) AS total
          FROM touched GROUP BY 1, 2) gone
    WHERE (totals.generation_id, totals.shelf_id) = (gone.generation_id, gone.shelf_id);
    DELETE FROM vector_totals
    WHERE vectors = 0 AND (generation_id, shelf_id) IN (SELECT generation_id, shelf_id FROM touched);
    RETURN NULL;
END $$;
CREATE TRIGGER added AFTER INSERT ON vectors REFERENCING NEW TABLE AS touched EXECUTE FUNCTION add_to_vector_totals();
CREATE TRIGGER became AFTER UPDATE ON vectors REFERENCING NEW TABLE AS touched EXECUTE FUNCTION add_to_vector_totals();
CREATE TRIGGER ceased AFTER UPDATE ON vectors REFERENCING OLD TABLE AS touched EXECUTE FUNCTION take_from_vector_totals();
CREATE TRIGGER removed AFTER DELETE ON vectors REFERENCING OLD TABLE AS touched EXECUTE FUNCTION take_from_vector_totals();

---------------------------------------------------------------------------------------------------- Search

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

---------------------------------------------------------------------------------------------------- Jobs

-- The ledger: every piece of background work, from its acceptance until some time after it ends.
CREATE TABLE jobs (
    id text PRIMARY KEY,
    kind text NOT NULL,
    queue text NOT NULL,
    bulk boolean NOT NULL,
    awaited boolean NOT NULL,  -- search or recall waits for it
    corpus text NOT NULL,
    principal text,  -- null for the service's own work
    granted jsonb,
    idempotency_key text,
    coalescing_key text,  -- while a job waits with this key, asking again adds none
    session_id bigint,  -- whose content the payload holds, for erasure to find
    operation_id text,
    payload jsonb,  -- dropped when the job ends, unless it is parked
    state text NOT NULL DEFAULT 'queued' CHECK (state IN ('queued', 'running', 'succeeded', 'failed')),
    parked boolean NOT NULL DEFAULT false,
    result jsonb,
    error jsonb,
    attempts integer NOT NULL DEFAULT 0,
    lease text,
    lease_until timestamptz,
    run_after timestamptz NOT NULL,
    rung_at timestamptz,
    created_at timestamptz NOT NULL DEFAULT now(),
    finished_at timestamptz
) WITH (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 2000);
CREATE UNIQUE INDEX ON jobs (corpus, principal, idempotency_key) WHERE idempotency_key IS NOT NULL;
CREATE UNIQUE INDEX ON jobs (coalescing_key) WHERE coalescing_key IS NOT NULL;
CREATE INDEX ON jobs (queue, bulk, run_after) WHERE state IN ('queued', 'running');
CREATE INDEX ON jobs (corpus) WHERE parked;
CREATE INDEX ON jobs (corpus, created_at, id);
CREATE INDEX ON jobs (session_id) WHERE session_id IS NOT NULL AND payload IS NOT NULL;
CREATE INDEX ON jobs (finished_at) WHERE finished_at IS NOT NULL;

CREATE TABLE heartbeats (
    name text PRIMARY KEY,  -- a queue, "beat", "broker", "broker outage", or "failed" and a chore's name
    seen_at timestamptz NOT NULL
);

-- The console's links that have not been opened yet. Without a link's code, its row gives nothing away.
CREATE TABLE sign_in_links (
    digest text PRIMARY KEY,  -- of the code
    sealed_token bytea NOT NULL,
    expires_at timestamptz NOT NULL
);
