"""The state of links that share their cables."""

from dataclasses import dataclass


@dataclass
class Flows:
    is_used: int
    carried: int = 0  # the bit/s on all cables, in both directions together
