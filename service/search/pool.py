"""The passages under consideration, as arrays. Postgres packs them into two byte strings, so no row is parsed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from service.catalog import Db
from service.index.vectors import HalfVector
from service.search.passages import TERM_ID
from service.search.query_vector import QueryVector

_FACTS = {
    "id": (">i8", "int8send(passage.id)"),
    "place": (">i8", "int8send(place)"),
    "session": (">i8", "int8send(coalesce(session_id, place))"),
    "said_at": (">i8", "timestamptz_send(said_at)"),  # microseconds since 2000
    "fingerprint": (">i8", "int8send(fingerprint)"),
    "speaker": (">i4", "int4send(speaker)"),
    "chars": (">i4", "int4send(chars)"),
    "term_bytes": (">i4", "int4send(length(terms))"),
    "voice": (">i2", "int2send(voice)"),
    "traits": (">i2", "int2send(traits)"),
    "similarities": ("(2,)>f8", "coalesce({similarities}, float8send('NaN') || float8send('NaN'))"),
}
_ROW = np.dtype([(name, dtype) for name, (dtype, _) in _FACTS.items()])

_SIMILARITIES = """(
    SELECT float8send(inner_product(embedding, %(centred)s::halfvec))
        || float8send(inner_product(embedding, %(plain)s::halfvec))
    FROM vectors WHERE (passage_id, generation_id) = (passage.id, %(generation_id)s::int)
)"""

_PACK = f"""
SELECT string_agg({" || ".join(sql for _, sql in _FACTS.values())}, '') AS facts, string_agg(terms, '') AS terms
FROM ({{passages}}) passage
"""


@dataclass(frozen=True)
class Pool:
    facts: NDArray[np.void]
    terms: NDArray[np.int32]  # every passage's terms, end to end

    def __len__(self) -> int:
        return len(self.facts)

    def __getitem__(self, name: str) -> NDArray[Any]:
        return self.facts[name]

    @property
    def lengths(self) -> NDArray[np.int32]:
        return np.asarray(self["term_bytes"] // TERM_ID.itemsize)

    @property
    def similarity(self) -> NDArray[np.float64]:
        """To the centred query; NaN without a vector."""
        return self["similarities"][:, 0]

    @property
    def cosine(self) -> NDArray[np.float64]:
        return self["similarities"][:, 1]


def load_pool(db: Db, passages: str, params: dict[str, Any], vector: QueryVector | None) -> Pool:
    """`passages` is a statement that selects rows of that table."""
    if vector:
        centred, plain = HalfVector.of(vector.centred), HalfVector.of(vector.plain)
        params = {**params, "centred": centred, "plain": plain, "generation_id": vector.generation.id}
    packed = db.one(_PACK.format(passages=passages, similarities=_SIMILARITIES if vector else "NULL"), **params)
    facts = np.frombuffer(packed["facts"] or b"", _ROW).astype(_ROW.newbyteorder("="))
    return Pool(facts, np.frombuffer(packed["terms"] or b"", TERM_ID))
