"""Checking the dependencies in a plain table, and writing them in one way."""

import polars as pl

from gpuacs.engine.language import Int64s
from gpuacs.text.header import folded
from gpuacs.text.table import COPIED, NO_VALUE, Table
from gpuacs.workload.dependencies import SINGLETON, as_column, parse, without_singletons
from gpuacs.workload.schema import WorkloadFrames


def with_dependencies(frames: WorkloadFrames, table: Table, rows: Int64s) -> WorkloadFrames:
    """Parse the requests' dependencies. `rows` has each request's row in the table."""
    requests, given = frames.requests, {}
    copied = {folded(each.name.removeprefix(COPIED)): each for each in requests}
    job_name = next((copied[n] for n in ("jobname", "name") if n in copied), requests["name"])
    texts = requests["dependency"].str.replace(NO_VALUE, "")
    for row, text in enumerate(texts):
        try:
            if text:
                given[row] = parse(text)
                if job_name.name == "name" and (SINGLETON, "", 0) in given[row].conditions:
                    raise ValueError("needs a column job_name beside the column of ids")
        except ValueError as error:
            cells = pl.repeat(text, len(table), eager=True)
            raise table.with_column("dependency", cells).error(
                int(rows[row]), "dependency", str(error)
            ) from None
    groups = requests.select(pl.col("^user$"), job_name.alias("job"))
    given = without_singletons(given, requests["name"], groups)
    known = {*requests["name"], *requests.get_column("array", default=())}
    outside = sum(any(c.name not in known for c in each.conditions) for each in given.values())
    table.tally.note("requests that depend on one that is not in the table, taken as met", outside)
    return frames.updated(requests={"dependency": as_column(given, len(requests))})
