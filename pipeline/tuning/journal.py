"""The points that a search has been given, written down before they are tried.

Their runs are in the folder's parts, so the two together are all that a search needs to go on.
"""

import json
import logging
from pathlib import Path
from typing import Any

from gpuacs.errors import InputError
from gpuacs.inputs import Inputs
from pipeline import records, store
from pipeline.labels import as_text
from pipeline.resume.parts import write_whole
from pipeline.tracking.entries import key_of
from pipeline.tuning.dimensions import Span
from pipeline.tuning.search import Search
from pipeline.tuning.space import Point

log = logging.getLogger("gpuacs")

FORMAT_VERSION = 1


def search_key(search: Search, inputs: Inputs) -> str:
    """Equal for searches in which the same points give the same scores. Files count by content."""
    examples, domains = search.examples, [(d.name, d.domain) for d in search.space.dimensions]
    return key_of(
        [records.run_id(inputs.hash_of(each.scenario)) for each in examples.configurations],
        [(name, d.sizes) for name, d in domains],
        [(str(d.step), d.is_log) for _, d in domains if isinstance(d, Span)],
        as_text(search.goals.settings()),
        examples.repetitions,
    )


def is_point(point: Any, sizes: list[int]) -> bool:
    return all(
        type(at) is int and 0 <= at < size if size else 0 <= at <= 1
        for at, size in zip(point, sizes, strict=True)
    )


class Journal:
    def __init__(self, folder: Path, key: str, sizes: list[int]) -> None:
        self.path = folder / store.PARTS / f"search-{key}.json"
        self.points = self.read(sizes) if self.path.exists() else []

    def read(self, sizes: list[int]) -> list[Point]:
        try:
            stored = json.loads(self.path.read_bytes())
            is_newer = stored["format_version"] > FORMAT_VERSION
            if not is_newer and all(is_point(point, sizes) for point in stored["points"]):
                return list(stored["points"])
        except (ValueError, TypeError, KeyError, RecursionError):
            is_newer = False
        if is_newer:
            raise InputError(
                f"{self.path}: has format {stored['format_version']}, from a newer gpuacs; this "
                f"one reads format {FORMAT_VERSION}. Upgrade gpuacs, or choose another folder."
            )
        log.warning("%s is damaged, so it is set aside and the search begins again.", self.path)
        self.path.replace(self.path.with_suffix(".damaged"))
        return []

    def add(self, points: list[Point]) -> None:
        self.points += points
        content = {"format_version": FORMAT_VERSION, "points": self.points}
        write_whole(self.path, json.dumps(content).encode())
