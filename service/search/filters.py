"""The limits that a request puts on its hits, apart from their projects."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from service.passages.voices import Voice
from service.search.pool import Pool, moment
from service.search.sketch.segment import Segment


@dataclass(frozen=True)
class Filters:
    since: datetime | None = None
    until: datetime | None = None
    session_id: int | None = None
    voices: Sequence[Voice] | None = None

    def passed_by(self, passages: Pool | Segment) -> NDArray[np.bool_]:
        passing = np.ones(len(passages), bool)
        if self.since:
            passing &= passages["said_at"] >= moment(self.since)
        if self.until:
            passing &= passages["said_at"] <= moment(self.until)
        if self.session_id is not None:
            passing &= passages["session"] == self.session_id
        if self.voices:
            passing &= np.array([voice in self.voices for voice in Voice]).take(passages["voice"])
        return passing
