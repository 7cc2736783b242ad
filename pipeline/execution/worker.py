"""A Ray worker's side of a batch: it simulates in a thread, and reports every second.

Ray has no time limit for a task, and does not notice a frozen worker. The reports let the driver
find both. They also deliver finished runs, which a slow run after them would otherwise hold back.
"""

import os
import socket
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import lru_cache, partial
from time import monotonic
from typing import Any

import ray
from filelock import FileLock

from gpuacs.backends import cpu
from gpuacs.backends.cache import cache_folder
from gpuacs.scenario.model import Scenario
from gpuacs.simulation.series import Totals
from pipeline.execution import remote
from pipeline.execution.feeding import pack_with_help
from pipeline.execution.nodes import selector
from pipeline.execution.runner import BatchRunner, Outcome, WorkerSettings, timeout

REPORT_SECONDS = 1.0
MAX_BATCH_SECONDS = 10.0  # after which a core leaves the rest of its batch for others to share
GRACE_SECONDS = 5.0  # past the time limit, for the engine to stop by itself
GPU_GRACE_SECONDS = 120.0  # longer, since a GPU's batch is also packed, copied and maybe compiled
GPU_RUNS_AT_ONCE = 128  # at least; the rest of a batch wait with their clocks stopped


@dataclass(frozen=True)
class WorkerReport:
    """A worker's report. The first of a batch says only where the batch has started."""

    node: str
    installation: str
    seconds: float = 0.0  # that the batch's finished runs have taken
    outcomes: list[Outcome] = field(default_factory=list)  # of the batch's next runs, in order
    gpu_fault: str | None = None  # why the GPU was given up, if that has just happened
    is_stuck: bool = False  # inside the engine, which only killing the process can stop


class Worker:
    """The state that a process keeps from one batch to the next.

    `host_bytes` is its GPU's share of the node's memory, or 0 if it has no GPU.
    """

    def __init__(self, settings: WorkerSettings, node: str, host_bytes: float) -> None:
        self.settings, self.node, self.installation = settings, node, remote.installation()
        gpu_only = settings.backend == "gpu"
        self.runner = BatchRunner(
            settings.inputs, settings.time_limit, gpu_only, host_bytes, settings.asked
        )
        self.is_started = False
        self.thread = ThreadPoolExecutor(1)
        self.results: deque[tuple[Sequence[Totals | Outcome], str | None]] = deque()  # unreported
        self.seconds = 0.0

    def compile(self) -> None:
        """Compile or load the engine. A machine's processes take turns, so only one compiles."""
        with ExitStack() as held:
            with suppress(OSError):
                file = cache_folder() / f"{socket.gethostname()}.lock"
                held.enter_context(FileLock(file, fallback_to_soft=False))
            cpu.prepare(self.settings.parts)

    def run(self, scenarios: list[Scenario], on_gpu: bool) -> Iterator[WorkerReport]:
        """Run a batch, and yield its progress. Runs with no outcome by the end were not done."""
        yield WorkerReport(self.node, self.installation)
        batch, is_done = self.thread.submit(self.simulate, scenarios, on_gpu), False
        while not is_done:
            is_done = bool(wait([batch], REPORT_SECONDS).done)
            yield self.progress(len(scenarios) if on_gpu else 0)
        batch.result()  # the driver treats an error here as the worker's death

    def simulate(self, scenarios: list[Scenario], on_gpu: bool) -> None:
        if not self.is_started:
            with_gpu = self.runner.host_bytes > 0
            self.results.append(([], self.runner.start(with_gpu, self.settings.parts)))
            self.is_started = True
        began = monotonic()
        on_core = (([each], None) for each in self.runner.each_on_core(scenarios))
        for result in [self.runner.run(scenarios)] if on_gpu else on_core:
            self.seconds = monotonic() - began
            self.results.append(result)
            if self.seconds >= MAX_BATCH_SECONDS:
                return

    def ask_for_help(self, reference: Any, cores: int) -> None:
        """Let so many other cores of the node pack for the GPU. `reference` is to the settings."""
        task: Any = ray.remote(max_retries=0, label_selector=selector(frozenset([self.node])))
        send = partial(task(remote.pack).remote, [reference])
        self.runner.pack = partial(pack_with_help, self.runner.pack, send, cores)

    def is_stuck(self, runs_on_gpu: int) -> bool:
        since, limit = self.runner.in_engine_since, self.settings.time_limit
        if since is None or limit is None:
            return False
        if runs_on_gpu:
            turns = -(-runs_on_gpu // GPU_RUNS_AT_ONCE)
            return monotonic() - since > limit * turns + GPU_GRACE_SECONDS
        return monotonic() - since > limit + GRACE_SECONDS

    def progress(self, runs_on_gpu: int) -> WorkerReport:
        """Report what has finished since the last report. A lone stuck run counts as a timeout."""
        is_stuck, ended, fault = self.is_stuck(runs_on_gpu), list[Totals | Outcome](), None
        while self.results:
            finished, cause = self.results.popleft()
            ended += finished
            if cause:
                fault = f"GPU {os.environ.get('CUDA_VISIBLE_DEVICES', '0')}: {cause}"
        # Check again, in case the run finished while the results were collected.
        if is_stuck and runs_on_gpu <= 1 and self.is_stuck(runs_on_gpu) and not self.results:
            ended.append(timeout(self.settings.time_limit, "gpu" if runs_on_gpu else "cpu"))
        seconds, outcomes = self.seconds, self.runner.reduced(ended)
        return WorkerReport(self.node, self.installation, seconds, outcomes, fault, is_stuck)


@lru_cache(maxsize=1)
def worker_for(settings: Any) -> Worker:
    """Return this process's worker, given a reference to its `WorkerSettings`."""
    node = ray.get_runtime_context().get_node_id()
    if not ray.get_gpu_ids():
        return Worker(ray.get(settings), node, host_bytes=0)
    (resources,) = (each["Resources"] for each in ray.nodes() if each["NodeID"] == node)  # type: ignore[no-untyped-call]
    worker = Worker(ray.get(settings), node, resources.get("memory", 2**33) / resources["GPU"])
    if (cores := int(resources["CPU"] / resources["GPU"]) - 1) > 0 and worker.settings.may_feed:
        ray.cloudpickle.register_pickle_by_value(remote)  # type: ignore[no-untyped-call]
        worker.ask_for_help(settings, cores)
    return worker
