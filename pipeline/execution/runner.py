"""Simulating a batch of scenarios on a core or a GPU, without Ray, to get their metrics."""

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

FEWEST_FOR_A_GPU = 64  # a GPU gains only by doing many runs at once; fewer go to its actor's core


@dataclass(frozen=True)
class WorkerSettings:
    """What every batch of a sweep needs. It goes once into Ray's object store."""

    inputs: Inputs
    parts: Part  # of the engine, to compile ahead
    time_limit: float | None
    backend: str


@dataclass(frozen=True)
class Outcome:
    """How one run ended."""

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
    """Runs batches. `host_bytes` bounds the main memory that a GPU's batch may use."""

    def __init__(
        self, inputs: Inputs, time_limit: float | None, gpu_only: bool, host_bytes: float
    ) -> None:
        self.preparer, self.time_limit = Preparer(inputs), time_limit
        self.gpu_only, self.host_bytes = gpu_only, host_bytes
        self.has_gpu, self.parts = False, COMMON
        self.devices = {"cpu": machine.processor()[0], "gpu": "GPU"}
        self.in_engine_since: float | None = None  # None while it does anything else

    def start(self, with_gpu: bool, parts: Part) -> str | None:
        """Load the engine and check the GPU. If it fails or differs from the CPU, return why."""
        cpu.prepare(parts)
        self.parts = parts
        if with_gpu:
            try:
                self_check(parts)
            except Exception as error:  # drivers and compilers raise many kinds
                return str(error) or type(error).__name__
            self.has_gpu, self.devices["gpu"] = True, gpu_name()
        return None

    def should_use_gpu(self, runs: int) -> bool:
        return self.gpu_only or (self.has_gpu and runs >= FEWEST_FOR_A_GPU)

    def prepare_run(self, scenario: Scenario, backend: str) -> Run:
        self.in_engine_since = None
        run = self.preparer(scenario)
        cpu.prepare_for([run.world])  # with no cache, this may have to compile
        if backend == "gpu" and (plugin := run.world.policy.plugin):
            gpu.prepare(self.parts, plugin)
        self.in_engine_since = monotonic()
        return run

    def run_together(self, scenarios: list[Scenario], backend: str) -> list[Outcome]:
        runs, outcomes = (self.prepare_run(each, backend) for each in scenarios), []
        try:
            for run, seconds in for_metrics(runs, backend, self.time_limit, self.host_bytes):
                self.in_engine_since = None
                outcomes.append(
                    success(run, backend, self.devices[backend], seconds)
                    if run.world.done
                    else timeout(self.time_limit, backend)
                )
                self.in_engine_since = monotonic()
        finally:
            self.in_engine_since = None
        return outcomes

    def run_isolating_errors(self, scenarios: list[Scenario], backend: str) -> list[Outcome]:
        """Run a batch. If it raises, run each half alone, until the faulty runs are found."""
        try:
            return self.run_together(scenarios, backend)
        except Exception as error:
            if len(scenarios) == 1:
                if backend == "gpu":  # if it is the GPU that broke, this raises and ends the actor
                    self_check(self.parts)
                return [failure(error)]
        half = len(scenarios) // 2
        first = self.run_isolating_errors(scenarios[:half], backend)
        return first + self.run_isolating_errors(scenarios[half:], backend)

    def run(
        self, scenarios: list[Scenario], on_core: bool = False
    ) -> tuple[list[Outcome], str | None]:
        """Run a batch. Return the outcomes, and why the GPU was given up if it was.

        Under `auto` one error is enough to give it up, since CUDA's errors persist in a process.
        """
        if on_core:
            return self.run_isolating_errors(scenarios, "cpu"), None
        fault = None
        if self.should_use_gpu(len(scenarios)) and not self.gpu_only:
            try:
                return self.run_together(scenarios, "gpu"), None
            except Exception as error:
                self.has_gpu, fault = False, failure(error).error
        return self.run_isolating_errors(scenarios, "gpu" if self.gpu_only else "cpu"), fault
