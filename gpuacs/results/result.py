"""The result of one simulation."""

import json
import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuacs.engine.codes import Status
from gpuacs.manifests import RUN
from gpuacs.results.folder import ResultFolder, local_folder
from gpuacs.results.metrics import measure
from gpuacs.results.run import Run
from gpuacs.scenario.model import Scenario
from gpuacs.text import yaml12
from gpuacs.version import __version__

if TYPE_CHECKING:
    import polars as pl

FORMAT_VERSION = 4  # 1 to 3 had no checksums: 2 was for elastic jobs, and 3 for slowed requests
TABLES = ("requests", "containers", "links", "servers", "network", "timeline")
OF_SECTIONS = {"interference": ("interference",), "virtualization": ("nodes", "migrations")}


def summarise(run: Run, backend: str, engine_seconds: float) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "gpuacs_version": __version__,
        "input_hash": run.input_hash,
        "backend": backend,
        "engine_seconds": engine_seconds,
        **measure(run),
    }


def rejections(run: Run) -> dict[str, int]:
    counts = np.bincount(run.world.schedule.status, minlength=len(Status))
    return {f.name.lower(): int(counts[f]) for f in Status if f > Status.STARTED and counts[f]}


def tables_of(scenario: Scenario | None) -> tuple[str, ...]:
    used = [tables for section, tables in OF_SECTIONS.items() if getattr(scenario, section, None)]
    return sum(used, TABLES)


def stored_files(summary: dict[str, Any]) -> list[str]:
    """Return the further tables of a result that has no checksums to list them."""
    if summary.get("migrations") is not None:
        return [f"{table}.parquet" for table in OF_SECTIONS["virtualization"]]
    is_slowed = summary["format_version"] == 3 or summary.get("throughput") is not None
    return [f"{table}.parquet" for table in OF_SECTIONS["interference"] if is_slowed]


def run_folder(path: Path, scenario: Scenario | None = None) -> ResultFolder:
    always = ["scenario.yaml", *(f"{table}.parquet" for table in TABLES)]
    extras = [f"{table}.parquet" for table in tables_of(scenario) if table not in TABLES]
    return ResultFolder(path, RUN, always, FORMAT_VERSION, extras, stored_files)


def lazy_table(name: str) -> "cached_property[pl.DataFrame]":
    def build(result: "Result") -> "pl.DataFrame":
        from gpuacs.results import tables  # a run that only prints its summary never loads Polars

        return tables.build(result._run, name)

    return cached_property(build)


class Result:
    """`summary` is a dict of metrics. The tables are Polars frames, built when first read."""

    requests = lazy_table("requests")
    containers = lazy_table("containers")
    links = lazy_table("links")
    servers = lazy_table("servers")
    network = lazy_table("network")
    timeline = lazy_table("timeline")
    interference = lazy_table("interference")
    nodes = lazy_table("nodes")
    migrations = lazy_table("migrations")

    def __init__(self, run: Run, backend: str, engine_seconds: float) -> None:
        self._run = run
        self.scenario = run.scenario
        self.summary = summarise(run, backend, engine_seconds)

    def __repr__(self) -> str:
        return "<Result: {accepted:,} of {requests:,} requests accepted>".format_map(self.summary)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the files of `gpuacs run --out`, in place of an earlier result if one is there."""
        from gpuacs.results import tables

        with run_folder(local_folder(folder), self.scenario).writing() as draft:
            settings = draft.settings_of(self.scenario, self._run.originals)
            draft.note_orders(self.scenario, [self._run.input_hash])
            (draft.path / RUN).write_text(json.dumps(self.summary, indent=2) + "\n")
            (draft.path / "scenario.yaml").write_text(yaml12.dump(settings), "utf-8")
            for name in tables_of(self.scenario):
                (draft.path / f"{name}.parquet").write_bytes(tables.as_parquet(self._run, name))
