"""The process that talks to MLflow, so that nothing MLflow does can hold up a sweep.

It reads pickles from stdin: the store and the study's name, then entries. It answers each with a
line, which is empty or else says why it has given up.
"""

import os
import pickle
import signal
import sys
import threading
import time
from queue import SimpleQueue
from typing import Any, TextIO

from pipeline.errors import gist
from pipeline.tracking.logger import Logger
from pipeline.tracking.series import Database
from pipeline.tracking.store import TrackingStore, ensure_store, mlflow_client

LAST_SECONDS = 2.0  # to clear away a half-made store


def listen(inbox: SimpleQueue[Any]) -> None:
    """When the sweep ends, however it ends, so does this: two writers would log things twice."""
    try:
        with open(sys.stdin.fileno(), "rb", closefd=False) as pipe:
            while True:
                inbox.put(pickle.load(pipe))
    finally:
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(LAST_SECONDS)
        os._exit(1)


def serve(store: TrackingStore, name: str, inbox: SimpleQueue[Any], answers: TextIO) -> None:
    ensure_store(store)
    database = Database(store) if store.is_database else None
    with mlflow_client(store) as client:
        logger = Logger(client, name, store, database)
        while True:
            print(file=answers, flush=True)
            logger.take(inbox.get())


def main() -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    answers = os.fdopen(os.dup(1), "w", encoding="utf-8", errors="replace")
    os.dup2(2, 1)  # MLflow prints
    inbox: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=listen, args=[inbox], daemon=True).start()
    try:
        store, name = inbox.get()
        serve(store, name, inbox, answers)
    except Exception as error:  # a database's driver may raise anything
        print(gist(store.without_password(explained(error))), file=answers, flush=True)
    finally:
        os._exit(0)  # MLflow takes seconds to unload


def explained(error: Exception) -> str:
    if isinstance(error, ModuleNotFoundError) and "psycopg" in str(error.name):
        return f'{error}. Install gpuacs with its extra "cluster", and write postgresql+psycopg2://'
    return str(error).strip() or type(error).__name__


if __name__ == "__main__":
    main()
