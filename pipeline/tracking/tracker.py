"""Tracking beside a sweep: a thread that feeds the writer, and starts it again when it fails."""

import logging
import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import IO, cast

from pipeline.errors import gist
from pipeline.processes.environment import import_path
from pipeline.tracking.records import ExpectedKeys, RunRecord
from pipeline.tracking.store import TrackingStore, mlflow_environment

log = logging.getLogger("gpuacs")

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 5.0, 300.0
ANSWER_SECONDS = 300.0  # it may be uploading the tables, or listing thousands of runs


def writer_environment() -> dict[str, str]:
    return mlflow_environment() | {
        "PYTHONPATH": import_path(),
        "POLARS_MAX_THREADS": "1",
        # A request that MLflow repeats by itself may make a run twice. A new writer looks first.
        "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    }


class Writer:
    def __init__(self, folder: Path, environment: dict[str, str]) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "pipeline.tracking.writer"],
            cwd=folder,
            env=environment,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # a traceback may hold a password
            start_new_session=True,  # Ctrl-C is for the sweep, which then stops it
        )
        self.pipes = cast(list[IO[bytes]], [self.process.stdin, self.process.stdout])

    def send(self, message: object) -> None:
        deadline = threading.Timer(ANSWER_SECONDS, self.process.kill)
        deadline.daemon = True
        deadline.start()
        try:
            with suppress(BrokenPipeError):
                pickle.dump(message, self.pipes[0])
                self.pipes[0].flush()
            answer = self.pipes[1].readline().decode(errors="replace")
        finally:
            deadline.cancel()
        if answer.strip() or not answer:
            raise ConnectionError(answer.strip() or "its writer died, or got no answer")

    def stop(self) -> None:
        self.process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self.process.wait(2)
        self.process.kill()
        self.process.wait()

    def close(self) -> None:
        self.stop()
        for pipe in self.pipes:
            with suppress(OSError):
                pipe.close()


class Tracker:
    """Entries are made only when their turn comes, so MLflow may lag by any amount."""

    def __init__(self, store: TrackingStore, name: str) -> None:
        self.store, self.name = store, name
        self.surroundings = Path.cwd(), writer_environment()  # starting Ray changes both a while
        self.waiting: deque[Callable[[], RunRecord | ExpectedKeys]] = deque()
        self.change = threading.Condition()
        self.is_last_try = self.is_stopped = False
        self.writer: Writer | None = None
        self.fault: str | None = None
        self.written = 0
        self.thread = threading.Thread(target=self.keep_trying, daemon=True)
        self.thread.start()

    def add(self, record: Callable[[], RunRecord | ExpectedKeys]) -> None:
        with self.change:
            self.waiting.append(record)
            self.change.notify()

    def is_ending(self) -> bool:
        return self.is_last_try or self.is_stopped

    def has_more(self) -> bool:
        with self.change:
            self.change.wait_for(lambda: self.waiting or self.is_ending())
            return bool(self.waiting) and not self.is_stopped

    def write_all(self) -> None:
        with self.change:
            if self.is_stopped:
                return
            writer = self.writer = Writer(*self.surroundings)
        try:
            writer.send((self.store, self.name))
            while self.has_more():
                writer.send(self.waiting[0]())
                self.waiting.popleft()
                self.written, self.fault = self.written + 1, None
        finally:
            writer.close()

    def keep_trying(self) -> None:
        pause = FIRST_PAUSE_SECONDS
        while True:
            before = self.written
            try:
                self.write_all()
                return
            except Exception as error:
                is_news, self.fault = self.fault is None, gist(error)
            if self.is_stopped or (self.is_last_try and self.written == before):
                return
            if is_news and not self.is_last_try:
                pause = FIRST_PAUSE_SECONDS
                log.warning("The sweep goes on, though MLflow at %s fails: %s", *self.trouble())
            with self.change:
                self.change.wait_for(self.is_ending, pause)
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)

    def trouble(self) -> tuple[TrackingStore, str | None]:
        return self.store, self.fault

    def finish(self, watch: Callable[[int, int], None] | None) -> bool:
        """Whether MLflow has everything. From now on, a try that writes nothing is the last."""
        with self.change:
            self.is_last_try = True
            self.change.notify()
        while self.thread.is_alive():
            self.thread.join(0.25)
            if watch and self.waiting:
                watch(self.written, self.written + len(self.waiting))
        return not self.waiting

    def stop(self) -> None:
        with self.change:
            self.is_stopped = True
            self.change.notify()
        if self.writer:
            self.writer.stop()
        self.thread.join()
