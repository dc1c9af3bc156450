-- Until the rebuild reaches them, the passages that are there count as plain messages, and keep their vectors.
-- Of each word's four bytes, `words` keeps the first.
CREATE FUNCTION first_of_every_four(words bytea) RETURNS bytea LANGUAGE sql IMMUTABLE
RETURN (SELECT coalesce(string_agg(substr(words, at, 1), '' ORDER BY at), '') FROM generate_series(1, length(words), 4) at);

ALTER TABLE passages
    ADD genre smallint NOT NULL DEFAULT 0,
    ADD needs_vector boolean NOT NULL DEFAULT true,
    ALTER words TYPE bytea USING first_of_every_four(words);

DROP FUNCTION first_of_every_four;

CREATE INDEX ON batches (source_id) WHERE NOT chunked;
