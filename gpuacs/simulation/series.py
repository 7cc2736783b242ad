"""Simulating many runs for their metrics alone, as a sweep does.

Consecutive runs that differ only in their seeds form a series. The host lays a series out once.
The engine does the rest of each run where it runs, and sends back one row of totals. A trace's
run also sends back its state, which `details.py` reduces.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from operator import attrgetter

import numpy as np

from gpuacs.backends import cpu, gpu
from gpuacs.backends.batch import Batch, BatchResult
from gpuacs.build.energy import uncovered_error
from gpuacs.build.setup import measure_inputs, seeded, streams_of
from gpuacs.engine.codes import Stop
from gpuacs.engine.language import Float64s, Int64s
from gpuacs.engine.measure.row import ROW, Total
from gpuacs.engine.world import World
from gpuacs.results.groups import RequestGroups
from gpuacs.results.run import Run
from gpuacs.scenario.model import Scenario
from gpuacs.simulation.details import (
    NO_DETAILS,
    Details,
    details_of_batch,
    details_of_world,
    request_groups,
)
from gpuacs.simulation.execution import raise_if_failed
from gpuacs.simulation.preparation import Preparer, seeds_share_a_layout

sections_of = attrgetter(*(name for name in Scenario.model_fields if name != "seed"))

Percents = tuple[float, ...]  # at which a study asks for the delay


@dataclass(frozen=True)
class Packed:
    """Some runs, ready for a back end."""

    scenarios: Sequence[Scenario]
    hashes: list[str]
    batch: Batch
    groups: list[RequestGroups | None]  # of each run, if it is a trace's

    @classmethod
    def joined(cls, pieces: Sequence["Packed"]) -> "Packed":
        scenarios = [each for piece in pieces for each in piece.scenarios]
        hashes = [each for piece in pieces for each in piece.hashes]
        groups = [each for piece in pieces for each in piece.groups]
        return cls(scenarios, hashes, Batch.joined([piece.batch for piece in pieces]), groups)

    def select(self, runs: slice) -> "Packed":
        batch = self.batch.select(runs)
        return Packed(self.scenarios[runs], self.hashes[runs], batch, self.groups[runs])

    def within(self, most_bytes: float) -> "Packed":
        """Return as many of the first runs as send back no more than so much state, or else one."""
        if not any(self.groups):
            return self
        sizes = np.cumsum(self.batch.state_bytes[self.batch.template_of])
        return self.select(slice(max(1, int(np.searchsorted(sizes, most_bytes, "right")))))


@dataclass(frozen=True)
class Totals:
    """How some runs ended. Every field has an item for each run."""

    hashes: list[str]
    is_finished: Sequence[bool]  # if not, it ran out of time
    seconds: Float64s
    rows: Float64s
    details: list[Details]

    @classmethod
    def joined(cls, pieces: Sequence["Totals"]) -> "Totals":
        return cls(
            [each for piece in pieces for each in piece.hashes],
            [each for piece in pieces for each in piece.is_finished],
            np.concatenate([piece.seconds for piece in pieces]),
            np.concatenate([piece.rows for piece in pieces]),
            [each for piece in pieces for each in piece.details],
        )


def in_series(scenarios: Sequence[Scenario]) -> Iterator[list[Scenario]]:
    """Group consecutive scenarios that can share a layout. They must share their sections too."""
    for _, alike in groupby(scenarios, lambda each: [*map(id, sections_of(each))]):
        series = list(alike)
        yield from [series] if seeds_share_a_layout(series[0]) else ([each] for each in series)


def with_streams(
    run: Run, series: Sequence[Scenario], asked: Percents
) -> tuple[World, list[Int64s]]:
    """Return a template's world, and the seeded streams of each run of its series."""
    if asked:
        run.world.measures.given = measure_inputs(run.problem, asked)
    streams = streams_of(run.problem.recipe, run.problem)
    return run.world, [seeded(streams, each.seed * bool(streams)) for each in series]


def pack(
    preparer: Preparer, scenarios: Sequence[Scenario], most_bytes: float, asked: Percents = ()
) -> Packed:
    """Pack the first of these runs: whole series, until they take `most_bytes` on the host."""
    hashes, groups = list[str](), list[RequestGroups | None]()

    def templates() -> Iterator[tuple[World, list[Int64s]]]:
        for series in in_series(scenarios):
            run, own = preparer.template(series[0], [each.seed for each in series])
            hashes.extend(own)
            groups.extend([request_groups(preparer, run)] * len(series))
            yield with_streams(run, series, asked)

    batch = Batch.pack(templates(), most_bytes)
    return Packed(scenarios[: len(batch)], hashes, batch, groups)


