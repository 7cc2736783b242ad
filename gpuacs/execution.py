"""Taking prepared runs to their end on a back end."""

from collections.abc import Iterable, Sequence
from types import ModuleType

from gpuacs.backends import cpu, gpu
from gpuacs.backends.slices import Watcher
from gpuacs.results.run import Run
from gpuacs.scenario.model import Scenario

ENGINES: dict[str, ModuleType] = {"cpu": cpu, "gpu": gpu}


def load_engine(backend: str, scenarios: Iterable[Scenario]) -> None:
    """Compile or load now all that these scenarios need."""
    ENGINES[backend].prepare()


def complete(
    runs: Sequence[Run], backend: str, time_limit: float | None = None, watch: Watcher | None = None
) -> list[float]:
    """Each run's engine seconds. One that runs out of time is left with its world not `done`."""
    return (
        list(ENGINES[backend].run([run.world for run in runs], time_limit, watch)) if runs else []
    )
