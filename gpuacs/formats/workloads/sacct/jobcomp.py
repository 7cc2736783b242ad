"""The log of Slurm's jobcomp/filetxt plugin, as a table with sacct's columns.

sacct --completion is no way to export it, since that prints each job's start as its Submit.
"""

import re

import polars as pl

from gpuacs.errors import InputError
from gpuacs.text.delimited import LINE, ROW
from gpuacs.text.header import Header, Style, folded
from gpuacs.text.source import Source
from gpuacs.text.table import Table, check_lines_fit, read_lines
from gpuacs.text.tally import RowTally

BEGINNING = r"\s*JobId=([0-9]+) UserId="
KEYS = {  # sacct's columns, and their keys here
    "JobID": "JobId",
    "User": "UserId",
    "State": "JobState",
    "Partition": "Partition",
    "Timelimit": "TimeLimit",
    "Submit": "SubmitTime",
    "Eligible": "EligibleTime",
    "Start": "StartTime",
    "End": "EndTime",
    "NodeList": "NodeList",
    "NNodes": "NodeCnt",
    "NCPUS": "ProcCnt",
    "ReqTRES": "Tres",
    "Reservation": "ReservationName",
    "Account": "Account",
    "QOS": "QOS",
    "Cluster": "Cluster",
}


def recognises(source: Source) -> bool:
    return bool(re.match(BEGINNING, source.start))


def table_of(source: Source, style: Style) -> Table:
    """Read a jobcomp log, whose lines are lists of Key=value."""
    tally, line = RowTally(), pl.col(ROW)

    def value(key: str) -> pl.Expr:
        """Extract a key's last value, since the job's name comes early and may hold anything."""
        return line.str.extract(BEGINNING if key == "JobId" else rf".* {key}=(\S*)")

    lines = read_lines(source, tally).filter(line.str.strip_chars() != "")
    check_lines_fit(source, lines, len(KEYS))
    part = value("HetJobId") + "+" + value("HetJobOffset")
    frame = lines.select(
        LINE, **{folded(name): value(key) for name, key in KEYS.items()}, part=part
    )
    for name in ("JobID", "Submit", "Start", "End", "NCPUS"):
        if len(lacking := frame.filter(pl.col(folded(name)).is_null())):
            cause = f"has no {KEYS[name]}, which each line of a jobcomp log needs"
            raise InputError(f"{source.path}:{lacking[LINE][0]}: {cause}")
    frame = frame.with_columns(
        pl.coalesce("part", "jobid").alias("jobid"),
        pl.col("user").str.replace(r"\([0-9]+\)$", ""),  # it is written as name(uid)
        pl.col("nodelist").replace("(null)", "None assigned"),
    )
    tally.rows = len(frame)
    return Table(source, Header(tuple(KEYS), " "), style, frame.drop("part"), tally)
