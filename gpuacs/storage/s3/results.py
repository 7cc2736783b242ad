"""A results folder in S3, which a command works on through a local copy.

The files of parts/ are uploaded as they appear, so that a killed sweep can resume. The others
belong together, and S3 cannot rename. So they go to a draft, which one write then declares ready,
and are copied into place from there. After a kill, readers use a ready draft, and the next writer
finishes the move.
"""

import json
import logging
import re
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from gpuacs.errors import InputError
from gpuacs.storage import urls
from gpuacs.storage.atomic import recover_drafts
from gpuacs.storage.s3 import client
from gpuacs.storage.s3.client import FOLDER, S3Error
from gpuacs.storage.s3.lease import Lease
from gpuacs.storage.versions import version

log = logging.getLogger("gpuacs")

OWN = ".gpuacs"  # exists only while a command writes, or after it was killed
LEASE, READY, DRAFT = f"{OWN}/lease", f"{OWN}/ready.json", f"{OWN}/draft"
PARTS, EARLIER = "parts/", "earlier"
SUBFOLDERS = ("parts", "plots", "mlartifacts")
RESULT_FILE = re.compile(r"[^/]+\.(json|yaml|parquet|csv|html|py)|mlflow\.db(-wal)?")
UNFINISHED = re.compile(r".*/\.draft-.*|.*\.lock")
RUNS = re.compile(r"parts/runs-\d+-[0-9a-f]{32}\.parquet")  # named by their content
UPLOAD_SECONDS = 1.0
DOWNLOAD_TRIES = 3  # while another command replaces the result

OPEN: dict[Path, "RemoteFolder"] = {}  # those that this process is writing


def is_stored(name: str) -> bool:
    """Return whether a file of a copy belongs in S3, as locks and drafts do not."""
    is_in_subfolder = name.partition("/")[0] in (*SUBFOLDERS, EARLIER)
    return not UNFINISHED.fullmatch(name) if is_in_subfolder else bool(RESULT_FILE.fullmatch(name))


def files_under(key: str) -> dict[str, str]:
    """Return the ETag of each file in a folder and its subfolders, by its path from there."""
    found: dict[str, str] = {}
    for name, etag in client.listing(key).items():
        if etag == FOLDER:
            found |= {f"{name}/{n}": each for n, each in files_under(f"{key}/{name}").items()}
        elif name != ".":
            found[name] = etag
    return found


