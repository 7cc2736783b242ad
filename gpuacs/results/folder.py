"""Writing results into a folder without harming what else is there."""

import json
import logging
import os
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

from gpuacs.errors import InputError
from gpuacs.results.attachments import Draft, attachments_of
from gpuacs.results.exports import replace_exports
from gpuacs.results.upgrades import UNLISTED_FILES, has_checksums
from gpuacs.storage.atomic import DiskFullError, drafting, explaining_full_disk, publish, write_lock
from gpuacs.storage.checksums import CHECKSUMS, Checksums, damage_to, of_file
from gpuacs.storage.manifests import RUN, SWEEP, TUNING, version_of
from gpuacs.storage.urls import local_folder

log = logging.getLogger("gpuacs")

KINDS = {RUN: "a run", SWEEP: "a sweep", TUNING: "a tuning"}
PARTS, EARLIER = "parts", "earlier"
LOCK, LEASE = ".sweep.lock", ".sweep.lease"  # the lease exists only until its sweep ends
REPORT = "report.html"
REPORT_MARK = '<meta name="generator" content="gpuacs">'  # tells ours from a user's own file


def damaged_files(folder: Path) -> list[Path]:
    """Return the files of the folder's result that are missing, or fail their checksums."""
    if recorded := Checksums.read(folder):
        return [folder / name for name in recorded.failing(folder)]
    return [folder / CHECKSUMS] if has_checksums(folder) else []


def journals_in(folder: Path) -> list[Path]:
    """Return the journals of the folder's searches. Those of formats 1 and 2 end in .json."""
    found = (folder / PARTS).glob("search-*")
    return sorted(path for path in found if path.suffix in (".json", ".jsonl"))


def kinds_in(folder: Path) -> list[str]:
    """Return the manifests of the folder's results, or else of one that has been begun."""
    listed = (Checksums.read(folder) or Checksums()).files
    present = [name for name in KINDS if (folder / name).exists()]
    found = [name for name in present if name in listed or version_of(folder / name) is not None]
    if TUNING in found:  # its confirmation is stored as a sweep
        return [name for name in found if name != SWEEP]
    if not found and journals_in(folder):
        return [TUNING]
    return found or [SWEEP] * any((folder / PARTS).glob("runs-*.parquet"))


