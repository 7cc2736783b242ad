"""An actor's runs, done in a thread so that it can answer the driver while one is under way."""

import os
import socket
from collections import deque
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from time import monotonic

from filelock import FileLock

from gpuacs.backends import cpu
from gpuacs.backends.cache import cache_folder
from gpuacs.engine.parts import Part
from gpuacs.inputs import Inputs
from gpuacs.scenario.model import Scenario
from pipeline.execution.runner import BatchRunner, Outcome, timeout

ANSWER_SECONDS = 1.0
TURN_SECONDS = 10.0  # after which the rest of a core's batch goes back, for other actors to share
GRACE_SECONDS = 5.0  # past the time limit, for the engine to stop by itself
GPU_GRACE_SECONDS = 120.0  # which also packs and copies a batch, and may compile
FEWEST_AT_ONCE = 128  # runs on a GPU; the rest of a batch wait with their clocks stopped


@dataclass(frozen=True)
class Answer:
    outcomes: list[Outcome]  # of the batch's next runs, in order
    gpu_fault: str | None  # why the GPU was given up, if that has just happened
    is_stuck: bool  # in the engine, which only the end of the process can stop
    is_idle: bool  # what it has not answered for, it will not do


def compile_in_turn(parts: Part) -> None:
    """On a node with no cache, one actor compiles and the others load what it leaves."""
    with ExitStack() as turn:
        with suppress(OSError):
            file = cache_folder() / f"{socket.gethostname()}.lock"
            turn.enter_context(FileLock(file, fallback_to_soft=False))
        cpu.prepare(parts)


class Shift:
    def __init__(
        self,
        inputs: Inputs,
        parts: Part,
        time_limit: float | None,
        with_gpu: bool,
        gpu_only: bool,
        host_bytes: float,
    ) -> None:
        compile_in_turn(parts)
        self.worker = BatchRunner(inputs, time_limit, gpu_only, host_bytes)
        self.thread = ThreadPoolExecutor(1)
        self.batch: Future[None] | None = None
        self.results: deque[tuple[list[Outcome], str | None]] = deque()
        self.on_gpu = 0  # the runs that are there now
        self.results.append(([], self.worker.start(with_gpu, parts)))

    def run(self, scenarios: list[Scenario], use_gpu: bool) -> None:
        self.on_gpu = len(scenarios) if use_gpu else 0
        until = monotonic() + TURN_SECONDS
        for group in [scenarios] if self.on_gpu else ([each] for each in scenarios):
            self.results.append(self.worker.run(group, on_core=not use_gpu))
            if monotonic() >= until:
                return

    def is_stuck(self) -> bool:
        since, limit = self.worker.waiting_since, self.worker.time_limit
        if since is None or limit is None:
            return False
        on_gpu = GPU_GRACE_SECONDS + limit * -(-self.on_gpu // FEWEST_AT_ONCE)
        return monotonic() - since > (on_gpu if self.on_gpu else limit + GRACE_SECONDS)

    def answer(self, is_idle: bool = True) -> Answer:
        is_stuck, outcomes, fault = self.is_stuck(), [], None
        while self.results:
            more, cause = self.results.popleft()
            outcomes += more
            if cause:
                fault = f"GPU {os.environ.get('CUDA_VISIBLE_DEVICES', '0')}: {cause}"
        # It is asked again, in case the run came to its end meanwhile.
        if is_stuck and self.on_gpu <= 1 and self.is_stuck() and not self.results:
            outcomes.append(timeout(self.worker.time_limit, "gpu" if self.on_gpu else "cpu"))
        return Answer(outcomes, fault, is_stuck, is_idle)

    def work(self, scenarios: list[Scenario], use_gpu: bool = False) -> Answer:
        """Begin a batch, or with no scenarios go on with the last one."""
        if scenarios:
            self.batch = self.thread.submit(self.run, scenarios, use_gpu)
        if self.batch and not wait([self.batch], ANSWER_SECONDS).done:
            return self.answer(is_idle=False)
        if self.batch:
            self.batch.result()  # what it raised ends the actor
        return self.answer()
