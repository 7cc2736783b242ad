"""Simulating many runs for their metrics alone, as a sweep does.

Consecutive runs that differ only in their seeds form a series. The host lays a series out once.
The engine does the rest of each run where it runs, and sends back one row of totals. A trace's
run also sends back its state, which is reduced to a row for each group of requests.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import groupby

import numpy as np

from gpuacs.backends import cpu, gpu
from gpuacs.backends.batch import Batch, BatchResult
from gpuacs.backends.layout import table_fields, word_of
from gpuacs.build.memory import element_type
from gpuacs.build.setup import measure_inputs, seeded, streams_of
from gpuacs.engine.codes import Stop
from gpuacs.engine.language import Float64s, Int64s
from gpuacs.engine.measure.row import ROW
from gpuacs.engine.world import World
from gpuacs.results.groups import GroupTotals, RequestGroups, RequestOutcomes, groups_of
from gpuacs.results.run import Run
from gpuacs.scenario.model import Scenario
from gpuacs.scenario.workload import TraceSettings
from gpuacs.simulation.execution import raise_if_failed
from gpuacs.simulation.preparation import Preparer, seeds_share_a_layout

SECTIONS = [name for name in Scenario.model_fields if name != "seed"]
OUTCOME_PATHS = (  # of the fields of `RequestOutcomes`
    ("schedule", "status"),
    ("measures", "start"),
    ("schedule", "decided_at"),
    ("measures", "finish"),
)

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
    groups: list[GroupTotals | None]


def in_series(scenarios: Sequence[Scenario]) -> Iterator[list[Scenario]]:
    """Group consecutive scenarios that can share a layout. They must share their sections too."""
    for _, alike in groupby(scenarios, lambda each: [id(vars(each)[name]) for name in SECTIONS]):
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


def request_groups(preparer: Preparer, run: Run) -> RequestGroups | None:
    """Return the groups of a run's requests, or None if they are generated."""
    if not isinstance(settings := run.scenario.workload, TraceSettings):
        return None
    log = preparer.inputs.trace(settings).workload if settings.depends_on_seed else run.workload
    return groups_of(run.workload, log)


def measure_groups(
    groups: Sequence[RequestGroups | None], batch: Batch, result: BatchResult
) -> list[GroupTotals | None]:
    """Reduce the state of each run of a batch that has groups, and has finished."""

    def measured(run: int, own: RequestGroups) -> GroupTotals | None:
        if result.done[run] != Stop.FINISHED or (state := result.states[run]) is None:
            return None
        offsets, arrays = batch.templates[batch.template_of[run]], []
        for word in (word_of(*path) for path in OUTCOME_PATHS):
            kind = element_type(table_fields()[word].kind)
            arrays.append(np.frombuffer(state, kind, len(own.submit), offsets[word]))
        return own.measure(RequestOutcomes(*arrays))

    return [own and measured(run, own) for run, own in enumerate(groups)]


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
        if cpu.jit_is_off():
            yield from map(self.in_plain_python, scenarios)
            return
        for series in in_series(scenarios):
            packed = pack(self.preparer, series, np.inf, self.asked)
            cpu.prepare_for_batch(packed.batch)
            results = cpu.each_run(packed.batch, self.time_limit, any(packed.groups))
            for run in range(len(series)):
                self.on_engine(True)
                totals = self.totals_of(packed.select(slice(run, run + 1)), next(results), "cpu")
                self.on_engine(False)
                yield totals

    def in_plain_python(self, scenario: Scenario) -> Totals:
        run, world, seconds = self.preparer(scenario), None, 0.0
        while run.world is not world:  # one that lacks room gets another world
            (world := run.world).measures.given = measure_inputs(run.problem, self.asked)
            seconds += cpu.run([world], self.time_limit and max(0.0, self.time_limit - seconds))[0]
            raise_if_failed(run)
            if world.done > Stop.FINISHED:
                run.enlarge()
        world, groups = run.world, request_groups(self.preparer, run)
        outcomes = RequestOutcomes(*(reduce(getattr, path, world) for path in OUTCOME_PATHS))
        own = groups.measure(outcomes) if groups and world.done else None
        row = world.measures.row[None]
        return Totals([run.input_hash], [bool(world.done)], np.array([seconds]), row, [own])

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
        hashes, groups = (
            np.array(packed.hashes, object),
            measure_groups(packed.groups, batch, result),
        )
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
            for number, measured in zip(
                numbers, measure_groups(wanted, batch, result), strict=True
            ):
                groups[number] = measured
            done[numbers], rows[numbers] = result.done, result.reports[:, :ROW]
            seconds[numbers] += result.seconds
        return Totals(hashes.tolist(), (done == Stop.FINISHED).tolist(), seconds, rows, groups)
