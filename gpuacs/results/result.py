"""The result of one simulation."""

import json
import os
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuacs.engine.codes import Fate
from gpuacs.results.attachments import save_attachments
from gpuacs.results.folder import ResultFolder
from gpuacs.results.metrics import measure
from gpuacs.results.run import Run
from gpuacs.scenario.model import Scenario
from gpuacs.text import yaml12
from gpuacs.version import __version__

if TYPE_CHECKING:
    import polars as pl

FORMAT_VERSION = 3  # the newest: 3 is for neighbours, 2 for elastic jobs, and 1 for any other run
TABLES = ("requests", "containers", "links", "servers", "network", "timeline")
OF_SECTIONS = {"interference": ("interference",), "virtualization": ("nodes", "migrations")}


def summarise(run: Run, backend: str, engine_seconds: float) -> dict[str, Any]:
    return {
        "format_version": run.format_version,
        "gpuacs_version": __version__,
        "input_hash": run.input_hash,
        "backend": backend,
        "engine_seconds": engine_seconds,
        **measure(run),
    }


def rejections(run: Run) -> dict[str, int]:
    counts = np.bincount(run.world.schedule.fate, minlength=len(Fate))
    return {f.name.lower(): int(counts[f]) for f in Fate if f > Fate.STARTED and counts[f]}


def tables_of(scenario: Scenario | None) -> tuple[str, ...]:
    used = [tables for section, tables in OF_SECTIONS.items() if getattr(scenario, section, None)]
    return sum(used, TABLES)


def stored_files(summary: dict[str, Any]) -> list[str]:
    """The files that an earlier result has, of those that only some have."""
    if summary["format_version"] != 3:
        return []
    section = "interference" if summary.get("migrations") is None else "virtualization"
    return [f"{table}.parquet" for table in OF_SECTIONS[section]]


def run_folder(path: Path, scenario: Scenario | None = None) -> ResultFolder:
    always = ["scenario.yaml", *(f"{table}.parquet" for table in TABLES)]
    extras = [f"{table}.parquet" for table in tables_of(scenario) if table not in TABLES]
    return ResultFolder(path, "summary.json", always, FORMAT_VERSION, extras, stored_files)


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

        with run_folder(Path(folder), self.scenario).writing() as draft:
            (draft / "summary.json").write_text(json.dumps(self.summary, indent=2) + "\n")
            (draft / "scenario.yaml").write_text(yaml12.dump(self.scenario.settings()), "utf-8")
            for name in tables_of(self.scenario):
                tables.write(self._run, name, draft / f"{name}.parquet")
            save_attachments([self.scenario], Path(folder))
