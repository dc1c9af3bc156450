"""The vectors of some shelves: where their middle lies, and how to read from them without parsing a row."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from service.catalog import Db
from service.catalog.parameters import array, unseen
from service.index.embedder import Vectors
from service.index.generations import Generation
from service.search.haystack.table import PassageTable

# The mean of a handful of vectors is mostly those vectors, and taking it away would leave nothing of them. So it is
# shrunk, as if there were also this many vectors of zeros.
MEAN_PRIOR_VECTORS = 50

_PACK = f"""
SELECT string_agg(int8send(passage_id) || {{expression}}, '')
FROM (SELECT * FROM vectors WHERE passage_id = ANY({unseen("ids", "int8[]")}) OFFSET 0) vectors
WHERE generation_id = {unseen("generation_id", "int")}
"""


@dataclass(frozen=True)
class VectorSpace:
    generation: Generation
    mean: Vectors  # what the passages have in common, which says nothing about any one of them

    @classmethod
    def of(cls, generation: Generation | None, vector_sum: Vectors | None, count: int) -> Self | None:
        if generation is None or vector_sum is None:
            return None
        return cls(generation, vector_sum / np.float32(count + MEAN_PRIOR_VECTORS))

    def read(
        self, db: Db, table: PassageTable, expression: str, layout: list[Any], **params: object
    ) -> tuple[NDArray[np.intp], NDArray[np.void]]:
        """Have Postgres work out `expression` from each passage's `embedding`, as bytes with this numpy `layout`.

        Returns the table's rows that have a vector, and the result for each.
        """
        ids = array(table["id"].tolist())
        packed = db.value(_PACK.format(expression=expression), ids=ids, generation_id=self.generation.id, **params)
        found = np.frombuffer(packed or b"", [("id", ">i8"), *layout])
        _, rows, positions = np.intersect1d(table["id"], found["id"], assume_unique=True, return_indices=True)
        return rows, found.take(positions)