class RemoteFolder:
    """A copy, and which of its files S3 has. Files that gpuacs did not change are never touched."""

    def __init__(self, path: Path) -> None:
        self.path, self.url = path, urls.name_of(path)
        self.key = self.url.removeprefix("s3://")
        self.lease = Lease(f"{self.key}/{LEASE}", self.url)
        self.sent: dict[str, object] = {}  # the version of each local file that S3 has too
        self.turn = threading.Lock()

    def ready_draft(self) -> dict[str, list[str]]:
        """Return the names that a complete draft adds and removes, if there is one."""
        try:
            stored = json.loads(client.read(f"{self.key}/{READY}"))
        except FileNotFoundError:
            return {"added": [], "removed": []}
        return {
            kind: [n for n in stored[kind] if not {"", ".."} & set(n.split("/"))]
            for kind in ("added", "removed")
        }

    def stored(self) -> tuple[dict[str, str], dict[str, tuple[str, str]]]:
        """Return the folder's listing, and the key and the ETag of each file that is needed."""
        if "." in (top := client.listing(self.key)):
            raise InputError(f"{self.url}: is a file, not a folder")
        files = {n: etag for n, etag in top.items() if etag != FOLDER and RESULT_FILE.fullmatch(n)}
        for folder in filter(top.__contains__, SUBFOLDERS):
            files |= {f"{folder}/{n}": e for n, e in files_under(f"{self.key}/{folder}").items()}
        sources = {name: (f"{self.key}/{name}", etag) for name, etag in files.items()}
        if top.pop(OWN, None) is not None:
            draft = self.ready_draft()
            sources = {name: each for name, each in sources.items() if name not in draft["removed"]}
            sources |= {name: (f"{self.key}/{DRAFT}/{name}", "") for name in draft["added"]}
        return top, sources

    def download(self) -> None:
        """Make the copy what S3 has. The folders of earlier/ are left empty."""
        for _ in range(DOWNLOAD_TRIES):
            shutil.rmtree(self.path, ignore_errors=True)
            top, sources = self.stored()
            with suppress(FileNotFoundError):
                pairs = [(key, self.path / name) for name, (key, _) in sources.items()]
                client.for_each(pairs, lambda pair: client.download(*pair))
                if self.lease.etag or but_for_parts(self.stored()[1]) == but_for_parts(sources):
                    break
        else:
            raise InputError(f"{self.url}: keeps changing, since a command is writing here")
        if top:
            self.path.mkdir(parents=True, exist_ok=True)
        for name in client.listing(f"{self.key}/{EARLIER}") if EARLIER in top else ():
            (self.path / EARLIER / name).mkdir(parents=True, exist_ok=True)
        self.sent = self.versions(self.path.rglob("*"))

    def versions(self, paths: Iterator[Path]) -> dict[str, object]:
        named = {path.relative_to(self.path).as_posix(): path for path in paths}
        return {
            name: version(path)
            for name, path in named.items()
            if is_stored(name) and path.is_file()
        }

    def send_part(self, name: str, stamp: object) -> None:
        content = (self.path / name).read_bytes()
        if name.endswith(".jsonl"):  # a search may be in the middle of a line
            content = content[: content.rfind(b"\n") + 1]
        client.write(f"{self.key}/{name}", content)
        self.sent[name] = stamp

    def send_parts(self) -> None:
        """Upload the new parts, and then delete those that were merged into others.

        A look at the folder may miss both a merged part and its sources. So nothing is deleted
        unless a second look agrees. Without the lease, runs are only added.
        """
        found = self.versions((self.path / PARTS).glob("*"))
        is_steady = found.keys() == self.versions((self.path / PARTS).glob("*")).keys()
        new = [name for name in found if found[name] != self.sent.get(name)]
        new = [name for name in new if self.lease.etag or RUNS.fullmatch(name)]
        try:
            client.for_each(new, lambda name: self.send_part(name, found[name]))
        except FileNotFoundError:  # it has just been merged
            return
        gone = {name for name in self.sent if RUNS.fullmatch(name) and name not in found}
        if gone and is_steady and self.lease.renew():
            client.for_each(gone, self.delete)

    def delete(self, name: str) -> None:
        client.delete(f"{self.key}/{name}")
        self.sent.pop(name, None)

    def send_parts_until(self, ended: threading.Event) -> None:
        is_failing = False
        while not ended.wait(UPLOAD_SECONDS):
            try:
                with self.turn, suppress(FileNotFoundError):
                    self.send_parts()
                is_failing = False
            except S3Error as error:
                if not is_failing:
                    log.warning("%s The runs go on, and are sent once it works again.", error)
                is_failing = True

    def publish(self, with_mlflow: bool = False) -> None:
        """Send all that has changed. MLflow's store is sent only once nothing writes to it."""
        with self.turn:
            self.lease.renew()
            self.send_parts()
            recover_drafts(self.path)
            found = self.versions(self.path.rglob("*"))
            changed = {n for n in (*found, *self.sent) if found.get(n) != self.sent.get(n)}
            names = sorted(n for n in changed if with_mlflow or not n.startswith("ml"))
            if not names:
                return
            added = [name for name in names if name in found]
            self.check_lease()
            client.for_each(
                added, lambda n: client.upload(self.path / n, f"{self.key}/{DRAFT}/{n}")
            )
            self.check_lease()
            draft = {"added": added, "removed": [name for name in names if name not in found]}
            client.write(f"{self.key}/{READY}", json.dumps(draft).encode())
            self.finish_draft()
            self.sent |= {name: found[name] for name in added}

    def check_lease(self) -> None:
        if not self.lease.renew():
            raise S3Error(f"{self.url}: another command took it over while this one was silent.")

    def finish_draft(self) -> None:
        """Move a ready draft into place, and delete any other. This is safe to repeat."""
        draft, within = self.ready_draft(), f"{self.key}/{DRAFT}"
        client.for_each(draft["added"], lambda n: client.copy(f"{within}/{n}", f"{self.key}/{n}"))
        client.for_each(draft["removed"], self.delete)
        if draft["added"] or draft["removed"]:
            client.delete(f"{self.key}/{READY}")
        client.for_each(files_under(within), lambda name: client.delete(f"{within}/{name}"))

    def publish_or_keep(self) -> None:
        """Send the rest. If that fails, keep the copy where the program's end leaves it alone."""
        try:
            self.publish(with_mlflow=True)
        except S3Error as error:
            if self.versions(self.path.rglob("*")) == self.sent:
                return
            kept = Path(tempfile.mkdtemp(prefix="gpuacs_unsent_"), self.path.name)
            raise OSError(
                f"{error} Not all the results are there. All are in {self.path.rename(kept)}"
            ) from None


def but_for_parts(sources: dict[str, tuple[str, str]]) -> dict[str, tuple[str, str]]:
    return {name: each for name, each in sources.items() if not name.startswith(PARTS)}


@contextmanager
def in_background(work: Callable[[threading.Event], None]) -> Iterator[None]:
    """Do some work in a thread. It is given an event that is set when it should end."""
    thread = threading.Thread(target=work, args=[ended := threading.Event()], daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


@contextmanager
def synchronised(path: Path, keep: bool) -> Iterator[None]:
    """Do what `urls.writing` describes. Within another such block, do nothing."""
    if path in OPEN:
        yield
        return
    folder = RemoteFolder(path)
    with ExitStack() as stack:
        if not keep:
            stack.callback(shutil.rmtree, path, ignore_errors=True)
        folder.stored()  # its errors name the folder, and not the lease
        folder.lease.acquire()
        stack.callback(folder.lease.release)
        stack.enter_context(in_background(folder.lease.keep_until))
        folder.finish_draft()
        folder.download()
        OPEN[path] = folder
        stack.callback(OPEN.pop, path)
        stack.callback(folder.publish_or_keep)
        stack.enter_context(in_background(folder.send_parts_until))
        yield
