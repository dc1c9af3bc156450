"""What a run is asked to do."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from service.foundation.settings import Settings
from service.memories.store import REINFORCE_BY


@dataclass(frozen=True)
class Options:
    dry_run: bool = False
    force: bool = False
    keep_from: float = 0.6
    reinforce_by: float = REINFORCE_BY
    abstractor: str | None = None
    abstraction_threshold: int = 5
    abstraction_target: int = 3
    retire_below: float | None = None
    retire_decay_k: float = 2
    hard_delete: bool = False
    collector: Sequence[str] = ()
    collect_below: float = 0.1

    @classmethod
    def for_beat(cls, settings: Settings) -> Self:
        return cls(
            abstractor=settings.maintain_abstractor,
            retire_below=settings.maintain_retire_below,
            collector=settings.maintain_collector,
        )

    @property
    def confidence_floor(self) -> float:
        """Under this effective confidence, retirement or the collector takes a memory."""
        return max(self.retire_below or 0, self.collect_below if "decayed" in self.collector else 0)
