import re
from pathlib import Path

import pytest

import service

SERVICE = Path(service.__file__).parent
WRITERS = {
    "passages": "passages/store.py",
    "vectors": "index/vectors.py",
    "embedding_queue": "index/backlog.py",
    "generations": "index/generations.py",
}


@pytest.mark.parametrize("table", WRITERS)
def test_each_of_the_indexs_tables_has_one_writer(table):
    writes = re.compile(rf'(?:(?:INSERT INTO|UPDATE|DELETE FROM)\s+|\.copy\(\s*"){table}\b')
    modules = (path for path in SERVICE.rglob("*.py") if "migrations" not in path.parts)
    assert [str(path.relative_to(SERVICE)) for path in modules if writes.search(path.read_text())] == [WRITERS[table]]
