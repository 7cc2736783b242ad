"""Simulating many runs for their metrics alone, as a sweep does.

Consecutive runs that differ only in their seeds form a series. The host lays a series out once.
The engine does the rest of each run where it runs, and sends back one row of totals.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from gpuacs.backends import cpu, gpu
from gpuacs.backends.batch import Batch, BatchResult
from gpuacs.build.setup import seeded, streams_of
from gpuacs.engine.codes import Stop
from gpuacs.engine.language import Float64s, Int64s
from gpuacs.engine.measure.row import ROW
from gpuacs.engine.world import World
from gpuacs.results.run import Run
from gpuacs.scenario.model import Scenario
from gpuacs.simulation.execution import complete, raise_if_failed
from gpuacs.simulation.preparation import Preparer, seeds_share_a_layout

SECTIONS = [name for name in Scenario.model_fields if name != "seed"]


@dataclass(frozen=True)
class Packed:
    """Some runs, ready for a back end."""

    scenarios: Sequence[Scenario]
    hashes: list[str]
    batch: Batch

    @classmethod
    def joined(cls, pieces: Sequence["Packed"]) -> "Packed":
        scenarios = [each for piece in pieces for each in piece.scenarios]
        hashes = [each for piece in pieces for each in piece.hashes]
        return cls(scenarios, hashes, Batch.joined([piece.batch for piece in pieces]))


@dataclass(frozen=True)
class Totals:
    """How some runs ended. Every field has an item for each run."""

    hashes: list[str]
    is_finished: Sequence[bool]  # if not, it ran out of time
    seconds: Float64s
    rows: Float64s


def in_series(scenarios: Sequence[Scenario]) -> Iterator[list[Scenario]]:
    """Group consecutive scenarios that can share a layout. They must share their sections too."""
    for _, alike in groupby(scenarios, lambda each: [id(vars(each)[name]) for name in SECTIONS]):
        series = list(alike)
        yield from [series] if seeds_share_a_layout(series[0]) else ([each] for each in series)


def with_streams(run: Run, series: Sequence[Scenario]) -> tuple[World, list[Int64s]]:
    """Return a template's world, and the seeded streams of each run of its series."""
    streams = streams_of(run.problem.recipe, run.problem.scheduler.placement_code)
    return run.world, [seeded(streams, each.seed * bool(streams)) for each in series]


def pack(preparer: Preparer, scenarios: Sequence[Scenario], most_bytes: float) -> Packed:
    """Pack the first of these runs: whole series, until they take `most_bytes` on the host."""
    hashes: list[str] = []

    def templates() -> Iterator[tuple[World, list[Int64s]]]:
        for series in in_series(scenarios):
            run, own = preparer.template(series[0], [each.seed for each in series])
            hashes.extend(own)
            yield with_streams(run, series)

    batch = Batch.pack(templates(), most_bytes)
    return Packed(scenarios[: len(batch)], hashes, batch)


class SeriesRunner:
    """Runs scenarios for their totals.

    `on_engine` is told when the engine starts on a run or a batch, and when the host takes over.
    """

    def __init__(
        self, preparer: Preparer, time_limit: float | None, on_engine: Callable[[bool], None]
    ) -> None:
        self.preparer, self.time_limit, self.on_engine = preparer, time_limit, on_engine

    def on_core(self, scenarios: Sequence[Scenario]) -> Iterator[Totals]:
        """Yield the totals of each run in turn, as it ends."""
        if cpu.jit_is_off():
            yield from map(self.in_plain_python, scenarios)
            return
        for series in in_series(scenarios):
            packed = pack(self.preparer, series, np.inf)
            cpu.prepare_for_batch(packed.batch)
            results = cpu.each_run(packed.batch, self.time_limit)
            for run, (scenario, hashed) in enumerate(zip(series, packed.hashes, strict=True)):
                self.on_engine(True)
                alone = Packed([scenario], [hashed], packed.batch.select([run]))
                totals = self.totals_of(alone, next(results), "cpu")
                self.on_engine(False)
                yield totals

    def in_plain_python(self, scenario: Scenario) -> Totals:
        seconds = complete([run := self.preparer(scenario)], "cpu", self.time_limit)
        row = run.world.measures.row[None]
        return Totals([run.input_hash], [bool(run.world.done)], np.array(seconds), row)

    def on_gpu(self, packed: Packed) -> Totals:
        """Run a packed batch on the GPU."""
        self.on_engine(True)
        totals = self.totals_of(packed, gpu.run_batch(packed.batch, self.time_limit), "gpu")
        self.on_engine(False)
        return totals

    def totals_of(self, packed: Packed, result: BatchResult, backend: str) -> Totals:
        """Return the totals of a batch that has run, after repeating each run that lacked room."""
        done, seconds, rows = result.done.copy(), result.seconds.copy(), result.reports[:, :ROW]
        batch, numbers, templates = packed.batch, np.arange(len(done)), {}
        hashes = np.array(packed.hashes, object)
        while len(stopped := np.flatnonzero(result.done > Stop.FINISHED)):
            series = []
            for template, alike in groupby(stopped.tolist(), batch.template_of.__getitem__):
                runs = list(alike)
                scenarios = [packed.scenarios[numbers[run]] for run in runs]
                if template not in templates:
                    seeds = [each.seed for each in scenarios]
                    templates[template], own = self.preparer.template(scenarios[0], seeds)
                    hashes[numbers[runs]] = own  # a user's queue order may give another this time
                result.unpack(batch, runs[0], templates[template].world)
                raise_if_failed(run := templates[template])
                run.enlarge()
                series.append((run, scenarios))
            templates = {np.int64(number): run for number, (run, _) in enumerate(series)}
            batch, numbers = Batch.pack(with_streams(*each) for each in series), numbers[stopped]
            left = self.time_limit and max(0.0, self.time_limit - seconds[numbers].max())
            result = (gpu if backend == "gpu" else cpu).run_batch(batch, left)
            done[numbers], rows[numbers] = result.done, result.reports[:, :ROW]
            seconds[numbers] += result.seconds
        return Totals(hashes.tolist(), (done == Stop.FINISHED).tolist(), seconds, rows)
