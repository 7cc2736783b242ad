"""Reducing sacct's exports to a row for each job that ran. Times stay as they were printed."""

import numpy as np
import polars as pl

from gpuacs.formats.workloads.sacct import fields, free_text, submit_line, unmodelled
from gpuacs.scale import SECOND
from gpuacs.text.dates import is_local
from gpuacs.text.numbers import Floats, first_known
from gpuacs.text.table import Table, mask
from gpuacs.text.tally import RowTally
from gpuacs.text.times import MINUTE, durations, instants, refuse_serial_days
from gpuacs.workload.assembly import nullable
from gpuacs.workload.schema import LABELS

NO_SPAN = r"(?i)^(unlimited|partition_limit|invalid|infinite)$"
WAITING = r"(?i)^(CA|PENDING|PD|DEADLINE|DL|REVOKED|RV)"  # or cancelled, perhaps before it began
UNFINISHED = r"(?i)^(RUNNING|SUSPENDED|COMPLETING|CONFIGURING|R|S)$"
CUT_SHORT = r"(?i)^(REQUEUE|RQ|RESIZING|RS|PREEMPTED|PR|NODE_FAIL|NF)"  # it may have run again
DETAIL_COLUMNS = ("reservation", "constraints", "exclusive", "jobname", "submitline")
NOT_ENDED = "that had not ended"


def without_steps(table: Table, id_column: str) -> Table:
    """Drop the rows of job steps, such as 7.batch."""
    ids = table.names(id_column)
    is_step = mask(ids.str.contains(r"^[^.]+\.[^.]"))
    if table.has("timelimit"):  # a spreadsheet saves the step 7.0 as 7, but a step has no limit
        is_step |= mask(~ids.is_first_distinct() & table.text("timelimit").is_null())
    has_job = mask(ids.str.replace(r"\..*", "").is_in(ids.filter(~is_step).implode()))
    steps = {"that are job steps": is_step & has_job, "that are steps of unlisted jobs": is_step}
    return table.where(table.tally.skip_rows(steps))


def slurm_durations(table: Table, *names: str, unit: float | None = None) -> Floats:
    """Read each row's duration from the first of these columns that has one."""
    choices = [np.full(len(table), np.nan)]
    for name in filter(table.has, names):
        if (cells := table.column(name)).dtype == pl.String:
            cells = cells.str.replace(NO_SPAN, "")
        choices.append(durations(table.with_column(name, cells), name, unit, slurm=True))
    return first_known(*choices)


def labels(table: Table, name: str) -> pl.Series:
    """Read a label such as User or Priority. A spreadsheet may save 12100 as 12,100 or 12100.0."""
    if LABELS[name] == pl.String:
        return table.text(name)
    values = table.values(name)
    digits = values.str.replace(r"[.,]0{1,2}$", "").str.replace_all(r"[.,'\s]([0-9]{3})", "$1")
    numbers = digits.cast(LABELS[name], strict=False)
    unread = numbers.null_count() - values.null_count()
    table.tally.note(f"jobs whose {name} is not a whole number, and is left out", unread)
    return numbers


def throttles(table: Table, asked: pl.Series) -> pl.Series:
    """Give each task its array's throttle, which may show only in the record of those that wait."""
    ids = table.text("jobid")
    shown = table.text("arraylimit").fill_null(ids.str.extract(r"%([1-9][0-9]*)\]"))
    limit = shown.cast(pl.Int32, strict=False).fill_null(asked)
    if limit.is_null().all():
        return limit
    array, cluster = ids.str.extract("^([0-9]+)"), table.text("cluster")
    tasks = pl.DataFrame({"limit": limit, "array": array, "cluster": cluster})
    return tasks.select(pl.col("limit").max().over("array", "cluster")).to_series()


def details(table: Table) -> dict[str, pl.Series]:
    """Read what a job asked for beyond its size, from its own columns or else its SubmitLine."""
    asked = submit_line.asked(free_text.restored(table, "submitline")).to_dict()
    is_whole = table.text("exclusive").str.contains("(?i)^(node|yes)$")
    return asked | {
        "exclusive": asked["exclusive"].fill_null(is_whole.set(~is_whole.fill_null(False), None)),
        "array_limit": throttles(table, asked["array_limit"]),
        "raw_id": table.text("jobidraw"),
        "job_name": free_text.restored(table, "jobname"),
        "node_list": table.values("nodelist"),
        "reservation": table.values("reservation"),
        "constraint": free_text.restored(table, "constraints"),
        "gpu_model": fields.gpu_models(table),
    }


