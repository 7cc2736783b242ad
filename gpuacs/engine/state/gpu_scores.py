"""The state of the placements that choose a GPU."""

from dataclasses import dataclass


@dataclass
class GpuScores:
    is_used: int
