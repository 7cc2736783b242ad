"""What an actor does: a batch of scenarios in, a row of metrics for each out."""

from dataclasses import dataclass, field
from typing import Any

from gpuacs.backends import cpu
from gpuacs.backends.comparison import self_check
from gpuacs.engine.features import Feature
from gpuacs.execution import for_metrics
from gpuacs.inputs import Inputs
from gpuacs.preparation import Preparer
from gpuacs.results.distributions import percentiles
from gpuacs.results.result import summarise
from gpuacs.results.run import Run
from gpuacs.scenario.model import Scenario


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

    def start(self, with_gpu: bool, features: Feature) -> str | None:
        """Load the engine. If a GPU fails or differs from the CPU, stay on the CPU and say why."""
        cpu.prepare(features)
        if with_gpu:
            try:
                self_check(features)
            except Exception as error:  # drivers and compilers raise many kinds
                return str(error) or type(error).__name__
            self.backend = "gpu"
        return None

    def together(self, scenarios: list[Scenario]) -> list[Outcome]:
        return [
            success(run, self.backend, seconds)
            if run.world.done
            else Outcome("timeout", f"stopped at the time limit of {self.time_limit:g} s")
            for run, seconds in for_metrics(
                map(self.prepare, scenarios), self.backend, self.time_limit
            )
        ]

    def run(self, scenarios: list[Scenario]) -> list[Outcome]:
        """A batch that raises is halved until the fault stands alone."""
        try:
            return self.together(scenarios)
        except Exception as error:
            if len(scenarios) == 1:
                return [failure(error)]
        half = len(scenarios) // 2
        return self.run(scenarios[:half]) + self.run(scenarios[half:])
