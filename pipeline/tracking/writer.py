"""The process that talks to MLflow, so that nothing MLflow does can hold up a sweep.

It reads pickles from stdin: the store and the study's name, then records. It answers each with an
empty line, or with the reason why it has given up.
"""

import gc
import os
import pickle
import signal
import sys
import threading
import time
from contextlib import ExitStack
from queue import SimpleQueue
from typing import Any, TextIO

from pipeline.processes.environment import as_if_not_installed
from pipeline.tracking.experiment import Experiment
from pipeline.tracking.store import TrackingStore, describe_error, mlflow_client

EXIT_SECONDS = 2.0  # allowed for removing temporary files
# MLflow imports these if it can, for what the writer never does. They take 1 s and 100 MB.
UNUSED = ("pandas", "polars", "pyarrow", "scipy")


def listen(inbox: SimpleQueue[Any]) -> None:
    """Queue the sweep's messages, and end this process when the sweep ends or is killed.

    If it outlived its sweep, it and the next sweep's writer would log the same records.
    """
    try:
        with open(sys.stdin.fileno(), "rb", closefd=False) as pipe:
            while True:
                inbox.put(pickle.load(pipe))
    finally:
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(EXIT_SECONDS)
        os._exit(1)


def serve(store: TrackingStore, name: str, inbox: SimpleQueue[Any], answers: TextIO) -> None:
    gc.disable()
    with ExitStack() as opened:
        with as_if_not_installed(*UNUSED):
            client = opened.enter_context(mlflow_client(store))
        experiment = Experiment(client, name, store)
        gc.freeze()  # or each collection would go through all of MLflow
        gc.set_threshold(20_000)
        gc.enable()
        while True:
            print(file=answers, flush=True)
            experiment.handle(inbox.get())


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    answers = os.fdopen(os.dup(1), "w", encoding="utf-8", errors="replace")
    os.dup2(2, 1)  # MLflow's own output must not mix with the answers
    inbox: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=listen, args=[inbox], daemon=True).start()
    try:
        store, name = inbox.get()
        serve(store, name, inbox, answers)
    except Exception as error:  # a database's driver may raise anything
        print(describe_error(error, store), file=answers, flush=True)
    finally:
        os._exit(0)  # MLflow takes seconds to unload


if __name__ == "__main__":
    main()