@dataclass(frozen=True)
class ResultFolder:
    """A folder for one kind of result, with the names of the files that such a result has."""

    path: Path
    manifest: str  # a JSON file, which marks the folder as holding a result
    others: Collection[str]
    format_version: int
    extras: Collection[str] = ()  # files that this result has, but others of its kind may not
    extras_of: Callable[[dict[str, Any]], list[str]] | None = None  # a stored result's extras

    def stored_version(self) -> int | None:
        return version_of(self.path / self.manifest)

    def stored_extras(self) -> list[str]:
        if not self.extras_of or self.stored_version() is None:
            return []
        return self.extras_of(json.loads((self.path / self.manifest).read_bytes()))

    def stored_files(self) -> set[str]:
        """Return the names of the earlier result's files, but for its report and attachments."""
        if recorded := Checksums.read(self.path):
            return {CHECKSUMS, *recorded.files} - set(attachments_of(recorded.files))
        if self.stored_version() is None:
            return set()
        lost = [CHECKSUMS] * has_checksums(self.path)
        return {self.manifest, *self.others, *self.stored_extras(), *lost}

    def has_our_report(self) -> bool:
        try:
            with (self.path / REPORT).open("rb") as file:
                return REPORT_MARK.encode() in file.read(1024)
        except OSError:
            return False

    def check_report(self) -> None:
        if (self.path / REPORT).exists() and not self.has_our_report():
            raise InputError(
                f"{self.path / REPORT}: would be overwritten, and gpuacs did not write it. "
                "Move it, or choose another folder."
            )

    def write_exports(self, files: Mapping[str, bytes]) -> None:
        """Replace the report's tables and plots with these. A user's own files are left alone."""
        with write_lock(self.path):
            replace_exports(self.path, files)

    def check(self) -> None:
        """Refuse, before any work is done, a folder that is unwritable or has files in the way."""
        make_writable(path := local_folder(self.path))
        replace(self, path=path).check_contents()

    def check_contents(self) -> None:
        if other := [kind for kind in kinds_in(self.path) if kind != self.manifest]:
            raise InputError(
                f"{self.path}: holds {KINDS[other[-1]]}, and cannot hold {KINDS[self.manifest]} "
                "too. Choose another folder, or delete this one."
            )
        if self.manifest == RUN and (self.path / LEASE).exists():
            raise InputError(f"{self.path}: a sweep has begun here. Choose another folder.")
        if (version := self.stored_version() or 0) > self.format_version:
            if (manifest := self.path / self.manifest) in damaged_files(self.path):
                log.warning("%s", damage_to(manifest))
            raise InputError(
                f"{self.path}: holds results of a newer gpuacs, in format {version}; this one "
                f"reads format {self.format_version}. Upgrade gpuacs, or choose another folder."
            )
        ours = self.stored_files()
        for name in (self.manifest, *self.others, *self.extras, CHECKSUMS):
            if name not in ours and (self.path / name).exists():
                raise InputError(
                    f"{self.path / name}: would be overwritten, and is not from an earlier result "
                    "of this kind. Choose another folder."
                )

    def unchecked_files(self) -> list[Path]:
        """Return the result's parts and policies, if it has no checksums that list them."""
        patterns = () if has_checksums(self.path) else UNLISTED_FILES
        return [path for pattern in patterns for path in self.path.glob(pattern)]

    def copy_earlier(self, names: set[str], draft: Path) -> Path:
        """Add these files and their attachments to a draft, as the next of `earlier/`."""
        places = (Path(EARLIER, str(number)) for number in count(1))
        place = next(each for each in places if not os.path.lexists(self.path / each))
        (draft / place).mkdir(parents=True)
        named = [self.path / name for name in names if name.endswith(".yaml")]
        texts = [path.read_text("utf-8", errors="replace") for path in named]
        for name in names.union(attachments_of(texts)):
            if (self.path / name).is_file():
                shutil.copyfile(self.path / name, draft / place / name)
        return self.path / place

    @contextmanager
    def writing(self, keep_earlier: bool = False) -> Iterator[Draft]:
        """Yield a draft, whose files replace an earlier result only once all are written.

        With `keep_earlier`, that result moves to `earlier/`. If it is the same to the byte, it
        stays, and so do its report and its exports.
        """
        make_writable(self.path)
        with drafting(self.path) as path:
            self.check_contents()
            yield (draft := Draft(path))
            draft.checksums.files.update({f.name: of_file(f) for f in sorted(path.iterdir())})
            if Checksums.read(self.path) == draft.checksums and not damaged_files(self.path):
                return
            draft.checksums.write(path)
            earlier = {name for name in self.stored_files() if (self.path / name).is_file()}
            earlier.update([REPORT] * self.has_our_report())
            unchecked = self.unchecked_files() if keep_earlier else []
            kept_in = self.copy_earlier(earlier, path) if keep_earlier and earlier else None
            publish(path, earlier - {CHECKSUMS, *draft.checksums.files})
            replace_exports(self.path, {})
        if kept_in:
            for old in unchecked:
                (new := kept_in / old.relative_to(self.path)).parent.mkdir(exist_ok=True)
                (shutil.move if old.parent.name == PARTS else shutil.copyfile)(old, new)
            log.info("The earlier results are now in %s", kept_in)


def make_writable(folder: Path) -> None:
    """Make the folder if it is missing, and clear away what killed commands left in it."""
    try:
        with explaining_full_disk(folder):
            folder.mkdir(parents=True, exist_ok=True)
        with drafting(folder):
            pass
    except DiskFullError:
        raise
    except OSError as error:
        cause = "Is a file, not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(f"{folder}: results cannot be written here: {cause}") from None
