"""A sweep's folder. It is the record; MLflow is a view of it."""

import io
import json
import re
from dataclasses import asdict, dataclass
from pathlib import Path

import polars as pl

from gpuacs.results.attachments import save_attachments
from gpuacs.results.folder import ResultFolder
from gpuacs.text import yaml12
from gpuacs.version import __version__
from pipeline.conditions import Condition, conditions
from pipeline.question import Question
from pipeline.study import Study

FORMAT_VERSION = 2  # 1 had no parts, and no device in runs.parquet
MANIFEST = "sweep.json"
PARTS = "parts"
FILES = ("study.yaml", "runs.parquet", "distributions.parquet", "summary.parquet", "summary.csv")


@dataclass(frozen=True)
class Manifest:
    """What a report needs to know of the study, without the files that the study names."""

    format_version: int
    gpuacs_version: str
    name: str
    question: Question
    changes: list[str]
    conditions: list[Condition]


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


def as_parquet(table: pl.DataFrame, **metadata: str) -> bytes:
    """Python writes the file, since Polars's errors do not say that a disk is full."""
    content = io.BytesIO()
    table.rechunk().write_parquet(content, metadata=metadata or None)
    return content.getvalue()


def save(result: SweepResult, study: Study, distributions: pl.DataFrame) -> None:
    manifest = Manifest(
        FORMAT_VERSION, __version__, study.name, study.question, study.changes, conditions(study)
    )
    with sweep_folder(result.folder).writing() as draft:
        (draft / MANIFEST).write_text(json.dumps(asdict(manifest), indent=2) + "\n")
        (draft / "study.yaml").write_text(yaml12.dump(study.settings()), "utf-8")
        tables = {"runs": result.runs, "distributions": distributions, "summary": result.summary}
        for name, table in tables.items():
            (draft / f"{name}.parquet").write_bytes(as_parquet(table))
        (draft / "summary.csv").write_bytes(for_spreadsheets(result.summary).write_csv().encode())
    save_attachments((each.scenario for each in study.configurations), result.folder)
