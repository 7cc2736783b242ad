"""Faults for Ray's workers. A scenario asks for one by its number of requests."""

import ctypes
import os
import signal
import time
from pathlib import Path

RAISES, CRASHES, HANGS, FREEZES, WAITS = 11, 12, 13, 14, 15
WORKING_GPU, SLOW_GPU, SILENT_GPU = "97", "96", "95"  # a core stands in for each


def install():
    from gpuacs import version
    from gpuacs.backends import cpu
    from pipeline.execution import runner, worker

    version.__version__ = os.environ.get("TEST_VERSION", version.__version__)
    worker.GRACE_SECONDS = worker.MAX_BATCH_SECONDS = 0.5
    signs, run_one, for_metrics = Path(os.environ["TEST_SIGNS"]), cpu.run_one, runner.for_metrics

    def faulty(world, *arguments):
        requests = len(world.schedule.status)
        if requests == RAISES:
            raise ValueError("a fault of the run's own")
        if requests == CRASHES:
            os.kill(os.getpid(), signal.SIGKILL)
        if requests == FREEZES and not (signs / "froze").exists():
            (signs / "froze").write_text(str(os.getpid()))
            os.kill(os.getpid(), signal.SIGSTOP)
        while requests == HANGS:
            ctypes.CDLL(None).sleep(3600)
        if requests == WAITS:
            (signs / f"waiting-{os.getpid()}").touch()
            while not (signs / "go").exists():
                time.sleep(0.02)
        return run_one(world, *arguments)

    cpu.run_one = faulty
    if os.environ.get("TEST_CRASH_AT_START"):
        cpu.prepare = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
    device = os.environ.get("CUDA_VISIBLE_DEVICES")

    def standing_in(runs, backend, *limits):
        if backend == "gpu":
            (signs / "on-gpu").touch()
        if backend == "gpu" and device == SILENT_GPU:
            time.sleep(3600)
        if backend == "gpu" and device == SLOW_GPU:  # no run gets to its end
            return ((run, limits[0]) for run in runs)
        return for_metrics(runs, "cpu", *limits)

    if device in (WORKING_GPU, SLOW_GPU, SILENT_GPU):
        runner.self_check, runner.for_metrics = lambda _: None, standing_in
