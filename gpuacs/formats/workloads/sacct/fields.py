"""Parsing Slurm's notation for a job's size and for the tasks of a job array."""

import re

import numpy as np
import polars as pl

from gpuacs.engine.language import Int64s
from gpuacs.text.numbers import COUNT, Floats, as_floats, first_known, unrounded, within_limit
from gpuacs.text.table import Table, mask
from gpuacs.text.tally import RowTally
from gpuacs.text.units import MEMORY, Dimension

IDS = ("jobid", "jobidraw")
# A TRES list comes first, since the other columns may round 1,500 to 1.46K.
CPU_COLUMNS = ("alloctres", "alloccpus", "ncpus", "reqtres", "reqcpus")
NODE_COLUMNS = ("allocnodes", "nnodes", "reqnodes")
SIZE_COLUMNS = (*CPU_COLUMNS, *NODE_COLUMNS, "reqmem", "allocgres", "reqgres")
POWERS = {unit: 1024**power for power, unit in enumerate("KMGTP", 1)}
NUMBER = Dimension("4 or 1.50K", {"": 1} | POWERS, "1", 10**12)
BYTES = Dimension("4000M, 4Gn or 2Gc", {"": 2**20} | POWERS, "1B", MEMORY.most)
PER_CPU_FLAG = 2**31 * 2**20  # some versions print this bit as a part of the megabytes
ARRAY = re.compile(r"(.*_)\[([^%]*)(?:%[0-9]+)?\]")
TASK_RANGE = re.compile(r"([0-9]{1,10})(?:-([0-9]{1,10})(?::([1-9][0-9]{0,9}))?)?")
MAX_ARRAY_TASKS = 1_000_000  # only ranges that ran count, and sacct lists such tasks one by one


def number(table: Table, name: str, dimension: Dimension, cells: pl.Series | None = None) -> Floats:
    """Read the amounts in a column, or in `cells` that were cut out of it. 0 is no value."""
    if not table.has(name):
        return np.full(len(table), np.nan)
    table = table if cells is None else table.with_column(name, cells)
    values = within_limit(table, name, unrounded(table, name, dimension, None), dimension)
    return np.where(values > 0, np.rint(values), np.nan)


def tres(table: Table, name: str, resource: str, dimension: Dimension) -> Floats:
    """Read one resource from a column of TRES lists, such as cpu=4,mem=16G."""
    cells = table.text(name).str.extract(f"(?:^|,){resource}=([^,]*)")
    return number(table, name, dimension, cells)


def sum_of_counts(cells: pl.Series, pattern: str) -> Floats:
    """Add up the numbers that a pattern's matches end in. A cell without any gives NaN."""
    each = pl.element().str.extract("([0-9]+)$").cast(pl.Float64)
    total = as_floats(cells.str.extract_all(pattern).list.eval(each).list.sum())
    return np.where(total > 0, total, np.nan)


def gres(cells: pl.Series) -> Floats:
    """Count the GPUs in a list such as gpu:v100:2,nic:1. An entry without a count is one."""
    counted = cells.str.replace_all(r"\bgpu(?::[^:,=]*[^0-9:,=][^:,=]*)?(,|$)", "gpu:1$1")
    return sum_of_counts(counted, r"\bgpu(:[^:,]+)?[:=][0-9]+\b")


def gpus(table: Table, nodes: Floats) -> Floats:
    """Read each job's GPUs. TRES lists give a total or counts by model; ReqGRES is per node."""
    choices = []
    for name in ("alloctres", "reqtres"):
        by_model = sum_of_counts(table.text(name), "gres/gpu:[^=,]+=[0-9]+")
        stated = first_known(tres(table, name, "gres/gpu", NUMBER), by_model)
        choices.append(within_limit(table, name, stated, COUNT))
    given, asked = gres(table.text("allocgres")), table.text("reqgres")
    in_all = gres(asked) * np.where(mask(asked.str.contains("PER_JOB:gpu")), 1, nodes)
    for name, stated in (("allocgres", given), ("reqgres", in_all)):
        choices.append(within_limit(table, name, stated, COUNT))
    return first_known(*choices)


def requested_memory(table: Table, cores: Floats, nodes: Floats, needed: Floats) -> Floats:
    """Read ReqMem for the jobs whose memory in `needed` is still NaN.

    It is per node (n), per CPU (c) or, since Slurm 21.08, for the whole job.
    """
    cells = table.text("reqmem").zip_with(pl.Series(np.isnan(needed)), table.text(""))
    amount = number(table, "reqmem", BYTES, cells.str.replace("[nc?]$", ""))
    is_flagged = amount >= PER_CPU_FLAG
    per_cpu, per_node = is_flagged | mask(cells.str.ends_with("c")), mask(cells.str.ends_with("n"))
    if not any(map(table.has, NODE_COLUMNS)):
        table.tally.note("jobs with memory by the node, taken to have one", per_node & (amount > 0))
    total = (amount - is_flagged * PER_CPU_FLAG) * np.select([per_cpu, per_node], [cores, nodes], 1)
    return within_limit(table, "reqmem", total, MEMORY)


