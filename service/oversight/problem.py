"""What status says of one thing that is wrong."""

from typing import NamedTuple


class Problem(NamedTuple):
    code: str
    detail: str
    remedy: str
