"""Running a sweep as a command, and measuring the time and memory of each kind of its processes."""

import os
import subprocess
import sys
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from time import perf_counter, time

import psutil

from benchmarks.measure import expect

COMMAND, DRIVER, WRITER = "the command", "Ray's driver", "MLflow's writer"
WORKERS, SERVICES, PLOTS = "Ray's workers", "Ray's services", "the plots"
MARKS = {
    "pipeline.execution.driver": DRIVER,
    "pipeline.tracking.writer": WRITER,
    "mlflow.MlflowClient": WRITER,
    "converter.py": PLOTS,
    "ray::IDLE": WORKERS,
    "ray::run_batch": WORKERS,
}
HELD = (COMMAND, DRIVER, WRITER)  # whose memory counts
SAMPLE_SECONDS, SAMPLES_TO_A_SEARCH = 0.1, 5  # a search for new processes takes some time itself


def kind_of(process: psutil.Process) -> str:
    line = " ".join(process.cmdline()[:4])
    return next((kind for mark, kind in MARKS.items() if mark in line), SERVICES)


@dataclass
class Usage:
    seconds: float = 0.0
    report_seconds: float = 0.0  # until report.html was written
    peak_bytes: int = 0  # of the command, its Ray driver and its MLflow writer together
    kinds: dict[psutil.Process, str] = field(default_factory=dict)
    used: dict[psutil.Process, float] = field(default_factory=dict)  # processor seconds
    # The processor seconds so far, when the first run was stored and when the last was.
    at_first_run: dict[str, float] = field(default_factory=dict)
    at_last_run: dict[str, float] = field(default_factory=dict)

    @property
    def by_kind(self) -> dict[str, float]:
        found: dict[str, float] = defaultdict(float)
        for process, seconds in self.used.items():
            found[self.kinds[process]] += seconds
        return found

    def parts(self) -> str:
        return ", ".join(f"{kind} {seconds:.1f} s" for kind, seconds in self.by_kind.items())

    def while_running(self, kind: str) -> float:
        """Return the processor seconds that a kind of process used while runs were ending."""
        return self.at_last_run[kind] - self.at_first_run[kind]

    def search(self, command: psutil.Process, has_parts: bool) -> None:
        """Find new processes, and note everyone's processor time."""
        self.kinds[command], has_driver = COMMAND, False
        for each in (command, *command.children(recursive=True)):
            with suppress(psutil.Error):
                if self.kinds.get(each, SERVICES) == SERVICES:  # Ray's change their titles
                    self.kinds[each] = kind_of(each)
                self.used[each] = sum(each.cpu_times()[:2])
                has_driver |= self.kinds[each] == DRIVER
        if has_parts and has_driver:
            self.at_last_run = self.by_kind
            self.at_first_run = self.at_first_run or self.at_last_run

    def sample_memory(self) -> None:
        held = 0
        for process, kind in self.kinds.items():
            with suppress(psutil.Error):
                held += process.memory_info().rss if kind in HELD else 0
        self.peak_bytes = max(self.peak_bytes, held)


def sweep_in(folder: Path, study: str) -> Usage:
    """Sweep a study on the cores, into `out` and mlflow.db in the folder."""
    arguments = ["sweep", study, "--backend", "cpu", "--out", "out"]
    arguments += ["--tracking-uri", "sqlite:///mlflow.db"]
    environment = dict(os.environ)
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed gpuacs has its bytecode
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    usage, began = Usage(), perf_counter()
    command = psutil.Popen(
        [sys.executable, "-m", "pipeline", *arguments], cwd=folder, env=environment, **quiet
    )
    for sample in count():
        with suppress(psutil.Error):
            if sample % SAMPLES_TO_A_SEARCH == 0:
                usage.search(command, any(folder.glob("out/parts/runs-*")))
            usage.sample_memory()
        with suppress(psutil.TimeoutExpired):
            expect("The sweep's exit status", command.wait(SAMPLE_SECONDS), 0)
            break
    usage.seconds = perf_counter() - began
    usage.report_seconds = usage.seconds - (time() - (folder / "out/report.html").stat().st_mtime)
    return usage
