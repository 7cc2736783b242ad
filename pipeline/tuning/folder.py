"""A tuning's files. Its confirmation is stored in the same folder, as an ordinary sweep."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from gpuacs.inputs import Inputs
from gpuacs.results.attachments import InputSnapshot
from gpuacs.results.folder import ResultFolder
from gpuacs.results.metrics import REPORTED
from gpuacs.scenario.model import Scenario
from gpuacs.storage.manifests import SWEEP, TUNING
from gpuacs.text import yaml12
from gpuacs.version import __version__
from pipeline.store.folder import (
    GROUPS_FILE,
    SWEEP_FILES,
    add_sweep,
    as_parquet,
    for_spreadsheets,
    later_files,
)
from pipeline.store.tables import axis_column, run_id
from pipeline.study.labels import as_text
from pipeline.study.settings import SERVERS
from pipeline.sweeping import SweepRunner
from pipeline.tracking.messages import key_of
from pipeline.tuning.dimensions import Simplex, Span
from pipeline.tuning.search import Search
from pipeline.tuning.trials import Trial

TUNING_FORMAT = 3
BEST = "best.yaml"
TRIAL_FILES = ("trials.parquet", "trials.csv")
ENDS = ("mean", "ci_low", "ci_high")


@dataclass(frozen=True)
class TuneResult:
    """`trials` has a row for each trial, and `confirmation` one for each finalist and baseline.

    `best` is None if no trial met the constraints. `is_confirmed` says whether it finished its
    runs on unseen seeds, and met the constraints there.
    """

    name: str
    folder: Path
    best: Scenario | None
    is_confirmed: bool
    trials: pl.DataFrame
    confirmation: pl.DataFrame


def tune_folder(path: Path, has_best: bool = True) -> ResultFolder:
    def extras_of(manifest: dict[str, Any]) -> list[str]:
        return [BEST] * bool(manifest.get("best_trial")) + later_files(manifest)

    others = *TRIAL_FILES, SWEEP, *SWEEP_FILES
    return ResultFolder(
        path, TUNING, others, TUNING_FORMAT, [*[BEST] * has_best, GROUPS_FILE], extras_of
    )


def search_key(search: Search, inputs: Inputs) -> str:
    """Return the id of a search's journal: a hash of all that decides a point's scores."""
    examples, domains = search.examples, [(d.name, d.domain) for d in search.space.dimensions]
    return key_of(
        TUNING_FORMAT,
        [run_id(inputs.hash_of(each.scenario)) for each in examples.configurations],
        [(name, d.sizes) for name, d in domains],
        [(*map(str, d.bounds), str(d.step_size), d.log) for _, d in domains if isinstance(d, Span)],
        as_text(search.goals.settings()),
        examples.repetitions,
    )


def value_columns(search: Search, trials: list[Trial]) -> list[pl.Series]:
    columns: dict[str, list[Any]] = {}
    for each in search.space.dimensions:
        values = [trial.values[each.name] for trial in trials]
        if isinstance(each.domain, Simplex):
            columns |= {f"{each.name}.{n}": [v[n] for v in values] for n in each.domain.names}
        else:
            columns[each.name] = values
    return [axis_column(name, values) for name, values in columns.items()]


def trials_table(search: Search, trials: list[Trial], front: list[Trial]) -> pl.DataFrame:
    goals, on_front = search.goals, {trial.number for trial in front}
    servers = [(t.scores or {}).get(SERVERS) for t in trials]
    names = [f"{name}_{end}" for name in (*REPORTED, *search.examples.percentiles) for end in ENDS]
    means = {name: [t.summary and t.summary[name] for t in trials] for name in names}
    return pl.DataFrame(
        [
            pl.Series("trial", [t.number for t in trials], pl.Int64),
            *value_columns(search, trials),
            pl.Series("status", [t.status for t in trials], pl.String),
            pl.Series("error", [t.error for t in trials], pl.String),
            pl.Series("feasible", [bool(t.scores and not goals.broken(t.scores)) for t in trials]),
            pl.Series("on_front", [t.number in on_front for t in trials]),
            *([pl.Series(SERVERS, servers, pl.Int64)] * (SERVERS in goals.places)),
            *(pl.Series(name, values, pl.Float64) for name, values in means.items()),
        ]
    )


def save_tuning(result: TuneResult, description: dict[str, Any], confirmation: SweepRunner) -> None:
    """Store a search together with its confirmation. An earlier one that differs is kept too."""
    manifest = {"format_version": TUNING_FORMAT, "gpuacs_version": __version__} | description
    inputs, (sweep, distributions) = confirmation.sweep.inputs, confirmation.tables()
    with tune_folder(result.folder, result.best is not None).writing(keep_earlier=True) as draft:
        add_sweep(draft, sweep, confirmation.study, distributions, inputs)
        (draft.path / TUNING).write_text(json.dumps(manifest, indent=2) + "\n")
        (draft.path / "trials.parquet").write_bytes(as_parquet(result.trials))
        (draft.path / "trials.csv").write_bytes(
            for_spreadsheets(result.trials).write_csv().encode()
        )
        if result.best:
            settings = draft.settings_of(
                result.best, InputSnapshot(inputs.policies, inputs.checksums)
            )
            draft.note_orders(result.best, [inputs.hash_of(result.best)])
            (draft.path / BEST).write_text(yaml12.dump(settings), "utf-8")