def sizes(table: Table) -> tuple[Floats, Floats, Floats, Floats]:
    """Read the cores, nodes, bytes and GPUs that each job was given, or else that it asked for."""
    cores = first_known(
        *(
            tres(table, name, "cpu", NUMBER) if "tres" in name else number(table, name, NUMBER)
            for name in CPU_COLUMNS
        )
    )
    nodes = first_known(
        *(number(table, name, NUMBER) for name in NODE_COLUMNS[:2]),
        *(tres(table, name, "node", NUMBER) for name in ("alloctres", "reqtres")),
        number(table, "reqnodes", NUMBER, table.text("reqnodes").str.replace("-.*", "")),
    )
    table.refuse(
        nodes >= 2**31, next(filter(table.has, (*NODE_COLUMNS, *CPU_COLUMNS))), "has too many nodes"
    )
    taken = np.nan_to_num(nodes, nan=1)
    ram = first_known(*(tres(table, name, "mem", BYTES) for name in ("alloctres", "reqtres")))
    ram = first_known(ram, requested_memory(table, cores, taken, ram))
    return cores, nodes, ram, gpus(table, taken)


def gpu_models(table: Table) -> pl.Series:
    """Read the model of GPU that each job asked for or, if the export does not tell, was given."""
    names = [each for each in ("reqtres", "reqgres") if table.has(each)] or [
        "alloctres",
        "allocgres",
    ]
    pattern = r"\bgpu:([^:=,]*[^0-9:=,][^:=,]*)|gres/gpu:([0-9]+)=|\bgpu:([0-9]+):[0-9]"
    found = [table.text(name).str.extract(pattern, n) for name in names for n in (1, 2, 3)]
    return pl.select(pl.coalesce(found)).to_series()


def task_ranges(job: str) -> tuple[str, list[range]] | None:
    """Split 7_[1-3,9] into the prefix 7_ and its ranges. Return None for any other id."""
    if not (array := ARRAY.fullmatch(job)):
        return None
    parts = [TASK_RANGE.fullmatch(part) for part in array[2].split(",")]
    ranges = [range(int(p[1]), int(p[2] or p[1]) + 1, int(p[3] or 1)) for p in parts if p]
    return (array[1], ranges) if len(ranges) == len(parts) and all(ranges) else None


def tasks(table: Table, id_column: str, rows: Int64s) -> tuple[Int64s, pl.Series]:
    """Expand ranges of array tasks, and return each task's row and id."""
    ids = table.text(id_column).gather(rows)
    arrays, counts = {}, np.ones(len(rows), np.int64)
    total = 0
    for place in np.flatnonzero(mask(ids.str.contains("[", literal=True))).tolist():
        if not (array := task_ranges(ids[place])):
            raise table.error(int(rows[place]), id_column, "is not a range such as 7_[1-3,9]")
        arrays[place], counts[place] = array, sum(map(len, array[1]))
        if (total := total + counts[place]) > MAX_ARRAY_TASKS:
            cause = f"takes the ranges of tasks past the limit of {MAX_ARRAY_TASKS:,}"
            raise table.error(int(rows[place]), id_column, cause)
    table.tally.rows += int(counts.sum()) - len(rows)
    table.tally.note("ranges of array tasks, counted as a row for each task", len(arrays))
    names = ids.gather(np.repeat(np.arange(len(rows)), counts))
    if arrays:
        each = [f"{job}{task}" for job, ranges in arrays.values() for r in ranges for task in r]
        names = names.scatter(names.str.contains("[", literal=True).arg_true(), each)
    return np.repeat(rows, counts), names


def unique_names(names: pl.Series, tally: RowTally) -> pl.Series:
    """Rename the repeats of an id to ID#2, ID#3 and so on."""
    if not (is_first := names.is_first_distinct()).all():
        tally.note("jobs with an earlier one's id, named ID#2 and so on", ~mask(is_first))
        name, repeat = pl.first(), pl.int_range(pl.len()).over(pl.first()) + 1
        again = pl.when(repeat > 1).then(pl.format("{}#{}", name, repeat)).otherwise(name)
        names = names.to_frame().select(again).to_series()
    return names
