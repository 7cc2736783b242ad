"""What an actor does: a batch of scenarios in, a row of metrics for each out."""

from dataclasses import dataclass, field
from typing import Any

from gpuacs.backends.batch import state_bytes
from gpuacs.backends.comparison import self_check
from gpuacs.execution import complete
from gpuacs.inputs import Inputs
from gpuacs.preparation import Preparer
from gpuacs.results.distributions import percentiles
from gpuacs.results.result import summarise
from gpuacs.results.run import Run
from gpuacs.scenario.model import Scenario

GPU_LAUNCH_BYTES = 2**30  # the host holds the worlds, their packed copy and their inputs besides


@dataclass(frozen=True)
class Outcome:
    status: str  # ok, failed or timeout
    error: str | None = None
    summary: dict[str, Any] = field(default_factory=dict)
    # As float32 bytes: an array would hold its whole batch in Ray's object store until the end.
    percentiles: dict[str, bytes] = field(default_factory=dict)


def success(run: Run, backend: str, engine_seconds: float) -> Outcome:
    packed = {name: values.tobytes() for name, values in percentiles(run).items()}
    return Outcome("ok", None, summarise(run, backend, engine_seconds), packed)


def failure(error: BaseException) -> Outcome:
    return Outcome("failed", f"{type(error).__name__}: {error}")


class Worker:
    def __init__(self, inputs: Inputs, time_limit: float | None) -> None:
        self.prepare, self.time_limit = Preparer(inputs), time_limit
        self.backend = "cpu"

    def start(self, with_gpu: bool) -> str | None:
        """If a GPU fails or differs from the CPU, stay on the CPU and say why."""
        if with_gpu:
            try:
                self_check()
            except Exception as error:  # drivers and compilers raise many kinds
                return str(error) or type(error).__name__
            self.backend = "gpu"
        return None

    def finish(self, runs: list[Run]) -> list[Outcome]:
        seconds = complete(runs, self.backend, self.time_limit)
        return [
            success(run, self.backend, spent)
            if run.world.done
            else Outcome("timeout", f"stopped at the time limit of {self.time_limit:g} s")
            for run, spent in zip(runs, seconds, strict=True)
        ]

    def together(self, scenarios: list[Scenario]) -> list[Outcome]:
        outcomes: list[Outcome] = []
        runs, size = [], 0
        for scenario in scenarios:
            runs.append(self.prepare(scenario))
            if (
                self.backend == "cpu"
                or (size := size + state_bytes(runs[-1].world)) > GPU_LAUNCH_BYTES
            ):
                outcomes += self.finish(runs)
                runs, size = [], 0
        return outcomes + (self.finish(runs) if runs else [])

    def run(self, scenarios: list[Scenario]) -> list[Outcome]:
        """A batch that raises, for want of memory say, is halved until the fault stands alone."""
        try:
            return self.together(scenarios)
        except Exception as error:
            if len(scenarios) == 1:
                return [failure(error)]
        half = len(scenarios) // 2
        return self.run(scenarios[:half]) + self.run(scenarios[half:])
