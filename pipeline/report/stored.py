"""Reading a folder of results for its report. A missing or damaged file raises InputError."""

import json
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO, Any, TypeVar, cast

import polars as pl
from pydantic import TypeAdapter, ValidationError

from gpuacs.errors import InputError
from gpuacs.results import upgrades
from gpuacs.results.folder import PARTS, ResultFolder, damaged_files, kinds_in
from gpuacs.results.metrics import METRICS, REPORTED
from gpuacs.results.result import OF_FEATURES, run_folder, tables_of
from gpuacs.storage.checksums import CHECKSUMS, damage_to
from gpuacs.storage.manifests import TUNING
from gpuacs.text import files
from gpuacs.text.document import Document
from pipeline.report.settings import Settings, is_pool, section
from pipeline.store.folder import GROUPS_FILE, SweepManifest, sweep_folder
from pipeline.store.groups import GROUP_SCHEMA
from pipeline.store.parts import damaged_parts
from pipeline.store.tables import LISTS, PERCENTILES, RUN_SCHEMA

log = logging.getLogger("gpuacs")

MAX_BYTES = 1024 * files.MIB
MOST_DESCRIBED = 200
ROWS_AT_ONCE = 500_000
T = TypeVar("T")

RUN_COLUMNS = {name: RUN_SCHEMA[name] for name in ("run_id", "seed", "status", "error")}


def floats(*names: str) -> dict[str, Any]:
    return dict.fromkeys(names, pl.Float64)


SHARES = ("cpu_footprint", "ram_footprint", "bandwidth_footprint")
IN_USE = ("server_fragmentation", "link_fragmentation")
RUN_TABLES: dict[str, dict[str, Any]] = {
    "requests": dict.fromkeys(("request", "status", "reason"), pl.String)
    | floats("submit", "start", "finish", "rejected_at", "deadline", "runtime", "walltime"),
    "containers": {"request": pl.String, "server": pl.Int64} | floats("cpu", "cpu_min"),
    "links": {"request": pl.String, "bandwidth_mbps": pl.Float64, "path": pl.List(pl.Int64)},
    "servers": floats("cpu"),
    "network": {"source": pl.Int64, "target": pl.Int64, "bandwidth_mbps": pl.Float64},
    "timeline": floats("time", "queued", "running", *SHARES, *IN_USE),
}
OF_A_LOG = {"user": pl.String, "partition": pl.String, "recorded_start": pl.Float64}
OF_A_LOG |= {"earlier_pieces": pl.Float64}
VIRTUAL_TABLES = {
    "timeline": RUN_TABLES["timeline"] | floats("packing"),
    "migrations": {"kind": pl.String} | floats("time", "pause"),
}


@dataclass(frozen=True)
class TuningManifest:
    """What a report needs of tune.json. The first formats lack the keys that have defaults."""

    maximize: list[str]
    minimize: list[str]
    constraints: dict[str, dict[str, float]]
    best_trial: int | None
    winner_trial: int | None = None  # the closest trial, if none met the constraints
    is_exact: bool = False
    base_values: dict[str, str | None] = field(default_factory=dict)
    sentences: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class StoredTuning:
    manifest: TuningManifest
    trials: pl.DataFrame

    @property
    def searched(self) -> list[str]:
        """The columns of the searched values."""
        return self.trials.columns[1 : self.trials.columns.index("status")]

    @property
    def winner(self) -> dict[str, Any] | None:
        number = self.manifest.best_trial or self.manifest.winner_trial
        return (
            self.trials.row(by_predicate=pl.col("trial") == number, named=True) if number else None
        )


@dataclass(frozen=True)
class StoredSweep:
    path: Path
    manifest: SweepManifest
    runs: pl.DataFrame
    groups: pl.DataFrame
    tuning: StoredTuning | None = None

    @cached_property
    def distributions(self) -> pl.LazyFrame:
        """Each run's distributions. They may be gigabytes, so they stay in their file."""
        path = self.path / "distributions.parquet"
        try:
            with files.opened(path) as file:
                stored = pl.read_parquet_schema(cast(IO[bytes], file))
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise damaged(path, error) from None
        if "configuration" not in stored:
            raise damaged(path, "it has no column configuration")
        return pl.scan_parquet(path.absolute(), glob=False, hive_partitioning=False).with_columns(
            (pl.col(name).cast(kind) if name in stored else pl.lit(None, kind)).alias(name)
            for name, kind in (PERCENTILES | LISTS).items()
        )

    @property
    def is_small(self) -> bool:
        """Whether its settings are few enough to be read only so that it can be described."""
        return self.runs["configuration"].n_unique() <= MOST_DESCRIBED

    @cached_property
    def settings(self) -> dict[str, Settings]:
        """Each configuration's scenario. There are none if study.yaml is damaged."""
        try:
            study = Document.read(self.path / "study.yaml", MAX_BYTES).load()
            return validated(dict[str, Settings], study["variants"], self.path)
        except (InputError, LookupError, TypeError):
            return {}

    @property
    def traces(self) -> list[str]:
        return self.manifest.sources.get("workload", [])

    @cached_property
    def is_on_pools(self) -> bool:
        if self.runs["link_fragmentation"].count():
            return False
        return not self.is_small or all(map(is_pool, self.settings.values()))

    @cached_property
    def exact(self) -> list[str]:
        """The configurations that do not depend on the seed.

        Older sweeps do not list them. There, they are those whose runs of a trace are all alike.
        """
        if self.manifest.format_version >= 4 or self.manifest.question.metric == "engine_seconds":
            return self.manifest.exact
        outcomes = pl.struct(*METRICS).n_unique()
        alike = self.runs.filter(status="ok").group_by("configuration").agg(outcomes, pl.len())
        names = alike.filter(pl.nth(1) == 1, pl.col("len") > 1)["configuration"]
        return [n for n in names if "trace" in section(self.settings.get(n, {}), "workload")]


