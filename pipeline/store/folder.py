"""A sweep's folder. It is the record; MLflow is a view of it."""

import io
import json
import re
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import polars as pl

from gpuacs.inputs import Inputs
from gpuacs.results.attachments import Draft, InputSnapshot
from gpuacs.results.folder import ResultFolder, damaged_files
from gpuacs.storage import checksums
from gpuacs.storage.manifests import SWEEP
from gpuacs.text import yaml12
from gpuacs.version import __version__
from pipeline.study.conditions import Condition, conditions
from pipeline.study.model import Study
from pipeline.study.report_spec import ReportSpec

SWEEP_FORMAT = 3
MOST_ORDERS = 100  # repetitions whose queue orders are recorded, to be checked in a repeat
SWEEP_FILES = (
    "study.yaml",
    "runs.parquet",
    "distributions.parquet",
    "summary.parquet",
    "summary.csv",
)


@dataclass(frozen=True)
class SweepManifest:
    """What a report needs to know of the study, without the files that the study names."""

    format_version: int
    gpuacs_version: str
    name: str
    question: ReportSpec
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
    """Return results/NAME, without any characters of the name that could lead elsewhere."""
    return Path("results", re.sub(r"[^\w.+-]+", "-", name).strip(".-")[:60] or "study")


def sweep_folder(path: Path) -> ResultFolder:
    return ResultFolder(path, SWEEP, SWEEP_FILES, SWEEP_FORMAT)


def for_spreadsheets(table: pl.DataFrame) -> pl.DataFrame:
    """Put an apostrophe before any text that a spreadsheet would take for a formula."""
    return table.with_columns(pl.col(pl.String).str.replace(r"^(\s*[=+\-@]|[\t\r])", "'$1"))


def as_parquet(table: pl.DataFrame, **metadata: str) -> bytes:
    """Return a table as Parquet. If Polars wrote the file, its errors would hide a full disk."""
    content = io.BytesIO()
    table.rechunk().write_parquet(content, metadata=metadata or None)
    return content.getvalue()


def read_verified(folder: Path, name: str, columns: list[str] | None = None) -> pl.DataFrame | None:
    """Read a table of the folder's result, or return None unless it matches its checksum."""
    recorded, path = checksums.Checksums.read(folder), folder / name
    if not recorded or not path.is_file():
        return None
    if checksums.of_bytes(content := path.read_bytes()) != recorded.files.get(name):
        return None
    return pl.read_parquet(content, columns=columns)


def finished_runs(folder: Path) -> pl.Series | None:
    """Return the ids of the finished runs in runs.parquet, or None if it cannot be verified."""
    runs = read_verified(folder, "runs.parquet", ["run_id", "status"])
    return None if runs is None else runs.filter(status="ok")["run_id"]


def add_sweep(
    draft: Draft, result: SweepResult, study: Study, distributions: pl.DataFrame, inputs: Inputs
) -> None:
    """Write a sweep's files into a draft."""
    manifest = SweepManifest(
        SWEEP_FORMAT, __version__, study.name, study.report, study.changes, conditions(study)
    )
    snapshot = InputSnapshot(inputs.policies, inputs.checksums)
    settings = study.settings(partial(draft.settings_of, snapshot=snapshot))
    for index, each in enumerate(study.configurations):
        draft.note_orders(each.scenario, finished_hashes(result.runs, study, index))
    (draft.path / SWEEP).write_text(json.dumps(asdict(manifest), indent=2) + "\n")
    (draft.path / "study.yaml").write_text(yaml12.dump(settings), "utf-8")
    tables = {"runs": result.runs, "distributions": distributions, "summary": result.summary}
    for name, table in tables.items():
        (draft.path / f"{name}.parquet").write_bytes(as_parquet(table))
    (draft.path / "summary.csv").write_bytes(for_spreadsheets(result.summary).write_csv().encode())


def finished_hashes(runs: pl.DataFrame, study: Study, configuration: int) -> Iterator[str]:
    first = runs.slice(configuration * study.repetitions, min(study.repetitions, MOST_ORDERS))
    yield from first.filter(status="ok")["input_hash"]


def save_sweep(
    result: SweepResult, study: Study, distributions: pl.DataFrame, inputs: Inputs
) -> None:
    """Store a sweep. The earlier one is kept too, unless this has all its runs."""
    earlier = finished_runs(result.folder)
    has_all = earlier is not None and earlier.is_in(result.runs["run_id"].implode()).all()
    keep_earlier = not has_all or bool(damaged_files(result.folder))
    with sweep_folder(result.folder).writing(keep_earlier) as draft:
        add_sweep(draft, result, study, distributions, inputs)
