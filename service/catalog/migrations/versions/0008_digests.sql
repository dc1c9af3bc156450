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
