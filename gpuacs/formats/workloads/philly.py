"""Microsoft's Philly trace: the JSON file cluster_job_log."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

import numpy as np
import polars as pl
from pydantic import PlainValidator

from gpuacs.errors import quoted
from gpuacs.text.document import Place
from gpuacs.text.source import Source
from gpuacs.text.tally import RowTally
from gpuacs.text.validation import Items, Name, Record, errors_at
from gpuacs.workload.assembly import from_jobs, in_order, nullable, stated
from gpuacs.workload.reading import Reading, ReadOptions

EPOCH, MICROSECOND = datetime(1970, 1, 1, tzinfo=UTC), timedelta(microseconds=1)


def instant(given: Any) -> float:
    """Parse a date into microseconds, taken as it is written. NaN is no value."""
    if given in (None, "", "None"):
        return np.nan
    try:
        date = datetime.fromisoformat(given)
    except (TypeError, ValueError):
        raise ValueError(f"{quoted(given)} is not a date such as 2017-10-09 07:01:55") from None
    return (date.replace(tzinfo=date.tzinfo or UTC) - EPOCH) / MICROSECOND


Instant = Annotated[float, PlainValidator(instant)]


class Host(Record):
    gpus: Items[Name] = ()


class Attempt(Record):
    start_time: Instant = np.nan
    end_time: Instant = np.nan
    detail: Items[Host] = ()


class Job(Record):
    jobid: Name
    submitted_time: Instant = np.nan
    attempts: Items[Attempt] = ()
    status: Name | None = None
    user: Name | None = None
    vc: Name | None = None

    def numbers(self) -> tuple[float, ...]:
        """Return its submit, start, runtime, GPUs and nodes. The runtime sums its attempts."""
        ran = [each for each in self.attempts if each.end_time >= each.start_time]
        if not ran:
            return self.submitted_time, np.nan, np.nan, 0, 0
        runtime = sum(each.end_time - each.start_time for each in ran)
        hosts = next((each.detail for each in ran if each.detail), ())
        gpus = sum(len(host.gpus) for host in hosts)
        return self.submitted_time, ran[0].start_time, runtime, gpus, len(hosts)


def recognises(source: Source, options: ReadOptions) -> bool:
    return source.start.lstrip().startswith("[") and source.has_keys("jobid", "attempts")


def read(source: Source, options: ReadOptions) -> Reading:
    document, jobs = source.document(), []
    if not isinstance(listed := document.load(), list):
        raise source.error("is not Philly's cluster_job_log, which is a list of jobs")
    for position, given in enumerate(listed):
        with errors_at(Place(document, path=(position,))):
            jobs.append(Job.model_validate(given))
    numbers = np.array([job.numbers() for job in jobs], np.float64).reshape(-1, 5)
    (submit, start, runtime, gpus, nodes), tally = numbers.T, RowTally(len(jobs))
    names = pl.Series([job.jobid for job in jobs], dtype=pl.String)
    kept = tally.skip_rows(
        {
            "with no submit time": np.isnan(submit),
            "with no attempt that ended": np.isnan(runtime),
            "with no size": gpus == 0,
            "that repeat an earlier row": ~names.is_first_distinct().to_numpy(),
        }
    )
    rows = in_order(submit, kept)
    epoch = int(submit[rows[0]]) if len(rows) else 0
    more = {
        name: pl.Series([getattr(job, key) for job in jobs], dtype=pl.String)
        for name, key in (("user", "user"), ("partition", "vc"), ("state", "status"))
    }
    more["nodes"] = nullable(nodes)
    more["recorded_start"] = nullable(np.maximum(start, submit) - epoch)
    frames = from_jobs(
        tally,
        rows,
        names.gather(rows),
        submit=submit - epoch,
        runtime=runtime,
        cpu=np.zeros(len(jobs)),
        gpu=gpus,
        more=stated(more),
    )
    return Reading(frames, tally, epoch=epoch)
