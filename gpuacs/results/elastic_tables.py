"""Where the tables of elastic jobs differ from those of other requests."""

import numpy as np
import polars as pl

from gpuacs.engine.language import Float64s, Int32s
from gpuacs.results.elastic import ElasticRun
from gpuacs.scale import MBPS, SECOND
from gpuacs.workload.table import owners


def lists(values: Float64s, first: Int32s) -> pl.Series:
    """A list for each job. `first` may begin and end anywhere in the values."""
    rows = pl.DataFrame({"job": owners(first), "value": values})
    return rows.group_by("job", maintain_order=True).agg("value")["value"]


def job_columns(run: ElasticRun, rows: slice) -> pl.DataFrame:
    """What `requests` gains."""
    jobs = run.world.jobs
    first = jobs.first_option[rows.start : rows.stop + 1]
    options, accepted = slice(first[0], first[-1]), pl.Series(run.accepted[rows])
    return pl.DataFrame(
        {
            "vms": np.diff(jobs.first_vm[rows.start : rows.stop + 1]).astype(np.int64),
            "reward": jobs.reward[rows],
            "bandwidth_mbps": pl.Series(run.bandwidth[rows] / MBPS).set(~accepted, None),
            "reserves": np.full(len(accepted), run.reserves),
            "profile_bandwidth_mbps": lists(jobs.bandwidth[options] / MBPS, first),
            "profile_runtime": lists(jobs.time[options] / SECOND, first),
        }
    )


def reservations(run: ElasticRun, rows: slice, names: pl.Series) -> pl.DataFrame:
    """The rows of `links`. A virtual cluster has no links of its own, so these are physical."""
    job, link, crossing = run.reservations(rows)
    ends = np.column_stack((link, run.datacenter.cable_target[link])).astype(np.int64)
    lowest, highest = run.option_range()
    return pl.DataFrame(
        {
            "request": names.gather(job - rows.start),
            "source": pl.Series(ends[:, 0]).cast(pl.String),
            "target": pl.Series(ends[:, 1]).cast(pl.String),
            "bandwidth_min_mbps": crossing * lowest[job] / MBPS,
            "bandwidth_max_mbps": crossing * highest[job] / MBPS,
            "bandwidth_mbps": crossing * run.bandwidth[job] / MBPS,
            "path": pl.Series(ends).cast(pl.List(pl.Int64)),
        }
    )