def records_of(table: Table, id_column: str, keeps_running: bool) -> pl.DataFrame:
    """Return a row for each job or array task of one export that started."""
    table = without_steps(table, id_column)
    submit, start, end = (instants(table, name) for name in ("submit", "start", "end"))
    refuse_serial_days(table, "submit", submit)
    elapsed, state = slurm_durations(table, "elapsedraw", "elapsed"), table.text("state")
    runtime, (cores, nodes, ram, gpu) = first_known(elapsed, end - start), fields.sizes(table)
    is_range = mask(table.text(id_column).str.contains("[", literal=True))
    is_waiting = (mask(state.str.contains(WAITING)) | is_range) & ~(abs(runtime) > 0)
    no_start = mask(table.text("nodelist") == "None assigned") | (
        np.isnan(start) & table.has("start")
    )
    is_unfinished = mask(state.str.contains(UNFINISHED))
    no_end = mask(table.text("end").str.to_lowercase() == "unknown") & mask(state.is_null())
    is_running = no_end | (is_unfinished & np.isnan(end))
    if keeps_running:  # until the export, which was no earlier than its latest time
        latest = np.fmax.reduce(np.concatenate((submit, start, end)), initial=0)
        elapsed = np.where(is_running, first_known(elapsed, latest - start), elapsed)
        runtime, is_unfinished = first_known(elapsed, runtime), is_unfinished | no_end
    kept = table.tally.skip_rows(
        {
            "that never started": no_start | is_waiting,
            NOT_ENDED: is_running & (np.isnan(runtime) | (not keeps_running)),
            "with no submit time": np.isnan(submit),
            "with no runtime": np.isnan(runtime),
            "with no size": ~(cores > 0),
        }
    )
    columns = {
        "listed_as": table.text(id_column),
        "cluster": table.text("cluster"),
        "state": state,
        "is_unfinished": is_unfinished,
        "is_local": np.full(len(table), is_local(table, "submit")),
        "submit": submit,
        "eligible": instants(table, "eligible"),
        "start": start,
        "end": end,
        "elapsed": elapsed,
        "suspended": np.nan_to_num(slurm_durations(table, "suspended")),
        "limit": slurm_durations(table, "timelimit", "timelimitraw", unit=MINUTE),
        "cores": cores,
        "ram": ram,
        "gpu": gpu,
        "nodes": nullable(nodes),
    }
    columns |= {name: labels(table, name) for name in LABELS} | details(table)
    rows, ids = fields.tasks(table, id_column, np.flatnonzero(kept))
    return pl.DataFrame(columns | unmodelled.columns_of(table))[rows].with_columns(id=ids)


def without_repeats(jobs: pl.DataFrame, key: list[str], tally: RowTally) -> pl.DataFrame:
    """Keep only the most complete of the records that overlapping exports have of one run."""
    runtime = pl.col("elapsed").fill_nan(pl.col("end") - pl.col("start"))
    ranked = jobs.with_row_index().sort("is_unfinished", -runtime, maintain_order=True)
    ranked = ranked.with_columns(is_again=~pl.struct(key).is_first_distinct())
    is_again = mask(ranked.sort("index")["is_again"])
    reasons = {NOT_ENDED: is_again & mask(jobs["is_unfinished"])}
    return jobs.filter(tally.skip_rows(reasons | {"that repeat an earlier row": is_again}))


def with_pieces_joined(jobs: pl.DataFrame, key: list[str], tally: RowTally) -> pl.DataFrame:
    """Join the pieces of a job that sacct --truncate cut at the end of an export."""
    cut = jobs.with_row_index().sort("start")
    gap = pl.col("start") - pl.col("end").shift()
    may_go_on = ~pl.col("state").str.contains(CUT_SHORT).fill_null(False).shift()
    goes_on = (gap.is_between(0, SECOND) & may_go_on).fill_null(False)
    cut = cut.with_columns(run=(~goes_on).cum_sum().over(key))
    run = [*key, "run"]
    whole = cut.with_columns(
        pl.col("elapsed", "suspended").sum().over(run),
        pl.col("end", "is_unfinished", "state").last().over(run),
        is_first=pl.struct(run).is_first_distinct(),
    ).sort("index")
    kept = tally.skip_rows({"that go on with a job of an earlier row": ~mask(whole["is_first"])})
    return whole.filter(kept).select(jobs.columns)


def records(tables: list[Table], tally: RowTally, keeps_running: bool) -> pl.DataFrame:
    """Return the jobs of all the exports, whatever their order, and add their counts to `tally`."""
    id_column = next((name for name in fields.IDS if all(each.has(name) for each in tables)), None)
    if id_column is None:
        other = next(each for each in tables if not each.has("jobid"))
        raise other.source.error("has JobIDRaw but no JobID, unlike a file that is given with it")
    parts = [records_of(each, id_column, keeps_running) for each in tables]
    for each in tables:
        tally.add(each.tally)
    parts.sort(key=lambda part: (part["submit"].min() or 0, len(part)))
    jobs = pl.concat(parts, how="diagonal")
    key = ["listed_as", "id", "submit"] + ["cluster"] * all(each.has("cluster") for each in tables)
    if jobs.select(pl.struct(key).is_duplicated().any()).item():
        has_starts = all(each.has("start") for each in tables)
        jobs = without_repeats(jobs, key + ["start"] * has_starts, tally)
        jobs = with_pieces_joined(jobs, key, tally)
    is_unfinished = mask(jobs["is_unfinished"])
    if not keeps_running:
        return jobs.filter(tally.skip_rows({NOT_ENDED: is_unfinished}))
    tally.note("jobs that had not ended, and run for as long as they had by then", is_unfinished)
    return jobs
