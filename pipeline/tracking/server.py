"""Serving MLflow's pages on loopback, and the links that open on a study's runs."""

import http.client
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import IO

from gpuacs.errors import InputError
from pipeline.errors import PipelineError
from pipeline.processes.scratch import scratch
from pipeline.tracking.artifacts import has_moved
from pipeline.tracking.store import TrackingStore, describe_error, mlflow_client, mlflow_environment
from pipeline.tracking.views import StudyLinks

HOST = "127.0.0.1"
USUAL_PORT = 5000
START_SECONDS = 180
STOP_SECONDS = 10


def studies(store: TrackingStore) -> list[StudyLinks]:
    """Return the links of each experiment that has runs, latest first."""
    if (file := store.sqlite_file) and not file.is_file():
        raise InputError(
            f"{file}: there is no MLflow store here. Run a sweep, or give --tracking-uri or the "
            "folder of a Ray job's results."
        )
    latest = []
    try:
        with mlflow_client(store) as client:
            for each in client.search_experiments():
                for run in client.search_runs([each.experiment_id], max_results=1):
                    latest.append(
                        (run.info.start_time, StudyLinks.of(each, has_moved(each, store)))
                    )
    except Exception as error:  # a database's driver may raise anything
        cause = describe_error(error, store)
        raise InputError(f"{store}: cannot be read as an MLflow store: {cause}") from None
    return [links for _, links in sorted(latest, key=lambda each: -each[0])]


def free_port(wanted: int | None) -> int:
    for port in (USUAL_PORT, 0) if wanted is None else (wanted,):
        try:
            with socket.create_server((HOST, port)) as probe:
                return int(probe.getsockname()[1])
        except OSError as error:
            cause = error.strerror
    raise InputError(f"--port: {wanted} cannot be used: {cause}")


def answers(port: int) -> bool:
    """Return whether an MLflow server on this machine answers at the port."""
    try:
        with closing(http.client.HTTPConnection(HOST, port, timeout=5)) as connection:
            connection.request("GET", "/health")
            return connection.getresponse().status == 200
    except (OSError, http.client.HTTPException):
        return False


class UiServer:
    def __init__(
        self, process: subprocess.Popen[bytes], port: int, output: IO[bytes], store: TrackingStore
    ) -> None:
        self.process, self.port, self.output, self.store = process, port, output, store
        self.url = f"http://{HOST}:{port}"

    def failure(self, what: str) -> PipelineError:
        self.output.seek(0)
        output = self.store.without_password(self.output.read().decode(errors="replace"))
        return PipelineError(f"MLflow {what}:\n{output[-2000:]}")

    def wait_until_up(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        while not answers(self.port):
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise self.failure("did not start")
            time.sleep(0.2)

    def wait(self) -> None:
        """Wait until the server stops. A blocking wait would miss Ctrl-C once Polars is loaded."""
        while self.process.poll() is None:
            time.sleep(0.2)
        if self.process.returncode:
            raise self.failure("stopped")


@contextmanager
def serving(store: TrackingStore, port: int | None) -> Iterator[UiServer]:
    """Run MLflow's server with one worker and no jobs, which takes a sixth of its usual memory."""
    port = free_port(port)
    command = [sys.executable, "-P", "-m", "mlflow", "server", "--workers", "1"]
    command += ["--host", HOST, "--port", str(port)]
    environment = mlflow_environment() | {
        "MLFLOW_BACKEND_STORE_URI": store.uri,  # an argument would show a password to `ps`
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
    }
    if store.served_folder:
        environment["MLFLOW_ARTIFACTS_DESTINATION"] = store.served_folder.as_uri()
    with scratch() as own, tempfile.TemporaryFile() as output:
        environment |= own.environment
        process = subprocess.Popen(command, env=environment, stdout=output, stderr=output)
        try:
            server = UiServer(process, port, output, store)
            server.wait_until_up()
            yield server
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):  # then it is killed with its scratch folder
                process.wait(STOP_SECONDS)