@dataclass(frozen=True)
class StoredRun:
    path: Path
    summary: dict[str, Any]
    settings: dict[str, Any]
    requests: pl.DataFrame
    links: pl.DataFrame
    servers: pl.DataFrame
    network: pl.DataFrame
    timeline: pl.DataFrame
    migrations: pl.DataFrame | None = None

    @property
    def name(self) -> str:
        return self.path.resolve().name

    def columns(self, table: str, wanted: Mapping[str, Any]) -> pl.DataFrame:
        """Read some columns of any of the run's tables. It is empty if the run has no such table.

        A column is null if the table lacks it, or if a trace has filled it with something else.
        """
        features, path = self.summary["features"], self.path / f"{table}.parquet"
        if table not in tables_of(features) or (
            table == "attempts" and "upgraded_from" in self.summary
        ):
            return pl.DataFrame(schema=dict(wanted))
        return matching_columns(path, wanted)

    def in_parts(self, table: str, wanted: Mapping[str, Any]) -> Iterator[pl.DataFrame]:
        """Yield some columns of a large table, in parts that each have whole requests."""
        path, begin, size = self.path / f"{table}.parquet", 0, ROWS_AT_ONCE
        while len(part := matching_columns(path, wanted, slice(begin, begin + size))) == size:
            whole = size - part["request"].rle().struct["len"][-1]  # the last may go on
            if whole:
                yield part.head(whole)
            begin, size = begin + whole, ROWS_AT_ONCE if whole else 2 * size
        yield part


def damaged(path: Path, cause: object) -> InputError:
    first_line = str(cause).partition("\n")[0]
    return InputError(f"{path}: is damaged: {first_line}")


def validated(kind: type[T], value: Any, path: Path) -> T:
    """Validate a stored value as the given type, or raise an error that calls its file damaged."""
    try:
        return TypeAdapter(kind).validate_python(value)
    except ValidationError as errors:
        error = errors.errors()[0]
        cause = ": ".join([*map(str, error["loc"]), error["msg"].lower()])
        raise damaged(path, cause) from None


def result_in(path: Path) -> ResultFolder:
    """Return the result in a folder: the later, if an old one has both a run and a sweep."""
    if not path.is_dir():
        cause = "is a file. Give its folder." if path.exists() else "there is no such folder"
        raise InputError(f"{path}: {cause}")
    kinds = sweep_folder(path), run_folder(path)
    if not (found := [kind for kind in kinds if (path / kind.manifest).is_file()]):
        if any((path / PARTS).glob("runs-*.parquet")):
            raise InputError(f"{path}: its sweep has not ended. Wait for it, or run it again.")
        within = sorted(f.parent for kind in kinds for f in path.glob(f"*/{kind.manifest}"))
        advice = f"Did you mean {within[0]}?" if within else "Give the --out of a sweep or a run."
        raise InputError(f"{path}: holds no sweep.json or summary.json. {advice}")
    return max(
        found,
        key=lambda kind: (bool(kind.stored_version()), (path / kind.manifest).stat().st_mtime),
    )


def check_sound(folder: ResultFolder) -> None:
    """Refuse a result if its report needs a damaged file, and warn of any other damaged file."""
    needed = [folder.manifest, "runs.parquet", "distributions.parquet", "scenario.yaml"]
    needed += [GROUPS_FILE, TUNING, "trials.parquet"]
    needed += [f"{name}.parquet" for name in tables_of(OF_FEATURES)]
    needed += [CHECKSUMS] * (folder.path / CHECKSUMS).exists()
    if (folder.stored_version() or 0) > folder.format_version:
        needed = []  # it is refused for its format
    failing = damaged_files(folder.path) + damaged_parts(folder.path)
    for path in failing:
        if path.name not in needed:
            log.warning("%s", damage_to(path))
    if fatal := [damage_to(path) for path in failing if path.name in needed]:
        advice = f"Run it again; or to report on the files as they are, delete {CHECKSUMS}."
        raise InputError("\n".join([*fatal, advice]))


