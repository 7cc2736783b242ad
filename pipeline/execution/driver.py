"""Ray's driver in a child process, which runs the dispatcher for the sweep's process.

Ray reads some switches only when it is imported, and keeps its token until its process ends. In a
new process our switches always hold, and nothing of our Ray is left in the user's program.
"""

import gc
import logging
import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, cast

import cloudpickle

from gpuacs.errors import InputError
from pipeline.errors import PipelineError
from pipeline.execution import cluster
from pipeline.processes import reaper
from pipeline.processes.environment import import_path
from pipeline.processes.scratch import scratch

log = logging.getLogger("gpuacs")

LONGEST_TEMP_PATH = 14  # ours adds 16 characters and Ray about 75; a socket's path has at most 107


def send(message: object, pipe: IO[bytes]) -> None:
    pipe.write(cloudpickle.dumps(message))
    pipe.flush()


class DriverProcess:
    """The parent's end of the pipes to the child."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self.requests, self.replies = cast(list[IO[bytes]], [process.stdin, process.stdout])

    def run(self, *arguments: Any) -> Iterator[Any]:
        """Call `Dispatcher.run` in the child. Its log and its errors are repeated here."""
        try:
            send(arguments, self.requests)
            while (reply := pickle.load(self.replies)) is not None:
                if isinstance(reply, Exception):
                    raise reply
                if isinstance(reply, tuple):
                    log.log(*reply)
                else:
                    yield reply
        except (BrokenPipeError, EOFError, pickle.UnpicklingError):
            raise PipelineError(
                "Ray's driver has ended, as it does when the cluster's head is lost. "
                "The same command goes on from what is done."
            ) from None


@contextmanager
def driver_process(
    address: str | None, backend: str, workers: int | None, is_timing: bool, input_bytes: int
) -> Iterator[DriverProcess]:
    """Start the driver, on the cluster at `address` or else on a private Ray.

    Afterwards the driver and all that it has started are killed with their scratch folder.
    """
    is_too_long = len(tempfile.gettempdir()) > LONGEST_TEMP_PATH and os.access("/tmp", os.W_OK)
    with scratch(Path("/tmp") if is_too_long else None) as folder, ExitStack() as cleanup:
        if address:
            settings = cluster.QUIET | {"PYTHONPATH": import_path(), reaper.MARK: str(folder.path)}
        else:
            settings = cluster.prepare_private_home(folder.path) | folder.environment
        process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            cwd=None if address else folder.path,  # Ray puts it on the workers' import path
            env=os.environ | settings,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for the sweep, which then ends this process
        )
        cleanup.enter_context(suppress(BrokenPipeError))  # closing flushes a half-sent request
        cleanup.enter_context(process)
        cleanup.callback(process.kill)
        driver = DriverProcess(process)
        send((address, backend, workers, is_timing, input_bytes), driver.requests)
        yield driver


class LogToParent(logging.Handler):
    def __init__(self, replies: IO[bytes]) -> None:
        super().__init__()
        self.replies = replies

    def emit(self, record: logging.LogRecord) -> None:
        send((record.levelno, "%s", record.getMessage()), self.replies)


def serve(requests: IO[bytes], replies: IO[bytes]) -> None:
    """Connect to Ray, and then answer the parent's calls. None marks the end of each answer."""
    from pipeline.execution.dispatcher import Dispatcher

    log.handlers, log.propagate = [LogToParent(replies)], False
    log.setLevel(logging.INFO)
    address, backend, workers, is_timing, input_bytes = pickle.load(requests)
    arguments = pickle.load(requests)  # read first, so that the parent is listening for an error
    try:
        if address:
            cluster.join(address)
        else:
            cluster.start_private(workers, input_bytes)
        cluster.log_resources(f"the Ray cluster at {address}" if address else "this machine")
        dispatcher = Dispatcher(backend, workers, is_timing, may_grow=bool(address))
        while True:
            for finished in dispatcher.run(*arguments):
                send(finished, replies)
            send(None, replies)
            arguments = pickle.load(requests)
    except (InputError, PipelineError, OSError) as error:
        send(error, replies)


def main() -> None:
    """Serve on private copies of stdin and stdout, since Ray's processes inherit the originals.

    What Ray prints is dropped: it takes the tasks that ask for nodes for a mistake, and the
    dispatcher reports lost workers itself.
    """
    gc.set_threshold(100_000)  # a batch is thousands of small objects, with no cycles
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    with suppress(BrokenPipeError, EOFError, pickle.UnpicklingError), replies:  # the parent died
        serve(requests, replies)


if __name__ == "__main__":
    main()
