"""A search's Optuna study, stored in its folder as one of Optuna's journal files.

The study has each trial that was scored, and the latest batch of points. With the runs in the
folder's parts, that is all that a search needs to resume.
"""

import logging
import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.storages.journal import JournalFileBackend, JournalFileOpenLock, JournalStorage

from gpuacs.results.folder import PARTS
from gpuacs.storage.checksums import with_checksum
from pipeline.store.parts import is_intact_journal
from pipeline.study.labels import as_text
from pipeline.tuning.goals import Goals
from pipeline.tuning.search import Search
from pipeline.tuning.space import Point
from pipeline.tuning.trials import Trial

log = logging.getLogger("gpuacs")

UNSCORED_SHORTFALL = 1e9  # how far a trial without scores counts as being from its constraints


@contextmanager
def quiet_optuna() -> Iterator[None]:
    before = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        yield
    finally:
        optuna.logging.set_verbosity(before)


class ChecksummedFile(JournalFileBackend):
    """Adds a checksum to each line, since Optuna would take a changed digit for a real point."""

    def append_logs(self, logs: list[dict[str, Any]]) -> None:
        super().append_logs([with_checksum(each) for each in logs])


def open_study(path: Path, objectives: int) -> optuna.Study:
    """Load the study at this path, or create one. The caller must hold the folder's lock."""
    if path.exists() and not is_intact_journal(path):
        log.warning("%s is damaged, so it is set aside and the search begins again.", path)
        path.replace(path.with_suffix(".damaged"))
    path.parent.mkdir(exist_ok=True)
    Path(f"{path}.lock").unlink(missing_ok=True)  # after a kill, Optuna would wait 30 s for it
    storage = JournalStorage(ChecksummedFile(str(path), JournalFileOpenLock(str(path))))
    if optuna.get_all_study_names(storage):
        return optuna.load_study(study_name=None, storage=storage)
    with quiet_optuna():
        return optuna.create_study(storage=storage, directions=["maximize"] * objectives)


class Journal:
    def __init__(self, folder: Path, key: str, search: Search) -> None:
        self.study = open_study(
            folder / PARTS / f"search-{key}.jsonl", len(search.goals.objectives)
        )
        self.axes: dict[str, BaseDistribution] = {
            str(index): CategoricalDistribution(range(size)) if size else FloatDistribution(0, 1)
            for index, size in enumerate(search.space.sizes)
        }
        start, batch = self.study.user_attrs.get("latest_batch", (0, []))
        earlier = self.study.get_trials(deepcopy=False)[:start]
        self.points: list[Point] = [self.point_of(each.params) for each in earlier] + batch

    def point_of(self, params: dict[str, Any]) -> Point:
        return [params[name] for name in self.axes]

    def add_batch(self, points: list[Point]) -> None:
        """Store points before they are tried, in one line, so that a kill cannot split a batch."""
        if points:
            self.study.set_user_attr("latest_batch", (len(self.points), points))
            self.points += points

    def add_scores(self, trials: list[Trial], goals: Goals) -> None:
        """Given all the trials so far, store those that the study lacks."""
        for trial in trials[len(self.study.get_trials(deepcopy=False)) :]:
            scores = trial.scores
            finished = optuna.trial.create_trial(
                params=dict(zip(self.axes, trial.point, strict=True)),
                distributions=self.axes,
                values=goals.gains(scores) if scores else [-math.inf] * len(goals.objectives),
                constraints={
                    "shortfall": goals.shortfall(scores) if scores else UNSCORED_SHORTFALL
                },
                user_attrs={key: as_text(value) for key, value in trial.values.items()},
            )
            self.study.add_trial(finished)
