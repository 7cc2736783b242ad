"""An MLflow tracking store: finding it, hiding its password, and connecting to it."""

import logging
import os
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from gpuacs.backends.cache import cache_folder, load_code, store_code
from gpuacs.errors import InputError, quoted
from gpuacs.storage.atomic import write_atomically
from pipeline.errors import gist
from pipeline.processes.environment import environment
from pipeline.processes.scratch import scratch

DATABASES = ("sqlite", "postgresql", "mysql", "mssql")
SCHEMES = (*DATABASES, "http", "https", "databricks")
SQLITE = "sqlite:///"
VARIABLE = "MLFLOW_TRACKING_URI"
ARTIFACT_FOLDERS = [
    f"{each}/*/artifacts" for each in ("mlartifacts/*/*", "mlartifacts/*", "mlruns/*")
]
# A password runs up to the last @, since people forget to escape one. It may also be in the query.
PASSWORD = re.compile(r"^[^/]*//[^:/]*:(.+)@|[?&;](?:\w*password|passwd|pwd)=([^&;]+)", re.I | re.S)

# Defaults that a user's own environment overrides. MLflow reads the first when it is imported.
ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",  # by default a dead server holds a call for 4 minutes
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    "PGCONNECT_TIMEOUT": "15",
}
CREATE = "import mlflow; mlflow.MlflowClient('sqlite:///new.db').search_experiments()"


def mlflow_environment() -> dict[str, str]:
    return ENVIRONMENT | dict(os.environ)


@dataclass(frozen=True, repr=False)
class TrackingStore:
    """A store's URI. Its str and repr show a password as ***."""

    uri: str

    @classmethod
    def of(cls, given: str | None, folder: Path = Path()) -> "TrackingStore":
        """Return the given store, else that of MLFLOW_TRACKING_URI, else the folder's mlflow.db."""
        if not (uri := given or os.environ.get(VARIABLE)):
            return cls.in_folder(folder)
        scheme = re.split(r"[+:]", uri)[0]
        if scheme not in SCHEMES or (scheme == "sqlite" and not re.match(f"{SQLITE}[^:]", uri)):
            raise InputError(
                f"{'tracking URI' if given else VARIABLE}: {quoted(str(cls(uri)))} is "
                "not an MLflow store. Write sqlite:///PATH, postgresql://... or http://HOST:PORT."
            )
        file = cls(uri).sqlite_file
        return cls.of_file(file.absolute(), "".join(uri.partition("?")[1:])) if file else cls(uri)

    @classmethod
    def in_folder(cls, folder: Path) -> "TrackingStore":
        return cls.of_file((folder / "mlflow.db").absolute())

    @classmethod
    def of_file(cls, file: Path, query: str = "") -> "TrackingStore":
        return cls(SQLITE + re.sub("[%?]", lambda found: quote(found[0]), file.as_posix()) + query)

    @property
    def sqlite_file(self) -> Path | None:
        if not self.uri.startswith(SQLITE):
            return None
        return Path(unquote(self.uri.removeprefix(SQLITE).partition("?")[0]))

    @property
    def is_server(self) -> bool:
        return self.uri.startswith("http")

    @property
    def is_database(self) -> bool:
        return self.uri.startswith(DATABASES)

    @property
    def project(self) -> Path:
        """The folder that has a database's artifacts, unless a server keeps them."""
        return self.sqlite_file.parent if self.sqlite_file else Path.cwd()

    @property
    def served_folder(self) -> Path | None:
        """A SQLite store's artifacts. `mlflow server` in the same folder also looks there."""
        return self.project / "mlartifacts" if self.sqlite_file else None

    def state(self) -> list[object] | None:
        """Return what changes whenever a SQLite store or its artifacts do. Others cannot tell."""
        if not (file := self.sqlite_file) or not file.is_file():
            return None
        stats = [path.stat() for path in (file, Path(f"{file}-wal")) if path.exists()]
        artifacts = sorted(path for each in ARTIFACT_FOLDERS for path in self.project.glob(each))
        return [self.uri, [(s.st_ino, s.st_size, s.st_mtime_ns) for s in stats], artifacts]

    @property
    def without_user(self) -> str:
        """A server's URL for a browser, which asks for the user and the password itself."""
        return re.sub("//.*@", "//", str(self), count=1, flags=re.S).rstrip("/")

    @property
    def has_password(self) -> bool:
        return bool(PASSWORD.search(self.uri))

    def without_password(self, text: str) -> str:
        """Replace this store's password in another library's message.

        A driver may quote it escaped or not, or take what follows an @ in it for the host.
        """
        found = [match[1] or match[2] for match in PASSWORD.finditer(self.uri)]
        forms = {form for each in found for form in (each, unquote(each), quote(unquote(each), ""))}
        forms |= {piece for each in found for piece in re.split("[@/?#]", each) if piece}
        for form in sorted(forms, key=len, reverse=True):
            text = re.sub(rf"(?<![^\W_]){re.escape(form)}(?![^\W_])", "***", text)
        return text

    def __str__(self) -> str:
        return PASSWORD.sub(mask_password, self.uri)

    __repr__ = __str__


