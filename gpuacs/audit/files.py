"""Reading a run's folder, and refusing one that cannot be audited."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from gpuacs.audit.amounts import OF_ATTEMPTS, OF_HOLDS
from gpuacs.errors import InputError, quoted
from gpuacs.results.upgrades import upgrade_run
from gpuacs.text.files import MIB, read_bytes, read_start

Columns = dict[str, pl.DataType]

NEWEST_FORMAT = 6
UNREADABLE = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)
REPLAYED = ("interference", "virtualization")
SLOWDOWNS = (*REPLAYED, "max_min")  # the features that lower rates
WATTS = ("idle_watts", "peak_watts", "empty_watts")
SHARES = (
    *("server_fragmentation", "link_fragmentation"),
    *("cpu_footprint", "ram_footprint", "bandwidth_footprint"),
)
LATER_SHARES = ("gpu_footprint", "down_share")
TEXT, WHOLE, REAL, FLAG, NODES = pl.String(), pl.Int64(), pl.Float64(), pl.Boolean(), pl.List(int)
KINDS = {TEXT: "text", WHOLE: "whole numbers", REAL: "numbers", FLAG: "booleans", NODES: "paths"}
SERIES, NAMES = pl.List(REAL), pl.List(TEXT)
KINDS |= {SERIES: "lists of numbers", NAMES: "lists of names"}


def each(kind: pl.DataType, *names: str) -> Columns:
    return dict.fromkeys(names, kind)


COLUMNS = {
    "requests": each(TEXT, "request", "status", "reason")
    | each(REAL, "submit", "start", "finish", "rejected_at", "walltime", "runtime", "deadline")
    | each(WHOLE, "order"),
    "attempts": each(TEXT, "request", "cause")
    | each(WHOLE, "attempt")
    | each(REAL, "start", "end"),
    "containers": each(TEXT, "request", "container", "pod")
    | each(WHOLE, "server", "gpu")
    | each(REAL, "cpu_min", "cpu_max", "cpu", "ram_min_gb", "ram_max_gb", "ram_gb"),
    "links": each(TEXT, "request", "source", "target")
    | each(REAL, "bandwidth_min_mbps", "bandwidth_max_mbps", "bandwidth_mbps")
    | each(NODES, "path"),
    "servers": each(WHOLE, "server", "gpu")
    | each(REAL, "cpu", "ram_gb", *WATTS)
    | each(FLAG, "forwards"),
    "network": each(WHOLE, "source", "target") | each(REAL, "bandwidth_mbps"),
    "timeline": each(REAL, "time", "queued", "running", *SHARES),
}
JOB_COLUMNS = (  # null for an ordinary request
    each(WHOLE, "vms")
    | each(REAL, "reward", "bandwidth_mbps")
    | each(FLAG, "reserves")
    | each(SERIES, "profile_bandwidth_mbps", "profile_runtime")
)
ADDED = {  # by each feature: columns of the tables above, and tables of its own
    "elastic": {"requests": JOB_COLUMNS},
    "interference": {
        "containers": each(TEXT, "class"),
        "interference": each(TEXT, "class", "beside") | each(REAL, "speed"),
    },
    "virtualization": {
        "requests": each(WHOLE, "tenant", "finish_order"),
        "containers": each(WHOLE, "node") | each(REAL, "cpu_usage"),
        "servers": each(REAL, "virtual_cpu"),
        "timeline": each(REAL, "packing"),
        "nodes": each(WHOLE, "node", "tenant", "server", "gpu") | each(REAL, "cpu", "ram_gb"),
        "migrations": each(TEXT, "kind", "request", "pod", "trigger_request", "trigger_pod")
        | each(WHOLE, "source_node", "target_node", "source_server", "target_server")
        | each(REAL, "time", "cpu", "ram_gb", "pause"),
    },
    "site": {
        "requests": each(REAL, "overtime") | each(FLAG, "spread"),
        "limits": each(TEXT, "limit", "resource")
        | each(REAL, "most", "most_ahead")
        | each(NODES, "classes"),
        "server_sets": each(NODES, "servers"),
        "closures": each(REAL, "start", "end") | each(FLAG, "drains") | each(NODES, "servers"),
    },
    "restarts": {
        "requests": each(REAL, "planned_walltime"),
        "attempts": each(WHOLE, "order") | each(REAL, *OF_ATTEMPTS),
        "allocations": each(TEXT, "request", "pod")
        | each(WHOLE, "attempt", "server", "gpu")
        | each(REAL, "cpu", "ram_gb"),
    },
    "failures": {
        "outages": each(TEXT, "kind") | each(WHOLE, "node", "link") | each(REAL, "down", "up")
    },
    "energy": {"energy_series": each(TEXT, "series") | each(REAL, "start", "end", "value")},
    "shared_gpus": {"containers": each(REAL, "gpu") | each(NODES, "devices")},
    "max_min": {
        "requests": each(REAL, "slowdown", "network_share"),
        "links": each(REAL, "end", "mean_mbps"),
        "network": each(REAL, "forward_mbps", "backward_mbps"),
    },
}
# A run has these only if it needs them. In an older format, their names were free for users.
WHERE_NEEDED = {
    "requests": each(REAL, *OF_HOLDS, "recorded_start", "earlier_pieces"),
    "links": each(WHOLE, "volume"),
    "servers": each(REAL, "gpu_idle_watts", "gpu_peak_watts", "asleep"),
    "timeline": each(REAL, *LATER_SHARES),
}
WHERE_A_SITE_NEEDS = {
    "requests": each(TEXT, "ran_in")
    | each(FLAG, "whole_nodes")
    | each(WHOLE, "limit_class", "closure"),
    "containers": each(TEXT, "partition") | each(WHOLE, "server_set"),
    "servers": each(NAMES, "partitions"),
}


@dataclass(frozen=True)
class Files:
    """A run's summary and tables, as they were read."""

    summary: dict[str, Any]
    tables: dict[str, pl.DataFrame]

    @property
    def lists_watts(self) -> bool:
        return WATTS[0] in self.tables["servers"].columns

    @property
    def features(self) -> frozenset[str]:
        return frozenset(self.summary["features"])


