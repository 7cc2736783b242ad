"""Faults for Ray's workers. A scenario asks for one by its number of requests."""

import ctypes
import os
import signal
import threading
import time
from pathlib import Path

RAISES, CRASHES, HANGS, FREEZES, WAITS, PACKS_SLOWLY = 11, 12, 13, 14, 15, 16
WORKING_GPU, SLOW_GPU, SILENT_GPU = "97", "96", "95"  # a core stands in for each


def install():
    from gpuacs import version
    from gpuacs.backends import cpu, gpu
    from gpuacs.backends.layout import word_of
    from pipeline.execution import runner, worker

    version.__version__ = os.environ.get("TEST_VERSION", version.__version__)
    worker.GRACE_SECONDS = worker.MAX_BATCH_SECONDS = 0.5
    signs, run = Path(os.environ["TEST_SIGNS"]), cpu.TableRunner.run

    def faulty(self, time_limit):
        requests = self.table[word_of("requests", "count")]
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
        return run(self, time_limit)

    cpu.TableRunner.run = faulty
    if os.environ.get("TEST_CRASH_AT_START"):
        cpu.prepare = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
    device = os.environ.get("CUDA_VISIBLE_DEVICES")

    def standing_in(batch, time_limit, whole):
        (signs / "on-gpu").touch()
        if device == SILENT_GPU:
            time.sleep(3600)
        result = cpu.run_batch(batch, 0 if device == SLOW_GPU else time_limit, whole)
        if device == SLOW_GPU:  # no run has got to its end
            result.seconds[:] = time_limit
        return result

    def slow_pack(preparer, scenarios, most_bytes, asked):
        """Past its first runs, a GPU's actor packs nothing until another core has packed."""
        if getattr(scenarios[0].workload, "requests", 0) == PACKS_SLOWLY:
            if is_task := threading.current_thread() is threading.main_thread():
                (signs / "helped").touch()
            while scenarios[0].seed > 1 and not (signs / "helped").exists():
                time.sleep(0.02)
            time.sleep(0 if is_task else 1)  # so that help is worth asking for, and can arrive
        return pack(preparer, scenarios, most_bytes, asked)

    pack, runner.pack = runner.pack, slow_pack
    if device in (WORKING_GPU, SLOW_GPU, SILENT_GPU):
        runner.self_check, gpu.prepare_for_batch = lambda *_: None, lambda _: []
        gpu.run_batch, gpu.free_bytes = standing_in, lambda: 2**33
