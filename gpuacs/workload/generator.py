"""The `containers` generator's settings and layout, and the random numbers of other generators.

The engine draws that generator's times and amounts itself, in `engine/setup/generator.py`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from gpuacs.engine.codes import NONE, Stream
from gpuacs.engine.language import Float64s, Int32s, Int64s
from gpuacs.workload.arrays import Workload

LINK_PATTERNS = ("all", "ring", "star", "none")


@dataclass(frozen=True)
class Recipe:
    """The generator's settings. Times are whole seconds; amounts millicores, bytes and bit/s."""

    requests: int
    arrival_window: int
    walltime: tuple[int, int]
    containers: int
    pods: int
    links: str
    cpu: tuple[int, int]
    ram: tuple[int, int]
    gpu: tuple[int, int]
    bandwidth: tuple[int, ...]  # the choices, or else low and high
    bandwidth_is_choice: bool
    deadline_factor: tuple[float, float] | None
    runtime_factor: tuple[float, float] | None

    @property
    def may_grow(self) -> bool:
        """Whether some maximum may be drawn above its minimum."""
        ranges = [self.cpu, self.ram, *[self.bandwidth] * (not self.bandwidth_is_choice)]
        return any(low < high for low, high in ranges)


@dataclass(frozen=True)
class Random:
    """Seeded random numbers. They are made from raw bits, which no version of NumPy changes."""

    seed: int

    def bits(self, stream: Stream) -> np.random.PCG64:
        return np.random.PCG64(np.random.SeedSequence(self.seed, spawn_key=(int(stream),)))

    def fractions(self, stream: Stream, count: int) -> Float64s:
        """Draw uniformly from [0, 1)."""
        raw = self.bits(stream).random_raw(count)
        raw >>= np.uint64(11)
        return np.multiply(raw.view(np.int64), 2.0**-53, dtype=np.float64)

    def integers(self, stream: Stream, count: int, low: int | Int64s, high: int) -> Int64s:
        """Draw uniformly from low..high, both included."""
        if isinstance(low, int) and low == high:
            return np.full(count, low, np.int64)
        scaled = self.fractions(stream, count)
        scaled *= high + 1 - low
        drawn = scaled.astype(np.int64)
        drawn += low
        return np.minimum(drawn, high, out=drawn)

    def scaled(self, stream: Stream, times: Int64s, factor: tuple[float, float]) -> Int64s:
        """Multiply each time by a factor that is drawn uniformly from a range."""
        low, high = factor
        drawn = low + self.fractions(stream, len(times)) * (high - low)
        return np.rint(drawn * times).astype(np.int64)


def link_count(pattern: str, containers: int) -> int:
    """Return how many links a request has, without building them."""
    pairs = containers * (containers - 1) // 2
    counts = {"all": pairs, "ring": min(containers, pairs), "star": containers - 1, "none": 0}
    return counts[pattern]


def link_ends(pattern: str, containers: int) -> tuple[Int64s, Int64s]:
    """Return the source and target container of each of a request's links."""
    if pattern == "all":
        sources, targets = np.triu_indices(containers, 1)
        return sources, targets
    link = np.arange(link_count(pattern, containers))
    return (link, (link + 1) % containers) if pattern == "ring" else (link * 0, link + 1)


def laid_out(recipe: Recipe) -> Workload:
    """Return a recipe's containers, pods and links, with zeros for all that is drawn."""
    requests = recipe.requests
    pods = min(recipe.pods, recipe.containers)
    sources, targets = link_ends(recipe.links, recipe.containers)
    containers, links = requests * recipe.containers, requests * len(sources)

    def firsts(each: int) -> Int32s:
        return np.arange(requests + 1, dtype=np.int32) * np.int32(each)

    def in_every_request(local: Int64s, each: int) -> Int32s:
        return (firsts(each)[:-1, None] + local.astype(np.int32)).ravel()

    submit, walltime, runtime, deadline = np.zeros((4, requests), np.int64)
    cpu_min, cpu_max, ram_min, ram_max, gpu = np.zeros((5, containers), np.int64)
    link_min, link_max = (np.zeros(links, np.int64) for _ in range(2))
    return Workload(
        submit=submit,
        walltime=walltime,
        runtime=runtime if recipe.runtime_factor else walltime,
        deadline=deadline,
        first_container=firsts(recipe.containers),
        first_pod=firsts(pods),
        first_link=firsts(len(sources)),
        pod=in_every_request(np.arange(recipe.containers) % pods, pods),
        cpu_min=cpu_min,
        cpu_max=cpu_max,
        ram_min=ram_min,
        ram_max=ram_max,
        gpu=gpu,
        link_source=in_every_request(sources, recipe.containers),
        link_target=in_every_request(targets, recipe.containers),
        link_min=link_min,
        link_max=link_min if recipe.bandwidth_is_choice else link_max,
        request_names=np.arange(requests, dtype=np.int64),
    )


def with_classes(workload: Workload, classes: Sequence[str], seed: int) -> Workload:
    """Draw one class for each request, and give it to all its containers that have none."""
    names = tuple(dict.fromkeys((*workload.class_names, *classes)))
    codes = np.array([names.index(name) for name in classes], np.int32)
    drawn = codes[Random(seed).integers(Stream.CLASS, workload.requests, 0, len(classes) - 1)]
    drawn = np.repeat(drawn, np.diff(workload.first_container))
    if workload.class_of is not None:
        drawn = np.where(workload.class_of == NONE, drawn, workload.class_of)
    return replace(workload, class_of=drawn, class_names=names)