def columns_of(features: list[str]) -> dict[str, Columns]:
    """Return the tables and columns that the audit reads of a run. It ignores any others."""
    wanted = dict(COLUMNS)
    for added in (ADDED[name] for name in ADDED if name in features):
        wanted |= {table: wanted.get(table, {}) | added[table] for table in added}
    if {"shared_gpus", "restarts"} <= set(features):
        wanted["allocations"] = wanted["allocations"] | each(REAL, "gpu")
    return wanted


def where_needed(summary: dict[str, Any], table: str) -> Columns:
    """Return the columns that a run's table may lack. The audit then takes them as null."""
    wanted = {} if "upgraded_from" in summary else WHERE_NEEDED.get(table, {})
    return wanted | (WHERE_A_SITE_NEEDS.get(table, {}) if "site" in summary["features"] else {})


def read_summary(folder: Path) -> dict[str, Any]:
    """Read summary.json, or say why the folder is not a run that can be audited."""
    path, hint = folder / "summary.json", "Give a folder that `gpuacs run --out` wrote."
    if not folder.is_dir():
        cause = "is a file, not a folder" if folder.exists() else "there is no such folder"
        raise InputError(f"{folder}: {cause}. {hint}")
    if not path.exists() and (folder / "sweep.json").exists():
        raise InputError(
            f"{folder}: holds a sweep, which keeps metrics but no schedules. To audit one of its "
            "runs, repeat it with `gpuacs run --set KEY=VALUE... --out DIR`, and check that folder."
        )
    if not path.exists():
        raise InputError(f"{folder}: is not a run's result, since it has no summary.json. {hint}")
    content = read_bytes(path, MIB)
    try:
        summary = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: is not valid JSON ({error})") from None
    if not isinstance(summary, dict) or not {"format_version", "gpuacs_version"} <= summary.keys():
        raise InputError(f"{path}: was not written by gpuacs. {hint}")
    version = summary["format_version"]
    if type(version) is not int or version < 1:
        raise InputError(f"{path}: format_version: {quoted(version)} is not a version")
    if version > NEWEST_FORMAT:
        raise InputError(
            f"{path}: has format_version {version}, and this gpuacs reads up to {NEWEST_FORMAT}. "
            "Upgrade gpuacs to check it."
        )
    return summary


