"""Writing results into a folder without harming what else is there."""

import json
import os
import tempfile
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpuacs.errors import InputError

REPORT = "report.html"
REPORT_MARK = '<meta name="generator" content="gpuacs">'  # tells ours from a user's own file
DRAFT = ".draft-"


def flush(path: Path) -> None:
    """Put a file, or a folder's list of files, on the disk. A shared disk may only now be full."""
    is_folder = path.is_dir()
    with suppress(OSError) if is_folder else nullcontext():  # not every system flushes folders
        descriptor = os.open(path, os.O_RDONLY if is_folder else os.O_RDWR)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


def are_alike(new: Path, old: Path) -> bool:
    same_size = old.is_file() and old.stat().st_size == new.stat().st_size
    return same_size and old.read_bytes() == new.read_bytes()


@dataclass(frozen=True)
class ResultFolder:
    path: Path
    manifest: str  # a JSON file, which marks the folder as holding a result
    others: Collection[str]
    format_version: int
    extras: Collection[str] = ()  # files that this result has, but others of its kind may not
    extras_of: Callable[[dict[str, Any]], list[str]] | None = None  # by a stored manifest

    def stored_extras(self) -> list[str]:
        if not self.extras_of or self.stored_version() is None:
            return []
        return self.extras_of(json.loads((self.path / self.manifest).read_bytes()))

    def stored_version(self) -> int | None:
        try:
            manifest = json.loads((self.path / self.manifest).read_bytes())
            return int(manifest["format_version"]) if "gpuacs_version" in manifest else None
        except (OSError, ValueError, TypeError, KeyError):
            return None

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

    def check(self) -> None:
        """Refuse, before any work is done, a folder that is unwritable or has files in the way."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryDirectory(dir=self.path).cleanup()
        except OSError as error:
            cause = (
                "Is a file, not a folder" if isinstance(error, FileExistsError) else error.strerror
            )
            raise InputError(f"{self.path}: results cannot be written here: {cause}") from None
        version = self.stored_version()
        if version is not None and version > self.format_version:
            raise InputError(
                f"{self.path}: holds results of a newer gpuacs, in format {version}; this one "
                f"reads format {self.format_version}. Upgrade gpuacs, or choose another folder."
            )
        foreign = [name for name in self.extras if name not in self.stored_extras()]
        for name in (self.manifest, *self.others, *foreign) if version is None else foreign:
            if (self.path / name).exists():
                raise InputError(
                    f"{self.path / name}: would be overwritten, and is not from an earlier result "
                    "of this kind. Choose another folder."
                )

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """A draft folder. Its files replace an earlier result only once all are written.

        An earlier result that is the same to the byte stays, and so does its report.
        """
        self.check()
        with tempfile.TemporaryDirectory(dir=self.path, prefix=DRAFT) as draft:
            yield Path(draft)
            names = self.manifest, *self.others, *self.extras
            moves = {Path(draft, name): self.path / name for name in names}
            if all(are_alike(new, old) for new, old in moves.items()):
                return
            for new in moves:
                flush(new)
            if self.has_our_report():  # it tells of the earlier result
                (self.path / REPORT).unlink()
            for name in set(self.stored_extras()) - set(self.extras):
                (self.path / name).unlink(missing_ok=True)
            for new, old in moves.items():
                new.replace(old)