def server_in_variable() -> TrackingStore | None:
    """Return the store in MLFLOW_TRACKING_URI if it is a server, even if an option overrides it."""
    store = TrackingStore(os.environ.get(VARIABLE, ""))
    return store if store.is_server else None


def describe_error(error: Exception, store: TrackingStore) -> str:
    """Return one line on why MLflow failed, without any password."""
    cause = str(error).strip() or type(error).__name__
    if isinstance(error, ModuleNotFoundError) and "psycopg" in str(error.name):
        cause += '. Install gpuacs with its extra "cluster", and write postgresql+psycopg2://'
    elif getattr(error, "error_code", None) == "UNAUTHENTICATED":
        cause = (
            "The server wants a user and a password that it knows. Set MLFLOW_TRACKING_USERNAME "
            "and MLFLOW_TRACKING_PASSWORD, or MLFLOW_TRACKING_TOKEN."
        )
    return gist(store.without_password((server_in_variable() or store).without_password(cause)))


def mask_password(found: re.Match[str]) -> str:
    start, end = (at - found.start() for at in found.span(found.lastindex or 0))
    return f"{found[0][:start]}***{found[0][end:]}"


def empty_database() -> bytes:
    """Return the content of a new SQLite store. MLflow takes 6 s to make one, so it is cached."""
    cached = cache_folder() / f"mlflow-{version('mlflow')}.bin"
    if content := load_code(cached):
        return content
    with scratch() as temporary:
        command = [sys.executable, "-P", "-c", CREATE]
        env = mlflow_environment() | temporary.environment
        done = subprocess.run(command, cwd=temporary.path, env=env, capture_output=True)
        if done.returncode:
            raise OSError(done.stderr.decode(errors="replace").strip().rpartition("\n")[2])
        return store_code(cached, (temporary.path / "new.db").read_bytes())


def create_sqlite(file: Path) -> None:
    """Create an empty SQLite store, unless another process does so first.

    MLflow leaves a store broken if its creation is interrupted or raced, so it is built elsewhere.
    """
    write_atomically(file, empty_database(), overwrite=False)


def raise_logged_error(record: logging.LogRecord) -> bool:
    """A logging filter that raises the exception that a message reports."""
    for argument in record.args or ():
        if isinstance(argument, Exception):
            raise argument
    return False


@contextmanager
def without_retries() -> Iterator[None]:
    """Make MLflow fail at once if it cannot connect to a database.

    It would otherwise log a warning and try again for 100 s, even with a wrong password, and it
    has no setting for that.
    """
    logger = logging.getLogger("mlflow.store.db.utils")
    logger.setLevel(logging.WARNING)
    logger.addFilter(raise_logged_error)
    try:
        yield
    finally:
        logger.removeFilter(raise_logged_error)
        logger.setLevel(logging.NOTSET)


@contextmanager
def mlflow_client(store: TrackingStore) -> Iterator[Any]:
    """Yield an MlflowClient. A missing SQLite store is first created."""
    if (file := store.sqlite_file) and not file.exists():
        create_sqlite(file)
    with environment(mlflow_environment()):
        import mlflow

        with without_retries():
            client = mlflow.MlflowClient(store.uri)
        yield client
