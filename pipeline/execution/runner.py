"""What an actor does: a batch of scenarios in, a row of metrics for each out."""

from dataclasses import dataclass, field
from time import monotonic
from typing import Any

from gpuacs.backends import cpu, gpu, machine
from gpuacs.backends.comparison import self_check
from gpuacs.engine.parts import COMMON, Part
from gpuacs.inputs import Inputs
from gpuacs.results.distributions import percentiles
from gpuacs.results.result import summarise
from gpuacs.results.run import Run
from gpuacs.scenario.model import Scenario
from gpuacs.simulation.execution import for_metrics
from gpuacs.simulation.preparation import Preparer

FEWEST_FOR_A_GPU = 64  # it gains by running many at once; fewer go to its actor's core


@dataclass(frozen=True)
class Outcome:
    status: str  # ok, failed or timeout
    error: str | None = None
    summary: dict[str, Any] = field(default_factory=dict)
    # As float32 bytes: an array would hold its whole batch in Ray's object store until the end.
    percentiles: dict[str, bytes] = field(default_factory=dict)

    @property
    def is_gpu_timeout(self) -> bool:
        return self.status == "timeout" and self.summary.get("backend") == "gpu"


def success(run: Run, backend: str, device: str, engine_seconds: float) -> Outcome:
    packed = {name: values.tobytes() for name, values in percentiles(run).items()}
    return Outcome("ok", None, summarise(run, backend, engine_seconds) | {"device": device}, packed)


def timeout(time_limit: float | None, backend: str = "cpu") -> Outcome:
    return Outcome(
        "timeout", f"stopped at the time limit of {time_limit:g} s", {"backend": backend}
    )


def failure(error: BaseException) -> Outcome:
    return Outcome("failed", f"{type(error).__name__}: {error}")


def gpu_name() -> str:
    try:
        return str(gpu.cupy_module().cuda.runtime.getDeviceProperties(0)["name"].decode())
    except Exception:  # a name is not worth giving up a GPU that works
        return "GPU"


class BatchRunner:
    def __init__(
        self, inputs: Inputs, time_limit: float | None, gpu_only: bool, host_bytes: float
    ) -> None:
        self.prepare, self.time_limit = Preparer(inputs), time_limit
        self.gpu_only, self.host_bytes = gpu_only, host_bytes
        self.has_gpu, self.parts = False, COMMON
        self.devices = {"cpu": machine.processor()[0], "gpu": "GPU"}
        self.waiting_since: float | None = None  # for the engine; None while doing anything else

    def start(self, with_gpu: bool, parts: Part) -> str | None:
        """Load the engine. If a GPU fails or differs from the CPU, stay on the CPU and say why."""
        cpu.prepare(parts)
        self.parts = parts
        if with_gpu:
            try:
                self_check(parts)
            except Exception as error:  # drivers and compilers raise many kinds
                return str(error) or type(error).__name__
            self.has_gpu, self.devices["gpu"] = True, gpu_name()
        return None

    def takes_to_gpu(self, runs: int) -> bool:
        return self.gpu_only or (self.has_gpu and runs >= FEWEST_FOR_A_GPU)

    def prepared(self, scenario: Scenario, backend: str) -> Run:
        self.waiting_since = None
        run = self.prepare(scenario)
        cpu.prepare_for([run.world])  # with no cache, this may have to compile
        if backend == "gpu" and (plugin := run.world.policy.plugin):
            gpu.prepare(self.parts, plugin)
        self.waiting_since = monotonic()
        return run

    def together(self, scenarios: list[Scenario], backend: str) -> list[Outcome]:
        runs, outcomes = (self.prepared(each, backend) for each in scenarios), []
        try:
            for run, seconds in for_metrics(runs, backend, self.time_limit, self.host_bytes):
                self.waiting_since = None
                outcomes.append(
                    success(run, backend, self.devices[backend], seconds)
                    if run.world.done
                    else timeout(self.time_limit, backend)
                )
                self.waiting_since = monotonic()
        finally:
            self.waiting_since = None
        return outcomes

    def isolating(self, scenarios: list[Scenario], backend: str) -> list[Outcome]:
        """A batch that raises is halved until the fault stands alone."""
        try:
            return self.together(scenarios, backend)
        except Exception as error:
            if len(scenarios) == 1:
                if backend == "gpu":  # if it is the GPU that broke, this raises and ends the actor
                    self_check(self.parts)
                return [failure(error)]
        half = len(scenarios) // 2
        return self.isolating(scenarios[:half], backend) + self.isolating(scenarios[half:], backend)

    def run(
        self, scenarios: list[Scenario], on_core: bool = False
    ) -> tuple[list[Outcome], str | None]:
        """Return the outcomes, and why the GPU was given up if it was: CUDA's errors last."""
        if on_core:
            return self.isolating(scenarios, "cpu"), None
        fault = None
        if self.takes_to_gpu(len(scenarios)) and not self.gpu_only:
            try:
                return self.together(scenarios, "gpu"), None
            except Exception as error:
                self.has_gpu, fault = False, failure(error).error
        return self.isolating(scenarios, "gpu" if self.gpu_only else "cpu"), fault
