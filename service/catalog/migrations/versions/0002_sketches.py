"""Search works from sketches in the API's memory, in place of the full-text index and the vector graphs."""

from pathlib import Path

from alembic import op

from service.passages.analysis import analyse
from service.passages.store import pack_words

revision = "0002"
down_revision = "0001"

# Every word's id in order, stop words included, four bytes each, for finding phrases.
_ADD_WORDS = "ALTER TABLE passages DROP keywords, ADD words bytea"
_PAGE = "SELECT id, text FROM passages WHERE id > %s ORDER BY id LIMIT 2000"
_FILL = """
UPDATE passages SET words = filled.words FROM unnest(%b::int8[], %b::bytea[]) filled (id, words)
WHERE passages.id = filled.id
"""


def upgrade() -> None:
    run = op.get_bind().exec_driver_sql
    run(_ADD_WORDS)
    after = 0
    while page := run(_PAGE, (after,)).all():
        run(_FILL, ([row.id for row in page], [pack_words(analyse(row.text)) for row in page]))
        after = page[-1].id
    run(Path(__file__).with_suffix(".sql").read_text(encoding="utf-8"))
