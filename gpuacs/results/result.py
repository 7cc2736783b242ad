"""The result of one simulation."""

import json
import os
from collections.abc import Collection
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuacs.build.energy import uncovered_error
from gpuacs.engine.codes import Status
from gpuacs.engine.measure.row import Total
from gpuacs.results import upgrades
from gpuacs.results.folder import ResultFolder
from gpuacs.results.metrics import by_name, measure
from gpuacs.results.run import Run
from gpuacs.scenario.model import Scenario
from gpuacs.scenario.workload import TraceSettings
from gpuacs.storage import urls
from gpuacs.storage.manifests import RUN
from gpuacs.text import yaml12
from gpuacs.version import __version__

if TYPE_CHECKING:
    import polars as pl

TABLES = ("requests", "attempts", "containers", "links", "servers", "network", "timeline")
OF_FEATURES = {
    "interference": ("interference",),
    "virtualization": ("nodes", "migrations"),
    "site": ("limits", "closures", "server_sets"),
    "preemption": ("allocations",),
    "restarts": ("allocations",),
    "failures": ("outages",),
    "energy": ("energy_series",),
    "fill": ("fill",),
}


def sections_of(scenario: Scenario | None) -> list[str]:
    """Return the features with tables of their own that the scenario may turn on."""
    if scenario is None:
        return []
    has_site = isinstance(scenario.workload, TraceSettings) or scenario.scheduler.build().spreads
    used = {
        "interference": scenario.interference,
        "virtualization": scenario.virtualization,
        "site": has_site or scenario.slurm or scenario.site,
        "preemption": scenario.scheduler.preemption != "none",
        "restarts": scenario.failures or scenario.datacenter.power_down,
        "failures": scenario.failures,
        "energy": scenario.energy,
        "fill": isinstance(scenario.workload, TraceSettings) and scenario.workload.fill,
    }
    return [name for name, is_used in used.items() if is_used]


def summarise(run: Run, backend: str, engine_seconds: float) -> dict[str, Any]:
    """Return the run's summary: where it came from, and every metric."""
    if not np.isnan(run.world.measures.row[Total.UNCOVERED_END]):
        raise uncovered_error(run.problem, run.world.measures.row)
    return {
        "format_version": upgrades.RUN_FORMAT,
        "gpuacs_version": __version__,
        "features": run.features,
        "input_hash": run.input_hash,
        "backend": backend,
        "engine_seconds": engine_seconds,
        **by_name(measure(run.world.measures.row[None])[0]),
    }


def rejections(run: Run) -> dict[str, int]:
    """Count the rejected requests by reason."""
    counts = np.bincount(run.world.schedule.status, minlength=len(Status))
    return {f.name.lower(): int(counts[f]) for f in Status if f > Status.STARTED and counts[f]}


def tables_of(used: Collection[str]) -> tuple[str, ...]:
    """Return the names of the tables that a run with these features has."""
    added = (table for feature in OF_FEATURES if feature in used for table in OF_FEATURES[feature])
    return (*TABLES, *dict.fromkeys(added))


def stored_files(summary: dict[str, Any]) -> list[str]:
    """Return the tables of a stored run that has no checksums to list them."""
    tables, lacking = tables_of(upgrades.features_of(summary)), upgrades.lacking_tables(summary)
    return [f"{table}.parquet" for table in tables if table not in lacking]


def run_folder(
    path: Path, scenario: Scenario | None = None, features: Collection[str] = ()
) -> ResultFolder:
    """Return the folder in which one run's result is stored, given its scenario or its features."""
    tables = [f"{table}.parquet" for table in tables_of(features or sections_of(scenario))]
    return ResultFolder(path, RUN, ["scenario.yaml"], upgrades.RUN_FORMAT, tables, stored_files)


def lazy_table(name: str) -> "cached_property[pl.DataFrame]":
    """Return a property that builds the named table when it is first read."""

    def build(result: "Result") -> "pl.DataFrame":
        from gpuacs.results import tables  # a run that only prints its summary never loads Polars

        return tables.build(result._run, name)

    return cached_property(build)


class Result:
    """The result of one simulation. Its tables are Polars frames, built when first read.

    Attributes:
        scenario: The settings that were simulated, with all defaults filled in.
        summary: A dict of the run's metrics.
        requests: Each request's outcome and times.
        attempts: Each period for which a request ran, and why it ended.
        containers: Each container's server and granted resources.
        links: Each link's granted bandwidth and path.
        servers: Each server's capacities.
        network: Each physical link's ends and bandwidth.
        timeline: The queue's length and the use of resources, over time.
        interference: The matrix of speeds. It is empty without `interference`.
        nodes: The tenants' nodes. It is empty without `virtualization`.
        migrations: Each move of a pod or a node. It is empty without `virtualization`.
        limits: Each of a site's caps on what some requests may hold.
        closures: Each of a site's reservations and outages.
        server_sets: Each set of servers to which a site confines some pod.
        allocations: What each pod held in the attempts after which its request queued again.
        outages: Each period for which a server, a switch or a link was down.
        energy_series: The carbon intensity and the price during the run.
        fill: A fill test's GPUs allocated and stranded, against those offered.
    """

    requests = lazy_table("requests")
    attempts = lazy_table("attempts")
    containers = lazy_table("containers")
    links = lazy_table("links")
    servers = lazy_table("servers")
    network = lazy_table("network")
    timeline = lazy_table("timeline")
    interference = lazy_table("interference")
    nodes = lazy_table("nodes")
    migrations = lazy_table("migrations")
    limits = lazy_table("limits")
    closures = lazy_table("closures")
    server_sets = lazy_table("server_sets")
    allocations = lazy_table("allocations")
    outages = lazy_table("outages")
    energy_series = lazy_table("energy_series")
    fill = lazy_table("fill")

    def __init__(self, run: Run, backend: str, engine_seconds: float) -> None:
        self._run = run
        self.scenario = run.scenario
        self.summary = summarise(run, backend, engine_seconds)

    def __repr__(self) -> str:
        return "<Result: {accepted:,} of {requests:,} requests accepted>".format_map(self.summary)

    def _repr_html_(self) -> str:
        from gpuacs.results.notebook import result_html

        return result_html(self.summary)

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write the files that `gpuacs run --out` writes.

        Args:
            folder: A path or an s3:// URL. An earlier result there is replaced.
        """
        from gpuacs.results import tables

        stored = run_folder(urls.local_folder(folder), features=self.summary["features"])
        with urls.writing(stored.path), stored.writing() as draft:
            settings = draft.settings_of(self.scenario, self._run.snapshot)
            draft.note_orders(self.scenario, [self._run.input_hash])
            (draft.path / RUN).write_text(json.dumps(self.summary, indent=2) + "\n")
            (draft.path / "scenario.yaml").write_text(yaml12.dump(settings), "utf-8")
            for name in tables_of(self.summary["features"]):
                (draft.path / f"{name}.parquet").write_bytes(tables.as_parquet(self._run, name))
