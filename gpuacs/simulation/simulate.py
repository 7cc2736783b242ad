"""Simulating scenarios in this process."""

import os
from collections.abc import Iterable, Mapping

from gpuacs.backends import gpu
from gpuacs.backends.slices import Watcher
from gpuacs.errors import InputError, quoted, suggestion
from gpuacs.inputs import Inputs
from gpuacs.results.result import Result
from gpuacs.scenario.model import Scenario
from gpuacs.scenario.sources import ScenarioSource, as_scenario
from gpuacs.simulation.execution import complete
from gpuacs.simulation.preparation import Preparer

BACKENDS = ("auto", "cpu", "gpu")


def check_backend(backend: str) -> None:
    if backend not in BACKENDS:
        raise InputError(
            f"backend: {quoted(backend)} is not a back end. {suggestion(backend, BACKENDS)}"
        )


def run_scenarios(
    scenarios: list[Scenario], backend: str, watch: Watcher | None = None
) -> list[Result]:
    check_backend(backend)
    name = "gpu" if backend == "gpu" else "cpu"  # no GPU is yet measured to be faster at one run
    runs = list(map(Preparer(Inputs.read(scenarios)), scenarios))
    try:
        seconds = complete(runs, name, watch=watch)
    except gpu.NoGpuError as error:
        raise InputError(f"backend: gpu cannot be used: {error}") from None
    return [Result(run, name, spent) for run, spent in zip(runs, seconds, strict=True)]


def simulate(scenario: ScenarioSource | None = None, *, backend: str = "auto") -> Result:
    """Simulate a `Scenario`, a dict of settings, a scenario file or a shipped scenario's name.

    `backend` is "auto" (the CPU), "cpu" or "gpu". Bad input raises `InputError`.
    """
    return simulate_many([{} if scenario is None else scenario], backend=backend)[0]


def simulate_many(scenarios: Iterable[ScenarioSource], *, backend: str = "auto") -> list[Result]:
    """Validate all the scenarios, then simulate them: one by one on the CPU, at once on a GPU."""
    if isinstance(scenarios, Scenario | Mapping | str | os.PathLike):
        raise InputError("simulate_many takes a list of scenarios; for one, use simulate")
    return run_scenarios([as_scenario(source) for source in scenarios], backend)