def can_hold(found: pl.DataType, wanted: pl.DataType) -> bool:
    """Return whether a column's type will do. Other tools may change widths, or use categories."""
    if isinstance(found, pl.List) and isinstance(wanted, pl.List):
        return can_hold(found.inner, wanted.inner)  # type: ignore[arg-type]
    return (
        found in (wanted, pl.Null)
        or (wanted in (WHOLE, REAL) and found.is_integer())
        or (wanted == REAL and found.is_float())
        or (wanted == TEXT and isinstance(found, pl.Categorical | pl.Enum))
    )


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn any fault in reading a table into an InputError."""
    try:
        yield
    except UNREADABLE as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{path}: cannot be read as a Parquet table ({cause})") from None


def scan_table(
    path: Path, columns: Columns, optional: list[str], if_there: Columns
) -> pl.LazyFrame:
    """Open a table, with its columns cast. It may lack all the `optional` ones, but not some."""
    read_start(path, 1)  # this says why a file cannot be opened
    with reading(path):
        table = pl.scan_parquet(path.absolute(), glob=False)
        schema = table.collect_schema()
    if not set(optional) & set(schema):
        columns = {name: kind for name, kind in columns.items() if name not in optional}
    columns = columns | {name: kind for name, kind in if_there.items() if name in schema}
    for name, wanted in columns.items():
        if name not in schema:
            raise InputError(f'{path}: has no column "{name}"')
        if not can_hold(found := schema[name], wanted):
            raise InputError(f'{path}: column "{name}" holds {found}, not {KINDS[wanted]}')
    return table.select(pl.col(name).cast(wanted) for name, wanted in columns.items())


@dataclass(frozen=True)
class StoredFiles:
    """A run's summary, and its tables, which are opened but not yet read."""

    folder: Path
    summary: dict[str, Any]
    scans: dict[str, pl.LazyFrame]

    def table(self, name: str, rows: slice = slice(None), columns: Any = "*") -> pl.DataFrame:
        with reading(self.folder / f"{name}.parquet"):
            return self.scans[name].select(columns)[rows].collect()

    def rows(self, name: str) -> int:
        return int(self.table(name, columns=pl.len()).item())

    def read(self, without: Collection[str] = ()) -> Files:
        return Files(self.summary, {n: self.table(n) for n in self.scans if n not in without})


def open_run(folder: Path) -> StoredFiles:
    """Open the files of a run, upgrading them if their format is an older one."""
    try:
        summary = read_summary(folder)
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from None

    def old_table(name: str) -> pl.DataFrame:
        old = COLUMNS["requests"] | each(WHOLE, "vms")  # this column marks an older run as elastic
        with reading(path := folder / f"{name}.parquet"):
            return scan_table(path, old, ["vms"], {}).collect()

    summary, added = upgrade_run(summary, old_table)
    features = summary.get("features")
    if not isinstance(features, list) or not all(isinstance(name, str) for name in features):
        raise InputError(f"{folder / 'summary.json'}: features: needs a list of names")
    scans = {name: table.lazy() for name, table in added.items()}
    for name, columns in columns_of(features).items():
        if name not in scans:
            path = folder / f"{name}.parquet"
            scans[name] = scan_table(path, columns, [*WATTS], where_needed(summary, name))
    return StoredFiles(folder, summary, scans)


def read(folder: Path) -> Files:
    """Read all the files of a run."""
    return open_run(folder).read()
