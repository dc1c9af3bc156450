"""What every embedder offers, and how it fails."""

from collections.abc import Sequence
from typing import ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]


class Embedder(Protocol):
    @property
    def largest_batch(self) -> int: ...

    def embed(self, texts: Sequence[str], *, seconds: float) -> Vectors:
        """One row of unit length for each text, or an EmbedderError."""


class EmbedderError(Exception):
    """Its message holds no credential, text or provider's wording, so it may be shown and stored."""

    reason: ClassVar[str]  # what a search reports
    passing: ClassVar[bool] = False  # whether the fault may pass by itself, so that it is worth trying later

    def __init__(self, message: str, *, text_may_be_at_fault: bool = False) -> None:
        super().__init__(message)
        self.text_may_be_at_fault = text_may_be_at_fault


class NoEmbedder(EmbedderError):
    reason, passing = "no_embedder", True


class ProviderUnavailable(EmbedderError):
    reason, passing = "provider_unavailable", True


class AnswerInvalid(EmbedderError):
    reason = "provider_answer_invalid"


class ModelMismatch(EmbedderError):
    reason = "model_mismatch"


def unit_length(rows: NDArray[np.floating]) -> Vectors:
    """Inner products of unit vectors are cosines. A zero vector stays zero, and so is near nothing."""
    lengths = np.linalg.norm(rows, axis=-1, keepdims=True)
    return np.asarray(rows / np.where(lengths > 0, lengths, 1), dtype=np.float32)
