"""The records with which the engine sets a run up, and with which it measures the run."""

from collections.abc import Iterator
from functools import lru_cache
from math import lcm

import numpy as np

from gpuacs.build.failures import server_sizes
from gpuacs.build.gpus import tracks_stranding
from gpuacs.build.interference import divided_pods
from gpuacs.build.memory import Allocator, blank, int64s
from gpuacs.build.problem import Problem
from gpuacs.build.queue_order import key_of
from gpuacs.build.rules import refusals
from gpuacs.datacenter.arrays import Datacenter
from gpuacs.engine.codes import GAUGES, WHOLE_GPU, Gauge, Order, Placement, Status, Stream
from gpuacs.engine.language import Float64s, Int64s, signed
from gpuacs.engine.measure.row import ROW, TAIL
from gpuacs.engine.reductions import DIGITS, MOST_CHUNKS
from gpuacs.engine.setup.generator import STREAM_WORDS
from gpuacs.engine.setup.sizes import SIZE_WORDS
from gpuacs.engine.state.gpus import FillCurve
from gpuacs.engine.state.scratch import Reductions
from gpuacs.engine.state.setup import Arrivals, Generator, MeasureInputs, Measures, Setup
from gpuacs.scale import CORE
from gpuacs.workload.arrays import group_sums
from gpuacs.workload.generator import Random, Recipe

FILL_LEVELS = 1001  # a fill test's curve ends once ten times the GPUs have been offered


def streams_of(recipe: Recipe | None, problem: Problem | None = None) -> tuple[Stream, ...]:
    """Return the streams that a run draws from."""
    used = {}
    if problem:
        is_random = problem.scheduler.placement_code == Placement.RANDOM
        used[Stream.SERVER] = is_random or problem.scheduler.routing.lower() == "ecmp"
        used[Stream.FAILURE] = problem.failures is not None
    if recipe:
        used |= dict.fromkeys(map(Stream, range(Stream.LINK_MIN + 1)), True)
        used[Stream.LINK_MAX] = not recipe.bandwidth_is_choice
        used[Stream.DEADLINE] = recipe.deadline_factor is not None
        used[Stream.RUNTIME] = recipe.runtime_factor is not None
        used[Stream.GPU] = recipe.gpu[0] < recipe.gpu[1]
    return tuple(stream for stream, is_used in used.items() if is_used)


@lru_cache(maxsize=4096)
def seeded(streams: tuple[Stream, ...], seed: int) -> Int64s:
    """Return the state in which a seed starts these streams."""
    words = np.zeros((len(Stream) if streams else 0, STREAM_WORDS), np.int64)
    for stream in streams:
        state = Random(seed).bits(stream).state["state"]
        words[stream] = [signed(state[key] >> bits) for key in ("state", "inc") for bits in (64, 0)]
    return words.ravel()


def pack_generator(recipe: Recipe | None, gpu: Int64s) -> Generator:
    """Build the record of a recipe. `gpu` is where each container's GPUs are to be drawn."""
    if not recipe:
        return blank(Generator)
    bounds, choices = np.zeros((len(Stream), 2), np.int64), recipe.bandwidth
    bounds[Stream.SUBMIT], bounds[Stream.WALLTIME] = (1, recipe.arrival_window), recipe.walltime
    bounds[Stream.CPU_MIN], bounds[Stream.RAM_MIN] = recipe.cpu, recipe.ram
    bounds[Stream.LINK_MIN] = (0, len(choices) - 1) if recipe.bandwidth_is_choice else choices
    bounds[Stream.GPU] = recipe.gpu
    runtime, deadline = recipe.runtime_factor or (0, 0), recipe.deadline_factor or (0, 0)
    return Generator(
        containers=recipe.containers,
        bounds=bounds.ravel(),
        has_choices=int(recipe.bandwidth_is_choice),
        choices=np.array(choices, np.int64),
        has_runtimes=int(recipe.runtime_factor is not None),
        least_runtime=runtime[0],
        most_runtime=runtime[1],
        has_deadlines=int(recipe.deadline_factor is not None),
        least_deadline=deadline[0],
        most_deadline=deadline[1],
        gpu=gpu,
    )


def largest_kinds(datacenter: Datacenter) -> Iterator[tuple[int, int, int]]:
    """Yield the sizes of a few servers, such that every server is no larger than one of them."""
    cpu, ram, gpu = datacenter.cpu, datacenter.ram, datacenter.gpu
    while len(cpu):
        kind = int(np.argmax(cpu))
        yield int(cpu[kind]), int(ram[kind]), int(gpu[kind])
        larger = (ram > ram[kind]) | (gpu > gpu[kind])
        cpu, ram, gpu = cpu[larger], ram[larger], gpu[larger]


