from service.catalog.schema import MIGRATIONS
from service.passages.analysis import term_ids
from tests.support.answers import previews

TEXT = "Rotate the signing key."

STORED_UNDER_0001 = f"""
CREATE TABLE backstory_version AS SELECT '0001'::varchar(32) AS version_num;
INSERT INTO shelves (digest, corpus, holds, projects, owner, passages, terms)
VALUES ('', '{{corpus}}', 'sessions', ARRAY['api'], '', 1, 3);
INSERT INTO sessions (corpus, uid, owner, shelf_id, indexed_shelf_id, started_at)
VALUES ('{{corpus}}', 's1', 'ana', 1, 1, now());
INSERT INTO sources (session_id, generation) VALUES (1, 'g1');
INSERT INTO events VALUES (1, 1, 0, 9, 'e1', 'api', '', '', 'user_text', NULL, now(), '');
INSERT INTO passages
VALUES (1, 1, 1, 1, now(), 1, 1, 0, 23, 0, 0, '\\x{{terms}}', 1, 0, 1, 0, NULL, 'c1', 's1', '{TEXT}');
INSERT INTO jobs (id, kind, queue, bulk, awaited, corpus, run_after)
VALUES ('j1', 'maintenance.build_vector_graph', 'maintenance', false, false, '{{corpus}}', now());
CREATE INDEX vectors_graph_1 ON vectors USING hnsw ((embedding::halfvec(384)) halfvec_ip_ops);
"""


def test_passages_stored_under_the_first_schema_are_found_by_word_and_phrase(deployment, corpus):
    terms = b"".join(term.to_bytes(4, "little", signed=True) for term in term_ids(TEXT)).hex()
    deployment.sql((MIGRATIONS / "versions" / "0001_initial.sql").read_text())
    deployment.sql(STORED_UNDER_0001.format(corpus=corpus, terms=terms))

    deployment.start("api")

    ana = deployment.api()
    assert previews(ana.search("signing")) == previews(ana.search('"rotate the signing"')) == [TEXT]
    assert deployment.sql("SELECT to_regclass('vectors_graph_1'), count(*) FROM jobs WHERE id = 'j1'") == [(None, 0)]
