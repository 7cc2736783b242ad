"""Taking prepared runs to their end on a back end."""

from collections.abc import Iterable, Sequence
from types import ModuleType

from gpuacs.backends import cpu, gpu
from gpuacs.backends.slices import Watcher
from gpuacs.engine.codes import Stop
from gpuacs.inputs import Inputs
from gpuacs.packing.state import new_world
from gpuacs.preparation import Preparer
from gpuacs.results.run import Run
from gpuacs.scenario.model import Scenario

ENGINES: dict[str, ModuleType] = {"cpu": cpu, "gpu": gpu}


def load_engine(backend: str, scenarios: Iterable[Scenario], inputs: Inputs | None = None) -> None:
    """Compile or load now all that these scenarios need."""
    ENGINES[backend].prepare(Preparer(inputs).features(scenarios)) if inputs else None


def complete(
    runs: Sequence[Run], backend: str, time_limit: float | None = None, watch: Watcher | None = None
) -> list[float]:
    """Each run's engine seconds. One that runs out of time is left with its world not `done`.

    A run that outgrows a table starts again, in a new world with a larger one.
    """
    seconds, pending = dict.fromkeys(runs, 0.0), list(runs)
    while pending:
        left = time_limit and max(0.0, time_limit - max(seconds[run] for run in pending))
        spent = ENGINES[backend].run([run.world for run in pending], left, watch)
        for run, more in zip(pending, spent, strict=True):
            seconds[run] += more
        pending = [run for run in pending if run.world.done > Stop.FINISHED]
        for run in pending:
            run.world = new_world(run.packed, run.world.demand, run.world.policy, run.world)
    return list(seconds.values())
