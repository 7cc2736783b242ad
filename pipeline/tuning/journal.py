"""The points that a search has been given, written down before they are tried.

Their runs are in the folder's parts, so the two together are all that a search needs to go on.
"""

import logging
from pathlib import Path

from gpuacs.errors import InputError
from gpuacs.inputs import Inputs
from gpuacs.results.folder import PARTS
from gpuacs.storage import checksums
from gpuacs.storage.atomic import write_atomically
from pipeline.store.tables import run_id
from pipeline.study.labels import as_text
from pipeline.tracking.records import key_of
from pipeline.tuning.dimensions import Span
from pipeline.tuning.search import Search
from pipeline.tuning.space import Point

log = logging.getLogger("gpuacs")

FORMAT_VERSION = 2


def search_key(search: Search, inputs: Inputs) -> str:
    """Equal for searches in which the same points give the same scores. Files count by content."""
    examples, domains = search.examples, [(d.name, d.domain) for d in search.space.dimensions]
    return key_of(
        [run_id(inputs.hash_of(each.scenario)) for each in examples.configurations],
        [(name, d.sizes) for name, d in domains],
        [(*map(str, d.bounds), str(d.step), d.is_log) for _, d in domains if isinstance(d, Span)],
        as_text(search.goals.settings()),
        examples.repetitions,
    )


class Journal:
    def __init__(self, folder: Path, key: str) -> None:
        self.path = folder / PARTS / f"search-{key}.json"
        self.points = self.read() if self.path.exists() else []

    def read(self) -> list[Point]:
        if (stored := checksums.unsealed(self.path.read_bytes())) is None:
            log.warning("%s is damaged, so it is set aside and the search begins again.", self.path)
            self.path.replace(self.path.with_suffix(".damaged"))
            return []
        if stored["format_version"] > FORMAT_VERSION:
            raise InputError(
                f"{self.path}: has format {stored['format_version']}, from a newer gpuacs; this "
                f"one reads format {FORMAT_VERSION}. Upgrade gpuacs, or choose another folder."
            )
        return list(stored["points"])

    def add(self, points: list[Point]) -> None:
        self.points += points
        content = {"format_version": FORMAT_VERSION, "points": self.points}
        write_atomically(self.path, checksums.sealed(content))
