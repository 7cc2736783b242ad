"""The lines of Slurm's files: comments, continuations, includes and Key=Value pairs."""

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from gpuacs.errors import InputError, quoted
from gpuacs.storage.urls import local_file, matching
from gpuacs.text.files import MIB
from gpuacs.text.source import Source

MAX_BYTES = 64 * MIB  # of a file, and of all that it includes
MAX_DEPTH = 16
MAX_INCLUDES = 1000
COMMENT = re.compile(r"(?<!\\)#.*")
# A value may follow its = after a blank, unless it is the next pair. The values of some keys are
# lists of pairs themselves, such as bf_interval=60,bf_window=2880.
PAIR = re.compile(
    r"""(?ix) \s* (?=(?P<list>\w*(?:Parameters|WeightTRES|Weights)\b))?
    (?P<key>[\w.]++) \s* \+?= (?:\s++(?(list)|(?![\w.]++=)))?
    (?:"(?P<quoted>[^"]*+)"|(?P<bare>[^\s"]\S*+)|) (?=\s|$)"""
)
INCLUDE = re.compile(r'(?i)include\s+"?([^"=]+)"?')
CLUSTER_NAME = re.compile(r'(?i)ClusterName\s*=\s*"?([^\s"]+)')


class Line(NamedTuple):
    path: Path
    number: int
    text: str

    @property
    def place(self) -> str:
        return f"{self.path}:{self.number}"

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.place}: {cause}")

    @contextmanager
    def blamed(self, key: str = "") -> Iterator[None]:
        """Give this line, and the key, as the place of a ValueError that is raised in the block."""
        try:
            yield
        except InputError:
            raise
        except ValueError as error:
            raise self.error(f"{key}: {error}" if key else str(error)) from None

    def pairs(self) -> list[tuple[str, str]]:
        """Return the line's keys and values, in order."""
        found, at, text = [], 0, self.text.strip()
        while at < len(text):
            if not (pair := PAIR.match(text, at)):
                rest = text[at:].strip()
                fault = "has an unclosed quote" if rest.count('"') % 2 else "is not Key=Value"
                raise self.error(f"{quoted(rest)} {fault}")
            found.append((pair["key"], pair["quoted"] or pair["bare"] or ""))
            at = pair.end()
        return found


def without_comment(text: str) -> str:
    return COMMENT.sub("", text)


def lines_of(
    path: Path, may_be_empty: bool = True, uncomment: Callable[[str], str] = without_comment
) -> Iterator[Line]:
    """Yield a file's lines that are not blank, without comments and with continuations joined."""
    source = Source(path, MAX_BYTES)
    text = source.text()
    if text.strip() or not may_be_empty:
        source.check_readable()
    held: list[str] = []
    for number, raw in enumerate([*text.split("\n"), ""], 1):
        line = uncomment(raw).replace("\\#", "#").replace("\xa0", " ").rstrip()
        held.append(line.removesuffix("\\"))
        if not line.endswith("\\"):
            if (joined := "".join(held)).strip():
                yield Line(path, number - len(held) + 1, joined)
            held = []


@dataclass
class Includes:
    """Reads configuration files with the files that they include, and remembers which."""

    folder: Path  # of slurm.conf, from which relative paths start
    paths: list[Path] = field(default_factory=list)
    cluster: str = ""
    size: int = 0

    def located(self, name: str) -> list[Path]:
        """Find included files. A site's files are often copied away from their absolute paths."""
        given = Path(name.replace("%c", self.cluster))
        tails = [Path(*given.parts[start:]) for start in range(1, len(given.parts))]
        for path in (self.folder / each for each in [given, *tails * given.is_absolute()]):
            if "*" in path.name and (found := matching(path.parent, path.name)):
                return [*map(local_file, found)]
            if (path := local_file(path)).exists():
                return [path]
        raise ValueError(f"there is no file {quoted(name)}. Copy it to {self.folder}.")

    def lines(self, path: Path, within: tuple[Path, ...] = ()) -> Iterator[Line]:
        self.paths.append(path)
        within = (*within, path.resolve())
        for line in lines_of(path):
            text = line.text.strip()
            self.size += len(text)
            if named := CLUSTER_NAME.match(text):
                self.cluster = named[1].lower()
            if not (include := INCLUDE.fullmatch(text)):
                yield line
                continue
            try:
                included = self.located(include[1].strip())
            except (OSError, ValueError) as error:
                raise line.error(f"Include: {error}") from None
            for other in included:
                self.check(line, other, within)
                yield from self.lines(other, within)

    def check(self, line: Line, included: Path, within: tuple[Path, ...]) -> None:
        if included.resolve() in within:
            raise line.error(f"Include: {included.name} would include itself")
        if len(within) >= MAX_DEPTH:
            raise line.error(f"Include: files are nested past the limit of {MAX_DEPTH}")
        if len(self.paths) > MAX_INCLUDES or self.size > MAX_BYTES:
            limit = f"{MAX_INCLUDES:,} files or {MAX_BYTES // MIB} MiB"
            raise line.error(f"Include: the files go past the limit of {limit}")