class SeriesRunner:
    """Runs scenarios for their totals.

    `on_engine` is told when the engine starts on a run or a batch, and when the host takes over.
    """

    def __init__(
        self,
        preparer: Preparer,
        time_limit: float | None,
        on_engine: Callable[[bool], None],
        asked: Percents = (),
    ) -> None:
        self.preparer, self.time_limit, self.on_engine = preparer, time_limit, on_engine
        self.asked = asked

    def on_core(self, scenarios: Sequence[Scenario]) -> Iterator[Totals]:
        """Yield the totals of each run in turn, as it ends."""
        for series in in_series(scenarios):
            if cpu.jit_is_off() or series[0].scheduler.has_own_dispatch:
                yield from map(self.in_plain_python, series)
                continue
            packed = pack(self.preparer, series, np.inf, self.asked)
            cpu.prepare_for_batch(packed.batch)
            results = cpu.each_run(packed.batch, self.time_limit, any(packed.groups))
            for run in range(len(series)):
                self.on_engine(True)
                totals = self.totals_of_one(packed, run, next(results))
                self.on_engine(False)
                yield totals

    def totals_of_one(self, packed: Packed, run: int, result: BatchResult) -> Totals:
        """Return the totals of one run of a batch. Most need only their row, which is quick."""
        rows, is_finished = result.reports[:, :ROW], int(result.done[0]) == Stop.FINISHED
        if is_finished and not packed.groups[run] and not rows[0, Total.UNCOVERED_END] > 0:
            return Totals([packed.hashes[run]], [True], result.seconds, rows, [NO_DETAILS])
        return self.totals_of(packed.select(slice(run, run + 1)), result, "cpu")

    def in_plain_python(self, scenario: Scenario) -> Totals:
        """Run a world of its own, as a dispatch in Python needs, or the engine uncompiled."""
        run, world, seconds = self.preparer(scenario), None, 0.0
        while run.world is not world:  # one that lacks room gets another world
            (world := run.world).measures.given = measure_inputs(run.problem, self.asked)
            cpu.prepare_for([world])
            self.on_engine(True)
            seconds += cpu.run([world], self.time_limit and max(0.0, self.time_limit - seconds))[0]
            self.on_engine(False)
            raise_if_failed(run)
            if world.done > Stop.FINISHED:
                run.enlarge()
        world, rows = run.world, run.world.measures.row[None]
        self.check_covered([scenario], rows)
        details = details_of_world(request_groups(self.preparer, run), world)
        return Totals([run.input_hash], [bool(world.done)], np.array([seconds]), rows, [details])

    def check_covered(self, scenarios: Sequence[Scenario], rows: Float64s) -> None:
        """Raise an InputError if a run has outlasted its series of carbon intensity or price."""
        for run in np.flatnonzero(rows[:, Total.UNCOVERED_END] > 0).tolist():
            raise uncovered_error(self.preparer.problem(scenarios[run])[0], rows[run])

    def on_gpu(self, packed: Packed) -> Totals:
        """Run a packed batch on the GPU."""
        self.on_engine(True)
        result = gpu.run_batch(packed.batch, self.time_limit, any(packed.groups))
        totals = self.totals_of(packed, result, "gpu")
        self.on_engine(False)
        return totals

    def totals_of(self, packed: Packed, result: BatchResult, backend: str) -> Totals:
        """Return the totals of a batch that has run, after repeating each run that lacked room."""
        done, seconds, rows = result.done.copy(), result.seconds.copy(), result.reports[:, :ROW]
        batch, numbers, templates = packed.batch, np.arange(len(done)), {}
        hashes = np.array(packed.hashes, object)
        details = details_of_batch(packed.groups, batch, result)
        while len(stopped := np.flatnonzero(result.done > Stop.FINISHED)):
            series = []
            for template, alike in groupby(stopped.tolist(), batch.template_of.__getitem__):
                runs = list(alike)
                scenarios = [packed.scenarios[numbers[run]] for run in runs]
                if template not in templates:
                    seeds = [each.seed for each in scenarios]
                    templates[template], own = self.preparer.template(scenarios[0], seeds)
                    hashes[numbers[runs]] = own  # a user's queue order may give another this time
                stateless = replace(result, states=[None] * len(batch))  # a template has no room
                stateless.unpack(batch, runs[0], templates[template].world)
                raise_if_failed(run := templates[template])
                run.enlarge()
                series.append((run, scenarios))
            templates = {np.int64(number): run for number, (run, _) in enumerate(series)}
            batch = Batch.pack(with_streams(*each, self.asked) for each in series)
            numbers = numbers[stopped]
            wanted = [packed.groups[number] for number in numbers]
            left = self.time_limit and max(0.0, self.time_limit - seconds[numbers].max())
            result = (gpu if backend == "gpu" else cpu).run_batch(batch, left, any(wanted))
            for number, own_details in zip(
                numbers, details_of_batch(wanted, batch, result), strict=True
            ):
                details[number] = own_details
            done[numbers], rows[numbers] = result.done, result.reports[:, :ROW]
            seconds[numbers] += result.seconds
        self.check_covered(packed.scenarios, rows)
        return Totals(hashes.tolist(), (done == Stop.FINISHED).tolist(), seconds, rows, details)
