"""Timing programs in turns, and formatting the results."""

import os
import statistics
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from time import perf_counter

from gpuacs import simulate
from gpuacs.scenario.sources import ScenarioSource


@dataclass(frozen=True)
class ResultLine:
    """One line of output: what was measured, its value, and any target for it."""

    what: str
    measured: str
    target: str = ""
    met: bool = True
    values: dict[str, object] = field(default_factory=dict)  # by name, for --json

    def __str__(self) -> str:
        verdict = (
            f"  (target {self.target}: {'met' if self.met else 'MISSED'})" if self.target else ""
        )
        return f"{self.what:<59} {self.measured}{verdict}"


def speedup(what: str, ours: float, theirs: float, target: float | None = None) -> ResultLine:
    ratio = theirs / ours
    measured = f"{ours:.3g} s against {theirs:.3g} s: {ratio:,.{0 if ratio > 10 else 2}f}×"
    return ResultLine(what, measured, f"{target:,}×" if target else "", ratio >= (target or 0))


def at_most(what: str, value: float, unit: str, most: float | None = None) -> ResultLine:
    return ResultLine(
        what, f"{value:.2f}{unit}", f"{most}{unit}" if most else "", value <= (most or value)
    )


def engine_seconds(scenario: ScenarioSource) -> float:
    return float(simulate(scenario).summary["engine_seconds"])


def timed(work: Callable[[], object]) -> float:
    began = perf_counter()
    work()
    return perf_counter() - began


def in_turns(rounds: int, *rivals: Callable[[], float]) -> list[float]:
    """Return each rival's median seconds. They take turns, so that noise affects all alike."""
    samples = [[rival() for rival in rivals] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*samples, strict=True)]


@contextmanager
def one_core() -> Iterator[None]:
    """Pin this process to one core, where the system allows it."""
    if not hasattr(os, "sched_setaffinity"):
        yield
        return
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {max(allowed)})
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def expect(what: str, found: object, reference: object) -> None:
    """Exit with an error if a result differs from its reference."""
    if found != reference:
        raise SystemExit(f"{what} is {found}, but the reference gives {reference}")