def read_manifest(folder: ResultFolder) -> dict[str, Any]:
    """Read sweep.json or summary.json, and refuse a format that is newer than this version's."""
    path = folder.path / folder.manifest
    content = files.read_bytes(path, MAX_BYTES)
    try:
        manifest: dict[str, Any] = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise damaged(path, error) from None
    if (version := folder.stored_version()) is None:
        raise InputError(f"{path}: is not from gpuacs: it has no format_version or gpuacs_version")
    if version > folder.format_version:
        raise InputError(
            f"{path}: has format {version}, from a newer gpuacs; this one reads format "
            f"{folder.format_version}. Upgrade gpuacs."
        )
    return manifest


def read_table(
    path: Path,
    needed: Mapping[str, Any],
    optional: Mapping[str, Any] | None = None,
    rows: int | None = None,
) -> pl.DataFrame:
    """Read a table's needed columns; or all, if `optional` lists some to fill in with nulls."""
    with scanned(path) as scan:
        stored = scan.collect_schema()
        if missing := [name for name in needed if name not in stored]:
            raise damaged(path, f"it has no column {missing[0]}")
        table = (scan.select(*needed) if optional is None else scan)[:rows].collect()
        return upgrades.upgrade_table(table, {**needed, **(optional or {})})


def read_sweep(folder: ResultFolder) -> StoredSweep:
    """Read and validate the manifest and tables that a sweep's report needs."""
    path, named = folder.path, {"configuration": pl.String}
    manifest = validated(SweepManifest, read_manifest(folder), path / folder.manifest)
    if manifest.question.metric and manifest.question.metric not in REPORTED:
        raise damaged(path / folder.manifest, f"{manifest.question.metric} is not a metric")
    runs = read_table(path / "runs.parquet", named | RUN_COLUMNS, RUN_SCHEMA)
    listed = {name for condition in manifest.conditions for name in condition.configurations}
    if not listed or listed != set(runs["configuration"]):
        raise damaged(path / "runs.parquet", f"its configurations are not {folder.manifest}'s")
    groups = GROUP_SCHEMA.to_frame()
    if manifest.format_version >= 4:
        groups = read_table(path / GROUPS_FILE, GROUP_SCHEMA)
    return StoredSweep(path, manifest, runs, groups, read_tuning(path))


def read_tuning(path: Path) -> StoredTuning | None:
    """Read the search that a sweep confirms, if it confirms one."""
    if TUNING not in kinds_in(path):
        return None
    try:
        stored = json.loads(files.read_bytes(path / TUNING, MAX_BYTES))
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise damaged(path / TUNING, error) from None
    needed = {"trial": pl.Int64, "status": pl.String, "feasible": pl.Boolean}
    trials = read_table(path / "trials.parquet", needed, optional={})
    return StoredTuning(validated(TuningManifest, stored, path / TUNING), trials)


@contextmanager
def scanned(path: Path) -> Iterator[pl.LazyFrame]:
    """Open a stored table. Any fault in reading it becomes an InputError."""
    files.read_start(path, 1)  # this says why a file cannot be opened
    try:
        yield pl.scan_parquet(path.absolute(), glob=False)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        raise damaged(path, error) from None


def matching_columns(
    path: Path, wanted: Mapping[str, Any], rows: slice = slice(None)
) -> pl.DataFrame:
    """Read a table's columns that have these names and types, and fill the others with nulls."""
    with scanned(path) as scan:
        stored = scan.collect_schema()
        present = [
            name
            for name, kind in wanted.items()
            if stored.get(name) == kind
            or (kind == pl.Float64 and stored.get(name, pl.Null).is_integer())
        ]
        table = scan.select(present or pl.first())[rows].collect()
    lacking = (
        pl.lit(None, kind).alias(name) for name, kind in wanted.items() if name not in present
    )
    return table.with_columns(lacking).select(pl.col(name).cast(wanted[name]) for name in wanted)


def read_run(folder: ResultFolder) -> StoredRun:
    """Read and validate the summary, settings and tables that a run's report needs."""
    path, manifest = folder.path, folder.path / folder.manifest
    summary, _ = upgrades.upgrade_run(
        read_manifest(folder),
        lambda name: read_table(path / f"{name}.parquet", RUN_TABLES[name], optional={}),
    )
    metrics = {name: summary.get(name) for name in REPORTED}
    summary |= validated(dict[str, int | float | None], metrics, manifest)
    scenario = Document.read(path / "scenario.yaml", MAX_BYTES)
    settings = validated(dict[str, Any], scenario.load(), scenario.path)
    features = validated(dict[str, list[str]], {"features": summary.get("features")}, manifest)
    wanted = RUN_TABLES | (VIRTUAL_TABLES if "virtualization" in features["features"] else {})
    # The containers may take gigabytes, so they are read in parts as they are needed.
    read_table(path / "containers.parquet", wanted.pop("containers"), rows=1)
    tables = {n: read_table(path / f"{n}.parquet", needed) for n, needed in wanted.items()}
    of_log = matching_columns(path / "requests.parquet", OF_A_LOG)
    tables["requests"] = tables["requests"].hstack([each for each in of_log if each.count()])
    if len(tables["requests"]) != summary["requests"]:
        raise damaged(path / "requests.parquet", f"its rows are not {folder.manifest}'s requests")
    return StoredRun(path, summary, settings, **tables)
