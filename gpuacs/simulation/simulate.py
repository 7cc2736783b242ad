"""Simulating scenarios in this process."""

import os
from collections.abc import Iterable, Mapping

from gpuacs.backends import cpu, gpu
from gpuacs.backends.slices import ProgressCallback
from gpuacs.errors import InputError, quoted, suggestion
from gpuacs.inputs import Inputs
from gpuacs.results.result import Result
from gpuacs.scenario.model import Scenario
from gpuacs.scenario.sources import ScenarioSource, as_scenario
from gpuacs.simulation.execution import complete
from gpuacs.simulation.preparation import Preparer, parts_needed

BACKENDS = ("auto", "cpu", "gpu")


def check_backend(backend: str) -> None:
    if backend not in BACKENDS:
        raise InputError(
            f"backend: {quoted(backend)} is not a back end. {suggestion(backend, BACKENDS)}"
        )


def run_scenarios(
    scenarios: list[Scenario], backend: str, watch: ProgressCallback | None = None
) -> list[Result]:
    """Simulate validated scenarios, and report the engine's progress to `watch`."""
    check_backend(backend)
    name = "gpu" if backend == "gpu" else "cpu"  # no GPU has proved faster for a single run
    preparer = Preparer(Inputs.read(scenarios))
    if name == "cpu":  # now, so that the generator compiles beside the rest
        cpu.prepare(parts_needed(preparer, scenarios))
    runs = list(map(preparer, scenarios))
    try:
        seconds = complete(runs, name, watch=watch)
    except gpu.NoGpuError as error:
        raise InputError(f"backend: gpu cannot be used: {error}") from None
    return [Result(run, name, spent) for run, spent in zip(runs, seconds, strict=True)]


def simulate(scenario: ScenarioSource | None = None, *, backend: str = "auto") -> Result:
    """Simulate one scenario.

    Args:
        scenario: A `Scenario`, a dict of settings, the path of a scenario file, or the name of a
            shipped scenario. Without one, the default scenario is simulated.
        backend: "cpu", "gpu", or "auto", which uses the CPU.

    Returns:
        A `Result`, with the run's metrics and tables.

    Raises:
        InputError: A setting or an input file is invalid, or the GPU cannot be used.
    """
    return simulate_many([{} if scenario is None else scenario], backend=backend)[0]


def simulate_many(scenarios: Iterable[ScenarioSource], *, backend: str = "auto") -> list[Result]:
    """Simulate several scenarios, after validating them all.

    Args:
        scenarios: A list of anything that `simulate` takes.
        backend: "cpu" or "auto" runs the scenarios one after another. "gpu" runs them at once.

    Returns:
        A `Result` for each scenario, in the same order.

    Raises:
        InputError: A setting or an input file is invalid, or the GPU cannot be used.
    """
    if isinstance(scenarios, Scenario | Mapping | str | os.PathLike):
        raise InputError("simulate_many takes a list of scenarios; for one, use simulate")
    return run_scenarios([as_scenario(source) for source in scenarios], backend)
