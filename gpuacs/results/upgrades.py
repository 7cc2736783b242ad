"""Reading what earlier releases stored. Other readers see only the present formats.

Runs
    1 to 3  Version 0.1 had a format for each model: ordinary, elastic and slowed requests.
    4       adds checksums, for every model.
    5       adds `features` and attempts.parquet.
    6       adds the features of sites, interruptions, energy, GPUs and shared links.
Sweeps
    2       adds parts, and the `device` of each run.
    3       adds checksums. A part without one is never reused.
    4       adds groups.parquet, the delay's tail, and `exact`. Older runs have nulls for them.
Tunings
    2       adds checksums, to the journals too.
    3       has Optuna's journal in place of our own. An older search begins again if it is resumed.

A new metric needs no new format: any that a stored table lacks is null. Stored settings get their
release's defaults in `scenario/layers/defaults.py`, since they are read below this layer.
"""

from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gpuacs.storage.checksums import CHECKSUM_KEY, Checksums
from gpuacs.storage.manifests import LAST_OF_0_1, version_of

if TYPE_CHECKING:
    import polars as pl  # a run that only prints its summary never loads Polars

RUN_FORMAT = 6
# The parts and policies of a result without checksums, which lists them nowhere.
UNLISTED_FILES = (f"parts/runs-{'?' * 9}-{'?' * 8}.parquet", f"policy-{'?' * 12}.py")


def upgrade_run(
    summary: dict[str, Any], read_table: "Callable[[str], pl.DataFrame]"
) -> "tuple[dict[str, Any], dict[str, pl.DataFrame]]":
    """Return a stored run's summary in the present format, and the tables that its folder lacks.

    `read_table` reads a stored table by its name. The summary gains no metric.
    """
    if not lacking_tables(summary):
        return summary, {}
    requests = read_table("requests")
    upgraded = {
        "format_version": RUN_FORMAT,
        "upgraded_from": summary["format_version"],
        "features": features_of(summary, requests.columns),
    }
    return summary | upgraded, {"attempts": attempts_of(requests)}


def lacking_tables(summary: dict[str, Any]) -> list[str]:
    return ["attempts"] if int(summary["format_version"]) < 5 else []


def features_of(summary: dict[str, Any], request_columns: Collection[str] = ()) -> list[str]:
    """Return a run's features. Before format 5 it had at most one, which its metrics reveal."""
    if int(summary["format_version"]) >= 5:
        return listed if isinstance(listed := summary.get("features"), list) else []
    if summary.get("migrations") is not None:
        return ["virtualization"]
    if summary.get("reward_ratio") is not None or "vms" in request_columns:  # rewards may all be 0
        return ["elastic"]
    return [] if summary.get("deadline_misses") is None else ["interference"]


def attempts_of(requests: "pl.DataFrame") -> "pl.DataFrame":
    """Return the attempts of a run in which no request started twice."""
    import polars as pl

    return requests.filter(pl.col("status") != "rejected").select(
        "request",
        pl.lit(1, pl.Int64).alias("attempt"),
        "start",
        pl.col("finish").alias("end"),
        pl.col("status").alias("cause"),
    )


def upgrade_table(stored: "pl.DataFrame", columns: Mapping[str, Any]) -> "pl.DataFrame":
    """Give a sweep's table these columns and types. Those that it lacks are null."""
    import polars as pl

    return stored.with_columns(
        (pl.col(name).cast(kind) if name in stored else pl.lit(None, kind)).alias(name)
        for name, kind in columns.items()
    )


def has_checksums(folder: Path) -> bool:
    """Return whether the folder's result was stored with checksums, even if they are now lost."""
    is_new = any((version_of(folder / name) or 0) > last for name, last in LAST_OF_0_1.items())
    return is_new or Checksums.read(folder) is not None


def is_journal_of_format_1(content: bytes) -> bool:
    """Return whether a tuning's journal is of the format that has no checksum."""
    return content.startswith(b'{"format_version": 1,') and CHECKSUM_KEY.encode() not in content
