-- Each of an application's end users chooses ids for sessions and batches without regard to anybody else's.
ALTER TABLE sessions ADD COLUMN namespace text NOT NULL DEFAULT '',
    DROP CONSTRAINT sessions_corpus_uid_key, ADD UNIQUE (corpus, uid, namespace);
ALTER TABLE batches ADD COLUMN namespace text NOT NULL DEFAULT '',
    DROP CONSTRAINT batches_corpus_batch_id_key, ADD UNIQUE (corpus, batch_id, namespace);

-- A corpus may now have shelves by the ten thousand, of which a caller sees a few.
DROP INDEX shelves_corpus_holds_idx;
CREATE INDEX ON shelves (corpus, owner, holds);
