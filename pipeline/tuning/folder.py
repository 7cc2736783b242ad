"""What a search adds to its folder. The confirmation is stored there as any sweep is."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from gpuacs.results.attachments import InputSnapshot
from gpuacs.results.folder import ResultFolder
from gpuacs.results.metrics import REPORTED
from gpuacs.scenario.model import Scenario
from gpuacs.storage.manifests import SWEEP, TUNING
from gpuacs.text import yaml12
from gpuacs.version import __version__
from pipeline.store.folder import SWEEP_FILES, add_sweep, as_parquet, for_spreadsheets
from pipeline.store.tables import axis_column
from pipeline.sweeping import SweepRunner
from pipeline.tuning.dimensions import Simplex
from pipeline.tuning.goals import SERVERS
from pipeline.tuning.search import Search
from pipeline.tuning.trials import Trial

FORMAT_VERSION = 2
MANIFEST, BEST = TUNING, "best.yaml"
TABLES = ("trials.parquet", "trials.csv")
MEANS = [f"{name}_{end}" for name in REPORTED for end in ("mean", "ci_low", "ci_high")]


@dataclass(frozen=True)
class TuneResult:
    """`trials` has a row for each trial, and `confirmation` one for each finalist and rival.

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
        return [BEST] if manifest.get("best_trial") else []

    others = *TABLES, SWEEP, *SWEEP_FILES
    return ResultFolder(path, MANIFEST, others, FORMAT_VERSION, [BEST] * has_best, extras_of)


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
    means = {name: [t.summary and t.summary[name] for t in trials] for name in MEANS}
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


def save(result: TuneResult, facts: dict[str, Any], confirmation: SweepRunner) -> None:
    """Store a search together with its confirmation. An earlier one that differs is kept too."""
    manifest = {"format_version": FORMAT_VERSION, "gpuacs_version": __version__} | facts
    inputs, (sweep, distributions) = confirmation.sweep.inputs, confirmation.tables()
    with tune_folder(result.folder, result.best is not None).writing(keep_earlier=True) as draft:
        add_sweep(draft, sweep, confirmation.study, distributions, inputs)
        (draft.path / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")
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
