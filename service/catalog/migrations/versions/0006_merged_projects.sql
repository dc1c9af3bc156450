-- A project that was merged into another leaves its id behind, as a further name for that one.

CREATE TABLE merged_projects (
    corpus text NOT NULL,
    principal text NOT NULL,
    old_id text NOT NULL,
    new_id text NOT NULL,
    PRIMARY KEY (corpus, old_id, principal)
);
