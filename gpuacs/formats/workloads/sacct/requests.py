"""Turning the records of jobs into requests. A heterogeneous job becomes one of several pods."""

from dataclasses import replace

import numpy as np
import polars as pl

from gpuacs.formats.workloads.sacct import holds
from gpuacs.formats.workloads.sacct.fields import unique_names
from gpuacs.scale import CORE
from gpuacs.text.tally import RowTally
from gpuacs.workload.arrays import COMPONENT
from gpuacs.workload.assembly import from_jobs, stated
from gpuacs.workload.schema import COMPONENTS, OPTIONAL, WorkloadFrames, frame_of


def with_components_joined(jobs: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """Return a row for each request and, if any job is heterogeneous, one for each container."""
    if not jobs["id"].str.contains(COMPONENT).any():
        return jobs, None
    leader, offset = (pl.col("id").str.extract(COMPONENT, group) for group in (1, 2))
    attempt = pl.int_range(pl.len()).over("cluster", "id")
    parts = jobs.with_row_index().with_columns(leader=leader, attempt=attempt)
    first = pl.col("index").min().over("cluster", "leader", "attempt")
    request = pl.when(leader.is_null()).then("index").otherwise(first).rank("dense") - 1
    parts = parts.with_columns(request=request).sort("request", offset.cast(pl.Int64))
    joined = parts.with_columns(
        pl.col("runtime", "eligible", "recorded_start", "end").max().over("request"),
        pl.col("submit").min().over("request"),
        limit=pl.col("limit").max().over("request"),
        nodes=pl.when(pl.col("nodes").is_not_null()).then(pl.col("nodes").sum().over("request")),
        id=pl.coalesce("leader", "id"),
    )
    return joined.filter(pl.col("request").is_first_distinct()).select(jobs.columns), parts


def containers_of(parts: pl.DataFrame) -> pl.DataFrame:
    """Give each component a pod. The lone container of another job keeps its usual names."""
    is_part, cpu, ram = (
        pl.col("leader").is_not_null(),
        pl.col("cores") * CORE,
        pl.col("ram").fill_nan(0),
    )
    columns = parts.select(
        "request",
        pl.col("gpu").fill_nan(0),
        *COMPONENTS,
        pod=pl.int_range(pl.len()).over("request"),
        cpu_min=cpu,
        cpu_max=cpu,
        ram_min=ram,
        ram_max=ram,
        name=pl.when(is_part).then("id").otherwise(pl.lit("c0")),
        pod_name=pl.when(is_part).then("id").otherwise(pl.lit("p0")),
    )
    return frame_of("containers", stated(columns.to_dict()))


def with_names(jobs: pl.DataFrame, tally: RowTally) -> pl.DataFrame:
    """Name each request and array uniquely, since clusters and attempts share ids."""
    jobs = jobs.with_columns(
        name=unique_names(jobs["id"], tally), array_id=pl.col("id").str.extract("^(.+)_[0-9]+$")
    )
    arrays = jobs.select("cluster", "array_id").drop_nulls("array_id").unique(maintain_order=True)
    arrays = arrays.with_columns(array=unique_names(arrays["array_id"], RowTally()))
    jobs = jobs.join(arrays, arrays.columns[:2], "left", nulls_equal=True, maintain_order="left")
    limit = pl.when(pl.col("array").is_not_null()).then(pl.col("array_limit").max().over("array"))
    jobs = jobs.with_columns(array_limit=limit)
    if jobs["is_retry"].any():
        earlier = pl.col("name").shift().over("cluster", "id")
        jobs = jobs.with_columns(continues=pl.when("is_retry").then(earlier))
    return jobs


def requests_of(jobs: pl.DataFrame, are_independent: bool, tally: RowTally) -> WorkloadFrames:
    """Build the frames of jobs whose times are microseconds since the first submission."""
    jobs = jobs.with_columns(is_retry=False) if are_independent else holds.with_attempts(jobs)
    is_retry = jobs["is_retry"].any()
    jobs = jobs.sort("submit", *["is_retry"] * is_retry, maintain_order=True)
    jobs, parts = (jobs, None) if are_independent else with_components_joined(jobs)
    jobs = with_names(jobs, tally)
    if not are_independent:
        jobs = holds.with_beginning(holds.with_dependencies(jobs, tally), tally)
    limit = jobs["limit"].to_numpy()
    frames = from_jobs(
        tally,
        np.arange(len(jobs)),
        jobs["name"],
        submit=jobs["submit"].to_numpy(),
        runtime=jobs["runtime"].to_numpy(),
        walltime=np.where(limit > 0, limit, np.nan),
        cpu=jobs["cores"].to_numpy() * CORE,
        ram=jobs["ram"].to_numpy(),
        gpu=jobs["gpu"].to_numpy(),
        more=stated({name: jobs[name] for name in OPTIONAL if name in jobs}),
    )
    return frames if parts is None else replace(frames, containers=containers_of(parts))
