"""A thread that sends a sweep's records to the writer process, and restarts it if it fails."""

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
from pipeline.tracking.messages import ExpectedKeys, RunRecord
from pipeline.tracking.store import TrackingStore, mlflow_environment

log = logging.getLogger("gpuacs")

FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 5.0, 300.0
ANSWER_SECONDS = 300.0  # it may be uploading the tables, or listing thousands of runs


def writer_environment() -> dict[str, str]:
    return mlflow_environment() | {
        "PYTHONPATH": import_path(),
        "OMP_NUM_THREADS": "1",
        # A request that MLflow repeats by itself may make a run twice. A new writer looks first.
        "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    }


class WriterProcess:
    """The process that runs `pipeline.tracking.writer`."""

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

    def send(self, message: object, meanwhile: Callable[[], None] = lambda: None) -> None:
        """Send a message and wait for the answer. Raises ConnectionError if the writer fails."""
        deadline = threading.Timer(ANSWER_SECONDS, self.process.kill)
        deadline.daemon = True
        deadline.start()
        try:
            with suppress(BrokenPipeError):
                pickle.dump(message, self.pipes[0])
                self.pipes[0].flush()
            meanwhile()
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
    """Logs records to MLflow in the background.

    It queues functions that make the records, so a long queue takes little memory.
    """

    def __init__(self, store: TrackingStore, name: str) -> None:
        self.store, self.name = store, name
        self.cwd, self.environment = Path.cwd(), writer_environment()
        self.queue: deque[Callable[[], RunRecord | ExpectedKeys]] = deque()
        self.condition = threading.Condition()
        self.is_last_try = self.is_stopped = False
        self.writer: WriterProcess | None = None
        self.error: str | None = None
        self.written = 0
        self.thread = threading.Thread(target=self.write_with_retries, daemon=True)

    def start(self) -> None:
        """Start the writer, which takes seconds to load MLflow. The first record also starts it."""
        if self.thread.ident is None:
            self.thread.start()

    def add(self, make_record: Callable[[], RunRecord | ExpectedKeys]) -> None:
        self.start()
        with self.condition:
            self.queue.append(make_record)
            self.condition.notify()

    def is_ending(self) -> bool:
        return self.is_last_try or self.is_stopped

    def wait_for_record(self) -> bool:
        with self.condition:
            self.condition.wait_for(lambda: self.queue or self.is_ending())
            return bool(self.queue) and not self.is_stopped

    def make_next(self) -> None:
        """Make the queue's second record while the writer logs the first."""
        if len(self.queue) > 1:
            record = self.queue[1]()
            self.queue[1] = lambda: record

    def write_all(self) -> None:
        with self.condition:
            if self.is_stopped:
                return
            writer = self.writer = WriterProcess(self.cwd, self.environment)
        try:
            writer.send((self.store, self.name))
            while self.wait_for_record():
                writer.send(self.queue[0](), self.make_next)
                self.queue.popleft()
                self.written, self.error = self.written + 1, None
        finally:
            writer.close()

    def write_with_retries(self) -> None:
        pause = FIRST_PAUSE_SECONDS
        while True:
            before = self.written
            try:
                self.write_all()
                return
            except Exception as error:
                is_new_error, self.error = self.error is None, gist(error)
            if self.is_stopped or (self.is_last_try and self.written == before):
                return
            if is_new_error and not self.is_last_try:
                pause = FIRST_PAUSE_SECONDS
                log.warning("The sweep goes on, though MLflow at %s fails: %s", *self.trouble())
            with self.condition:
                self.condition.wait_for(self.is_ending, pause)
            pause = min(2 * pause, LONGEST_PAUSE_SECONDS)

    def trouble(self) -> tuple[TrackingStore, str | None]:
        """Return the store and its latest error, for a message."""
        return self.store, self.error

    def finish(self, watch: Callable[[int, int], None] | None) -> bool:
        """Wait for the queue to empty, and return whether it did.

        From now on, the tracker gives up after an attempt that writes nothing.
        """
        with self.condition:
            self.is_last_try = True
            self.condition.notify()
        while self.thread.is_alive():
            self.thread.join(0.25)
            if watch and self.queue:
                watch(self.written, self.written + len(self.queue))
        return not self.queue

    def stop(self) -> None:
        with self.condition:
            self.is_stopped = True
            self.condition.notify()
        if self.writer:
            self.writer.stop()
        if self.thread.is_alive():
            self.thread.join()
