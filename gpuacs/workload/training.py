"""The traffic of training jobs, which exchange some bytes in every iteration."""

import polars as pl

from gpuacs.scale import SECOND
from gpuacs.workload.reading import Training
from gpuacs.workload.schema import WorkloadFrames


def with_iterations(frames: WorkloadFrames, given: Training) -> WorkloadFrames:
    """Give each request an `iteration_size` and an `iteration_time`. Its own columns come first."""

    def column(name: str, value: int | None = None) -> pl.Expr:
        return pl.col(name) if name in frames.requests else pl.lit(value, pl.Int64)

    def time_for(count: pl.Expr) -> pl.Expr:
        return pl.col("runtime") // pl.when(count > 0).then(count)

    time = pl.coalesce(
        column("iteration_time"),
        time_for(column("iterations")),
        time_for(pl.lit(given.iterations, pl.Int64)),
        pl.lit(given.time or SECOND, pl.Int64),
    )
    size = column("iteration_size").fill_null(pl.lit(given.size, pl.Int64))
    requests = frames.requests.with_columns(iteration_size=size, iteration_time=time.clip(1))
    if requests["iteration_size"].has_nulls():
        name = requests.filter(pl.col("iteration_size").is_null())["name"][0]
        raise ValueError(f"iteration_size: is needed, since the trace gives none for job {name}")
    return frames.updated(requests=requests["iteration_size", "iteration_time"].to_dict())
