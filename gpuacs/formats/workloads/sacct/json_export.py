"""What `sacct --json` prints, from Slurm 21.08 on, as a table with sacct's columns."""

import json
import re
from typing import Any

import polars as pl

from gpuacs.errors import InputError
from gpuacs.text.delimited import LINE
from gpuacs.text.header import Header, Style, folded
from gpuacs.text.source import Source
from gpuacs.text.table import Table
from gpuacs.text.tally import RowTally

NO_VALUE = 2**32 - 2  # older versions print this, or one more for no limit
TEXTS = {  # sacct's columns, and their keys here
    "Cluster": "cluster",
    "User": "user",
    "Account": "account",
    "Partition": "partition",
    "QOS": "qos",
    "NodeList": "nodes",
    "Reservation": "reservation.name",
    "Constraints": "constraints",
    "Licenses": "licenses",
    "Exclusive": "exclusive",
    "JobName": "name",
    "SubmitLine": "submit_line",
}
NUMBERS = {
    "JobIDRaw": "job_id",
    "Submit": "time.submission",
    "Eligible": "time.eligible",
    "Start": "time.start",
    "End": "time.end",
    "ElapsedRaw": "time.elapsed",
    "Suspended": "time.suspended",
    "TimelimitRaw": "time.limit",
    "Priority": "priority",
    "ReqCPUS": "required.CPUs",
    "ArrayLimit": "array.limits.max.running.tasks",
}
COSTS = {"": 2, '"job_id"': 10_000}  # each job is kept, but not its steps
TITLES = (*TEXTS, *NUMBERS, "JobID", "State", "AllocTRES", "ReqTRES")
UNSET_IF_ZERO = ("Submit", "Eligible", "Start", "End", "ArrayLimit")


def recognises(source: Source) -> bool:
    """Look for keys that only sacct's jobs have. Those of squeue --json have other names."""
    if not re.match(r"\s*\{", source.start) or not source.has_keys("jobs"):
        return False
    is_empty = bool(re.search(r'"jobs"\s*:\s*\[\s*\]', source.start)) and source.has_keys(
        "[Ss]lurm"
    )
    return is_empty or source.has_keys("job_id", "submission|derived_exit_code|allocation_nodes")


def value_at(job: Any, key: str) -> Any:
    for part in key.split("."):
        job = job.get(part) if isinstance(job, dict) else None
    return job


def number_at(job: Any, key: str) -> int | None:
    """Read a number, which newer versions wrap as {set, infinite, number}."""
    value = value_at(job, key)
    if isinstance(value, dict):
        value = value.get("number") if value.get("set") and not value.get("infinite") else None
    if value is None or value in ("Infinity", "NaN"):
        return None
    if isinstance(value, bool) or not isinstance(value, int | float) or value % 1:
        raise ValueError(f"{key}: is not a whole number")
    return int(value) if 0 <= value < NO_VALUE else None


def tres_at(job: Any, key: str) -> str | None:
    """Write a list of resources as sacct does, such as cpu=4,mem=8000,gres/gpu=1."""
    entries = value_at(job, key) or []
    if not isinstance(entries, list) or not all(isinstance(each, dict) for each in entries):
        raise ValueError(f"{key}: is not a list of resources")
    counts = {
        "/".join(str(each[part]) for part in ("type", "name") if each.get(part)): each.get("count")
        for each in entries
    }
    return ",".join(f"{name}={count}" for name, count in counts.items() if count) or None


def id_of(job: Any) -> str:
    if (own := number_at(job, "job_id")) is None:
        raise ValueError("has no job_id")
    for group, member, mark in (
        ("array.job_id", "array.task_id", "_"),
        ("het.job_id", "het.job_offset", "+"),
    ):
        if (leader := number_at(job, group)) and (place := number_at(job, member)) is not None:
            return f"{leader}{mark}{place}"
    return str(own)


def row_of(job: Any) -> tuple[object, ...]:
    """Return a job's cells, in the order of TITLES."""
    texts = [value_at(job, key) for key in TEXTS.values()]
    numbers = {title: number_at(job, key) for title, key in NUMBERS.items()}
    numbers |= {title: numbers[title] or None for title in UNSET_IF_ZERO}
    start, end, elapsed = numbers["Start"], numbers["End"], numbers["ElapsedRaw"]
    if start and end and elapsed is not None and start == numbers["Eligible"]:
        # Slurm 21.08 prints the time of Eligible as the start.
        numbers["Start"] = max(start, end - elapsed - (numbers["Suspended"] or 0))
    state = value_at(job, "state.current")
    state = next(iter(state), None) if isinstance(state, list) else state  # flags follow it
    return (
        *(each if isinstance(each, str) else None for each in texts),
        *(None if each is None else str(each) for each in numbers.values()),
        id_of(job),
        state if isinstance(state, str) else None,
        tres_at(job, "tres.allocated"),
        tres_at(job, "tres.requested"),
    )


def without_steps(entries: dict[str, Any]) -> dict[str, Any]:
    """Drop a job's steps as it is parsed, since they are most of the file."""
    entries.pop("steps", None)
    return entries


def table_of(source: Source, style: Style) -> Table:
    """Read the jobs of one export. A row's number stands in for its line."""
    text = source.text(COSTS)
    try:
        jobs = value_at(json.loads(text, object_hook=without_steps), "jobs")
    except json.JSONDecodeError as error:
        raise InputError(f"{source.path}:{error.lineno}: is not valid JSON: {error.msg}") from None
    except (ValueError, RecursionError):
        raise source.error("is nested too deeply, or has a number that is too long") from None
    if not isinstance(jobs, list):
        raise source.error("has no list of jobs, as sacct --json prints")
    rows = []
    for place, job in enumerate(jobs):
        try:
            rows.append(row_of(job))
        except ValueError as error:
            raise source.error(f"jobs[{place}]: {error}") from None
    frame = pl.DataFrame(rows, dict.fromkeys(map(folded, TITLES), pl.String), orient="row")
    return Table(
        source, Header(TITLES, ""), style, frame.with_row_index(LINE, 1), RowTally(len(rows))
    )
