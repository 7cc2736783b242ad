"""A sweep's folder. It is the record; MLflow is a view of it."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from gpuacs.results.folder import ResultFolder
from gpuacs.text import yaml12
from gpuacs.version import __version__
from pipeline.study import Study

FORMAT_VERSION = 1
MANIFEST = "sweep.json"
FILES = ("study.yaml", "runs.parquet", "summary.parquet", "summary.csv")


@dataclass(frozen=True)
class SweepResult:
    """`runs` has a row for each run, and `summary` one for each configuration."""

    name: str
    folder: Path
    runs: pl.DataFrame
    summary: pl.DataFrame


def default_folder(name: str) -> Path:
    """A study's name is text, so it cannot lead out of results/."""
    return Path("results", re.sub(r"[^\w.+-]+", "-", name).strip(".-")[:60] or "study")


def sweep_folder(path: Path) -> ResultFolder:
    return ResultFolder(path, MANIFEST, FILES, FORMAT_VERSION)


def for_spreadsheets(table: pl.DataFrame) -> pl.DataFrame:
    """Text that a spreadsheet would take for a formula gets a leading apostrophe."""
    return table.with_columns(pl.col(pl.String).str.replace(r"^(\s*[=+\-@]|[\t\r])", "'$1"))


def save(result: SweepResult, study: Study) -> None:
    manifest = {"format_version": FORMAT_VERSION, "gpuacs_version": __version__, "name": study.name}
    with sweep_folder(result.folder).writing() as draft:
        (draft / MANIFEST).write_text(json.dumps(manifest, indent=2) + "\n")
        (draft / "study.yaml").write_text(yaml12.dump(study.settings()), "utf-8")
        result.runs.write_parquet(draft / "runs.parquet")
        result.summary.write_parquet(draft / "summary.parquet")
        for_spreadsheets(result.summary).write_csv(draft / "summary.csv")
