"""A sweep's folder. It is the record; MLflow is a view of it."""

import json
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from functools import cached_property, partial
from itertools import compress
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import polars as pl

from gpuacs.inputs import Inputs
from gpuacs.results.attachments import Draft, InputSnapshot
from gpuacs.results.folder import ResultFolder, damaged_files
from gpuacs.storage import checksums
from gpuacs.storage.manifests import SWEEP
from gpuacs.text import yaml12
from gpuacs.version import __version__
from pipeline.store.groups import GROUP_SCHEMA
from pipeline.store.parquet import as_parquet as as_parquet
from pipeline.store.parquet import write_in_pieces
from pipeline.study.conditions import Condition, conditions
from pipeline.study.model import Study
from pipeline.study.report_spec import ReportSpec
from pipeline.study.short_names import folder_name

if TYPE_CHECKING:
    from pipeline.store.rows import Distributions

SWEEP_FORMAT = 4
GROUP_ROWS = 8192  # of runs.parquet, which are written at a time
MOST_ORDERS = 100  # repetitions whose queue orders are recorded, to be checked in a repeat
SWEEP_FILES = (
    "study.yaml",
    "runs.parquet",
    "distributions.parquet",
    "summary.parquet",
    "summary.csv",
)
GROUPS_FILE = "groups.parquet"  # from format 4


@dataclass(frozen=True)
class SweepManifest:
    """What a report needs to know of the study, without the files that the study names."""

    format_version: int
    gpuacs_version: str
    name: str
    question: ReportSpec
    changes: list[str]
    conditions: list[Condition]
    exact: list[str] = field(default_factory=list)  # the configurations that no seed changes
    sources: dict[str, list[str]] = field(default_factory=dict)  # input files' names, by section


class SweepViews(Protocol):
    """What the report makes of a sweep's tables."""

    def comparison(self) -> pl.DataFrame: ...

    def html(self) -> str: ...


@dataclass(frozen=True)
class SweepResult:
    """The result of a sweep. Its tables are Polars frames.

    Attributes:
        folder: Where it is stored. For an s3:// URL, a copy that lasts until the program ends.
        runs: A row for each run.
        summary: A row for each configuration.
        groups: For a trace, each configuration's delays by size, user and partition.
        comparison: The report's ranking, with a row for each configuration.
    """

    name: str
    folder: Path
    runs: pl.DataFrame
    summary: pl.DataFrame
    groups: pl.DataFrame = field(default_factory=GROUP_SCHEMA.to_frame)
    _views: SweepViews | None = field(default=None, repr=False, compare=False)

    @cached_property
    def comparison(self) -> pl.DataFrame:
        assert self._views
        return self._views.comparison()

    def _repr_html_(self) -> str | None:
        """Return the findings and the ranking, for a notebook to show."""
        return self._views.html() if self._views else None


def default_folder(name: str) -> Path:
    return Path("results", folder_name(name))


def later_files(manifest: dict[str, Any]) -> list[str]:
    """Return the files that a stored sweep has, but that the first formats lack."""
    return [GROUPS_FILE] * ("exact" in manifest)


def sweep_folder(path: Path) -> ResultFolder:
    return ResultFolder(path, SWEEP, SWEEP_FILES, SWEEP_FORMAT, [GROUPS_FILE], later_files)


def for_spreadsheets(table: pl.DataFrame) -> pl.DataFrame:
    """Put an apostrophe before any text that a spreadsheet would take for a formula."""
    return table.with_columns(pl.col(pl.String).str.replace(r"^(\s*[=+\-@]|[\t\r])", "'$1"))


def read_verified(folder: Path, name: str, columns: list[str] | None = None) -> pl.DataFrame | None:
    """Read a table of the folder's result, or return None unless it matches its checksum."""
    recorded, path = checksums.Checksums.read(folder), folder / name
    if not recorded or not path.is_file():
        return None
    if checksums.of_bytes(content := path.read_bytes()) != recorded.files.get(name):
        return None
    return pl.read_parquet(content, columns=columns)


def read_tables(folder: Path) -> Iterator[pl.DataFrame]:
    """Read the runs, the summary and the groups of a folder that is known to be sound."""
    for name in ("runs.parquet", "summary.parquet", GROUPS_FILE):
        yield pl.read_parquet((folder / name).read_bytes()).rechunk()


def finished_runs(folder: Path, with_copies: bool = True) -> pl.Series | None:
    """Return the ids of the finished runs in runs.parquet, or None if it cannot be verified."""
    runs = read_verified(folder, "runs.parquet", ["run_id", "status", "engine_seconds"])
    is_wanted = pl.col("engine_seconds").is_not_null() | with_copies
    return None if runs is None else runs.filter(is_wanted, status="ok")["run_id"]


def source_names(study: Study) -> dict[str, list[str]]:
    """Return the names of the study's traces and data centres' files, without their folders."""
    found = {}
    for section, key in (("workload", "trace"), ("datacenter", "file")):
        given = (getattr(getattr(c.scenario, section), key, None) for c in study.configurations)
        listed = (each if isinstance(each, tuple | list) else [each] for each in given)
        paths = dict.fromkeys(path for each in listed for path in each if isinstance(path, str))
        found[section] = list(dict.fromkeys(Path(path).name for path in paths))
    return found


def manifest_of(study: Study) -> SweepManifest:
    exact = [each.name for each in compress(study.configurations, study.exact)]
    described = study.name, study.report, study.changes, conditions(study)
    return SweepManifest(SWEEP_FORMAT, __version__, *described, exact, source_names(study))


def add_sweep(
    draft: Draft, result: SweepResult, study: Study, distributions: "Distributions", inputs: Inputs
) -> None:
    """Write a sweep's files into a draft."""
    snapshot = InputSnapshot(inputs.policies, inputs.checksums)
    settings = study.settings(partial(draft.settings_of, snapshot=snapshot))
    for index, each in enumerate(study.configurations):
        draft.note_orders(each.scenario, finished_hashes(result.runs, study, index))
    (draft.path / SWEEP).write_text(json.dumps(asdict(manifest_of(study)), indent=2) + "\n")
    (draft.path / "study.yaml").write_text(yaml12.dump(settings), "utf-8")
    write_in_pieces(draft.path / "runs.parquet", result.runs.slice, len(result.runs), GROUP_ROWS)
    distributions.write(draft.path / "distributions.parquet")
    for name, table in {"summary": result.summary, "groups": result.groups}.items():
        (draft.path / f"{name}.parquet").write_bytes(as_parquet(table))
    (draft.path / "summary.csv").write_bytes(for_spreadsheets(result.summary).write_csv().encode())


def finished_hashes(runs: pl.DataFrame, study: Study, configuration: int) -> Iterator[str]:
    first = runs.slice(configuration * study.repetitions, min(study.repetitions, MOST_ORDERS))
    yield from first.filter(status="ok")["input_hash"]


def save_sweep(
    result: SweepResult, study: Study, distributions: "Distributions", inputs: Inputs
) -> None:
    """Store a sweep. The earlier one is kept too, unless this has all its runs."""
    earlier = finished_runs(result.folder)
    has_all = earlier is not None and earlier.is_in(result.runs["run_id"].implode()).all()
    keep_earlier = not has_all or bool(damaged_files(result.folder))
    with sweep_folder(result.folder).writing(keep_earlier) as draft:
        add_sweep(draft, result, study, distributions, inputs)