def size_weights(totals: list[int]) -> Int64s:
    """Return the words of 1 / total for each resource, over their common denominator."""
    common = lcm(*filter(None, totals))
    weights = [common // total if total else 0 for total in totals]
    return np.array(
        [signed(w >> 64 * word) for w in weights for word in range(SIZE_WORDS)], np.int64
    )


def pack_setup(problem: Problem) -> Setup:
    servers, key = problem.own_servers, key_of(problem.scheduler.queue)
    totals = [int(amounts.sum()) for amounts in (servers.cpu, servers.ram, servers.gpu)]
    largest = [*largest_kinds(servers)]
    return Setup(
        streams=seeded(streams_of(problem.recipe, problem), problem.seed),
        cpu=totals[0],
        slots=int((servers.cpu // CORE).sum()) * CORE,
        ram=totals[1],
        gpu=totals[2],
        kinds=len(largest),
        largest=np.array(largest, np.int64).ravel(),
        order=key.order.value,
        size_maximums=key.maximums,
        size_minimums=key.minimums,
        size_is_timed=int(key.is_timed),
        weights=size_weights(totals) if key.order == Order.SIZE else int64s(0),
    )


def new_arrivals(problem: Problem, memory: Allocator) -> Arrivals:
    """Make room for what the setup finds. Requests that rules or clashes refuse are marked here."""
    requests, status = problem.requests, memory.zeros(problem.requests.count, np.int8)
    if problem.matrix and (divided := divided_pods(problem, problem.matrix)).any():
        has_one = group_sums(divided.astype(np.int64), requests.first_pod) > 0
        status = (has_one * Status.UNPLACEABLE.value).astype(np.int8)
    if (refused := refusals(problem)) is not None:
        status = np.where(refused, refused, status).astype(np.int8)
    draws = len(requests.pod_gpu) * (problem.scheduler.placement_code == Placement.RANDOM)
    return Arrivals(status, memory.zeros(requests.count, np.int32), memory.zeros(draws, np.int64))


def new_reductions(items: int, memory: Allocator, sizes: int = 0) -> Reductions:
    """Make room to sort or sum so many items, and to hold the sizes of so many requests."""
    return Reductions(
        keys=memory.zeros(2 * items, np.int64),
        items=memory.zeros(2 * items, np.int32),
        places=memory.zeros(DIGITS * MOST_CHUNKS, np.int32),
        differing=memory.zeros(MOST_CHUNKS, np.int64),
        terms=memory.zeros(items, np.float64),
        sizes=memory.zeros(sizes * SIZE_WORDS, np.int64),
    )


def capacities(problem: Problem) -> dict[Gauge, int]:
    """Return the capacity of each gauge that is reported as a share."""
    datacenter, cluster = problem.physical, problem.packed.cluster
    return {
        Gauge.BUSY_SERVERS: datacenter.servers,
        Gauge.BUSY_LINKS: len(datacenter.cable_capacity),
        Gauge.CPU: cluster.total_cpu,
        Gauge.RAM: cluster.total_ram,
        Gauge.BANDWIDTH: int(datacenter.cable_capacity.sum()),
        Gauge.GPU: cluster.total_gpu * WHOLE_GPU,
        Gauge.STRANDED_GPU: cluster.total_gpu * WHOLE_GPU * tracks_stranding(problem),
        Gauge.DOWN: int(server_sizes(problem).sum()) if problem.accounts_capacity else 0,
    }


@lru_cache(maxsize=16)
def delay_percents(asked: tuple[float, ...] = ()) -> Float64s:
    """Return the tail's percentiles and then these, in an array that a batch stores only once."""
    return np.array([*TAIL, *asked], np.float64)


def measure_inputs(problem: Problem, asked: tuple[float, ...] = ()) -> MeasureInputs:
    """Build the record for a run whose delay is also wanted at these percentiles."""
    percents, recorded = delay_percents(asked), problem.workload.recorded_start
    starts = int64s(0) if recorded is None else np.ascontiguousarray(recorded)
    pieces = problem.workload.earlier_pieces
    earlier = int64s(0) if pieces is None else np.ascontiguousarray(pieces)
    return MeasureInputs(
        len(percents), percents, int(recorded is not None), starts, int(pieces is not None), earlier
    )


def new_fill_curve(problem: Problem, memory: Allocator) -> FillCurve:
    if not (problem.is_fill and problem.packed.cluster.total_gpu):
        return blank(FillCurve)
    notes, allocated, stranded = (memory.zeros(FILL_LEVELS, np.int64) for _ in range(3))
    return FillCurve(FILL_LEVELS, notes, allocated, stranded)


def new_measures(problem: Problem, memory: Allocator) -> Measures:
    datacenter, count, capacity = problem.physical, problem.requests.count, capacities(problem)
    return Measures(
        row=memory.zeros(ROW, np.float64),
        given=measure_inputs(problem),
        start=memory.zeros(count, np.int64),
        finish=memory.zeros(count, np.int64),
        work=memory.zeros(count, np.int64),
        killed=memory.zeros(count, np.int8),
        capacity=np.array([capacity.get(Gauge(each), 0) for each in range(GAUGES)], np.float64),
        is_fill=int(problem.is_fill),
        is_slowed=int(problem.is_slowed),
        may_end_late=int(problem.is_slowed or problem.workload.profiles is not None),
        host_cpu=float(datacenter.cpu.sum()),
    )
