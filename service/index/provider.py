"""A remote provider that speaks OpenAI's embeddings format."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import orjson

from service.foundation.outbound import MAX_ANSWER_BYTES, AnswerTooLarge, NoAnswer, post_json
from service.index.embedder import AnswerInvalid, ModelMismatch, ProviderUnavailable, Vectors, unit_length

# To keep an answer within its size limit, allow for the widest way to write a number: all its digits, indented.
BYTES_PER_NUMBER = 40
BYTES_AROUND_VECTOR = 200
# The statuses that may mean that a text was refused. llama.cpp answers 500 to one that is too long.
ABOUT_THE_INPUT = {400, 413, 422, 500}


@dataclass(frozen=True)
class Provider:
    url: str
    model: str
    response_model: str
    dimension: int
    token: str = field(repr=False)
    direct: bool = False

    @property
    def largest_batch(self) -> int:
        return MAX_ANSWER_BYTES // (self.dimension * BYTES_PER_NUMBER + BYTES_AROUND_VECTOR)

    def embed(self, texts: Sequence[str], *, seconds: float) -> Vectors:
        request = orjson.dumps({"model": self.model, "input": list(texts)})
        headers = {"Authorization": f"Bearer {self.token}"}
        try:
            status, body = post_json(self.url, request, headers, seconds=seconds, direct=self.direct)
        except NoAnswer as silence:
            raise ProviderUnavailable(f"The provider is unavailable: {silence}.") from None
        except AnswerTooLarge:
            raise AnswerInvalid("The provider's answer is over 2 MiB.") from None
        if not 200 <= status < 300:
            failure = ProviderUnavailable if status == 429 or status >= 500 else AnswerInvalid
            raise failure(f"The provider answered HTTP {status}.", text_may_be_at_fault=status in ABOUT_THE_INPUT)
        return self._vectors(body, len(texts))

    def _vectors(self, body: bytes, count: int) -> Vectors:
        try:
            answer = orjson.loads(body)
            model, items = answer["model"], answer["data"]
            by_index = {item["index"]: item["embedding"] for item in items if type(item["index"]) is int}
        except (ValueError, KeyError, TypeError):
            raise AnswerInvalid("The provider's answer is not JSON with a model and indexed embeddings.") from None
        if model != self.response_model:
            raise ModelMismatch(
                f"The provider's answer names another model than {self.response_model}. If that is only "
                "its own name for the same model, put that name in BACKSTORY_EMBED_RESPONSE_MODEL."
            )
        if len(items) != count or by_index.keys() != set(range(count)):
            raise AnswerInvalid("The provider's answer does not hold exactly one vector for each input.")
        if not all(map(self._is_vector, by_index.values())):
            raise AnswerInvalid(f"The provider's vectors are not lists of {self.dimension} numbers.")
        rows = np.array([by_index[index] for index in range(count)], dtype=np.float64)
        if np.abs(rows).max() > np.finfo(np.float32).max:
            raise AnswerInvalid("The provider's vectors hold numbers that are not finite as floats.")
        return unit_length(rows)

    def _is_vector(self, value: Any) -> bool:
        return isinstance(value, list) and len(value) == self.dimension and set(map(type, value)) <= {float, int}
