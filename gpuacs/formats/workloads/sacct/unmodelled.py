"""Noting what in Slurm's records could change a schedule, but is not simulated."""

import polars as pl

from gpuacs.text.header import list_names
from gpuacs.text.table import Table
from gpuacs.text.tally import RowTally

UNMODELLED = ("Licenses", "OverSubscribe", "SegmentSize")
NO_DEMAND = ("NO", "0")
# What is simulated, or is no more than a record of use.
ACCOUNTED = r"^(cpu|mem|node|billing|energy|vmem|pages|fs/.*|gres/gpu(:.*|mem|util)?|[0-9]*)$"
MOST_NAMED = 10


def columns_of(table: Table) -> dict[str, pl.Series]:
    """Return the columns of one file that `note` needs."""
    lists = [table.text(name) for name in ("alloctres", "reqtres")]
    for name in filter(table.has, ("allocgres", "reqgres")):  # gpu:v100:2 is gres/gpu:v100
        gres = table.text(name).str.replace_all(r"PER_\w+:|gres[:/]|:[0-9]+[KMG]?\b", "")
        lists.append(gres.str.replace_all(r"([^,]+)", "gres/$1"))
    resources = pl.select(pl.concat_str(lists, separator=",", ignore_nulls=True)).to_series()
    return {name: table.values(name) for name in UNMODELLED if table.has(name)} | {
        "resources": resources
    }


def note(jobs: pl.DataFrame, tally: RowTally) -> None:
    """Note the resources and scheduling columns that are ignored."""
    lists = jobs["resources"].unique().str.replace_all("=[^,]*", "")
    resources = lists.str.split(",").explode().drop_nulls().unique()
    if len(others := resources.filter(~resources.str.contains(ACCOUNTED))):
        names = list_names(others.sort().to_list(), MOST_NAMED)
        tally.notes.append(f"resources that are ignored: {names}")
    ignored = [name for name in UNMODELLED if name in jobs and (~jobs[name].is_in(NO_DEMAND)).any()]
    if ignored:
        tally.notes.append(
            f"columns that Slurm schedules by, and that are ignored: {', '.join(ignored)}"
        )
