-- Sessions can be private, and what is derived carries the version of the rules that made it.

ALTER TABLE sessions ADD private boolean NOT NULL DEFAULT false, ADD rules_version integer NOT NULL DEFAULT 0;
ALTER TABLE shelves ADD rules_version integer NOT NULL DEFAULT 0;
ALTER TABLE sources RENAME generation TO edition;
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

-- A project that two people already write to goes on being shared.
INSERT INTO sharing_choices
SELECT shelf.corpus, '', project, 'project'
FROM sessions session JOIN shelves shelf ON shelf.id = session.shelf_id, unnest(shelf.projects) project
WHERE session.erased_at IS NULL GROUP BY shelf.corpus, project HAVING count(DISTINCT session.owner) > 1;

-- No shelf has the id 0, so each archived session is sealed once more, which gives it a manifest.
UPDATE sessions SET archived_shelf_id = 0 WHERE archived_shelf_id IS NOT NULL;
