"""Interference, and migrations at the paper's sizes, for which its program takes 1 to 3 minutes."""

from collections.abc import Iterator
from functools import partial

from benchmarks.measure import ResultLine, at_most, engine_seconds, timed
from gpuacs import simulate
from gpuacs.scenario.layers import layer_of_options
from gpuacs.workload.matrix import BUILT_IN
from pipeline.study.model import read_study

GAVEL = BUILT_IN["gavel_v100"]
TARGETS = {"azure_synthetic": 1, "bitbrains_synthetic": 1, "google_synthetic": 10}


def migrations() -> Iterator[ResultLine]:
    """Time the slowest configuration at ratio 5, including its workload and its metrics."""
    simulate({"interference": {}, "workload.requests": 1})  # loads the model
    for generator, target in TARGETS.items():
        options = [f"workload.generator={generator}", "workload.max_requests=null"]
        study = read_study("migrations", layer_of_options([*options, "virtualization.ratio=5"]))
        for migration in ("vm", "pod", "none"):
            seconds = [
                timed(partial(simulate, each.scenario))
                for each in study.configurations
                if each.grid["virtualization.migration"] == migration
            ]
            yield at_most(f"Migrations: {generator}, {migration}", max(seconds), " s", target)


def interference() -> Iterator[ResultLine]:
    """Time the default scenario with interference, with and without classes that clash."""
    for placement in ("ahp", "affinity"):
        seconds = engine_seconds({"interference": {}, "scheduler.placement": placement})
        yield at_most(f"The default scenario with interference, {placement}", seconds, " s")
    clashing = GAVEL.rows() | {"resnet50": dict.fromkeys(GAVEL.classes, 0) | {"resnet50": 0.5}}
    seconds = engine_seconds({"interference.matrix": clashing})
    yield at_most("The same, ahp, if resnet50 clashes with the others", seconds, " s")
