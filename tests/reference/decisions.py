"""What became of a request."""

from typing import NamedTuple

from tests.reference.resources import Allocation


class Started(NamedTuple):
    start: int
    finish: int
    order: int
    killed: bool
    allocation: Allocation  # as it was before any migration


class Rejected(NamedTuple):
    time: int
    reason: str
