"""The distinct words of a segment, spelt out. Terms are only hashes, which can't tell that two words look alike."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

from service.catalog import Db
from service.catalog.parameters import array, unseen
from service.passages.analysis import spellings
from service.passages.packing import tokens_of
from service.search.haystack.table import PassageTable

BOUNDARY = "\n"  # in a fragment, it stands for the start or the end of a word

_TEXTS = f"SELECT convert_to(text, 'UTF8') FROM passages WHERE id = ANY({unseen('ids', 'int8[]')})"


@dataclass(frozen=True)
class Vocabulary:
    # In alphabetical order, with `BOUNDARY` around each. One byte string takes a tenth of the memory of a list, and a
    # fragment is looked for in all of it at once.
    words: bytes

    @classmethod
    def load(cls, db: Db, table: PassageTable) -> Self:
        # Splitting bytes is quick, and dropping the repeats leaves the slower analysis little to look at.
        distinct: set[bytes] = set()
        for text in db.column(_TEXTS, ids=array(table["id"].tolist())):
            distinct.update(tokens_of(text))
        return cls(BOUNDARY.join(["", *sorted(spellings(b" ".join(distinct).decode())), ""]).encode())

    def containing(self, fragment: str) -> Iterator[str]:
        wanted, boundary, end = fragment.encode(), BOUNDARY.encode(), 0
        while (found := self.words.find(wanted, end)) >= 0:
            start, end = self.words.rfind(boundary, 0, found + 1) + 1, self.words.find(boundary, found + 1)
            yield self.words[start:end].decode()
