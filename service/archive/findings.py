"""What verifying or restoring has to report."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple


class Problem(NamedTuple):
    path: Path
    fault: str
    repaired: bool = False


@dataclass
class Findings:
    counts: Counter[str]
    problems: list[Problem] = field(default_factory=list)
