"""The tables of a sweep's runs."""

import hashlib
from collections.abc import Sequence
from functools import cache
from numbers import Integral, Real
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from gpuacs.engine.codes import MODEL_VERSION
from gpuacs.errors import with_urls
from gpuacs.inputs import Inputs
from gpuacs.results.distributions import LEVELS, QUANTITIES, TAIL_LEVELS
from gpuacs.results.fill import FILL_COLUMNS
from gpuacs.results.metrics import METRICS
from gpuacs.results.upgrades import RUN_FORMAT
from gpuacs.version import __version__
from pipeline.execution.runner import Outcome
from pipeline.store.groups import GROUPS, RUN_GROUPS, groups_column
from pipeline.store.percentiles import ASKED, ASKED_FIELDS
from pipeline.study.labels import brief
from pipeline.study.model import Study

LONGEST_CELL = 1000

# A summary's list of features is left out, so that the table can be written as CSV.
RUN_SCHEMA = pl.Schema(
    {
        "run_id": pl.String,
        "seed": pl.Int64,
        "status": pl.String,
        "error": pl.String,
        "format_version": pl.Int64,
        "gpuacs_version": pl.String,
        "input_hash": pl.String,
        "backend": pl.String,
        "device": pl.String,
        "engine_seconds": pl.Float64,
    }
    | {name: pl.Int64 if m.dtype is int else pl.Float64 for name, m in METRICS.items()}
)
RUN_CONTEXT = pl.Schema({"configuration": pl.String, "time_limit": pl.Float64})  # of its sweep
PERCENTILES = dict.fromkeys(QUANTITIES, pl.Array(pl.Float32, len(LEVELS)))
PERCENTILES["delay_tail"] = pl.Array(pl.Float32, len(TAIL_LEVELS))
# A metric may have a distribution's bare name.
PERCENTILE_COLUMNS = {name: f"{name}_percentiles" for name in PERCENTILES}
LIST_FIELDS = {
    ASKED: ASKED_FIELDS,
    "fill": FILL_COLUMNS,
}  # of the columns that list rows of numbers
LISTS = {
    name: pl.List(pl.Struct(dict.fromkeys(fields, pl.Float64)))
    for name, fields in LIST_FIELDS.items()
}
PART_SCHEMA = pl.Schema(
    RUN_SCHEMA
    | RUN_CONTEXT
    | {PERCENTILE_COLUMNS[name]: kind for name, kind in PERCENTILES.items()}
    | LISTS
    | {GROUPS: RUN_GROUPS}
)


def run_id(inputs: str) -> str:
    return hashlib.sha256(f"{MODEL_VERSION} {inputs}".encode()).hexdigest()[:20]


def axis_column(name: str, values: list[Any]) -> pl.Series:
    """Return a grid key's column: numbers if all its values are numbers, and otherwise text."""
    known = [value for value in values if value is not None]
    if all(isinstance(value, Integral) for value in known):
        return pl.Series(name, [None if v is None else int(v) for v in values], pl.Int64)
    if all(isinstance(value, Real) for value in known):
        return pl.Series(name, [None if v is None else float(v) for v in values], pl.Float64)
    texts = [None if value is None else brief(value, LONGEST_CELL) for value in values]
    return pl.Series(name, texts, pl.String)


def labels(study: Study) -> pl.DataFrame:
    """Return a row for each configuration, with its name, variant and grid values."""
    configurations = study.configurations
    return pl.DataFrame(
        [
            pl.Series("configuration", [each.name for each in configurations], pl.String),
            pl.Series("variant", [each.variant for each in configurations], pl.String),
            *(
                axis_column(key, [each.grid[key] for each in configurations])
                for key in configurations[0].grid
            ),
        ]
    )


def nulls(name: str, kind: Any, rows: int) -> pl.Series:
    """Return a column of nulls. It takes almost no memory, unless it is copied."""
    return shared_nulls(kind, 1 << rows.bit_length())[:rows].alias(name)


@cache
def shared_nulls(kind: Any, rows: int) -> pl.Series:
    return pl.Series(dtype=kind).clear(rows)


def list_column(name: str, of_runs: Sequence[bytes]) -> pl.Series:
    """Return one of the `LISTS`, given the bytes of each run's rows. A run with none has a null."""
    if not any(of_runs):
        return nulls(name, LISTS[name], len(of_runs))
    fields, runs = LIST_FIELDS[name], np.arange(len(of_runs))
    numbers = np.frombuffer(b"".join(of_runs)).reshape(-1, len(fields))
    owners = np.repeat(runs, [len(each) // numbers[0].nbytes for each in of_runs])
    rows = pl.DataFrame(
        {"run": owners} | dict(zip(fields, numbers.T, strict=True)), nan_to_null=True
    )
    lists = rows.group_by("run").agg(pl.struct(fields).alias(name))
    return pl.DataFrame({"run": runs}).join(lists, "run", "left", maintain_order="left")[name]


def part_table(study: Study, given: Inputs, ended: Sequence[tuple[int, Outcome]]) -> pl.DataFrame:
    """Return a part's rows for these runs, with each distribution's percentiles or null."""
    numbers, outcomes = zip(*ended, strict=True)
    columns: dict[str, Any] = dict(zip(Outcome._fields, zip(*outcomes, strict=True), strict=True))
    metrics = np.frombuffer(b"".join(columns.pop("metrics"))).reshape(len(ended), -1)
    curves = padded_percentiles(columns.pop("percentiles"))
    tails = np.frombuffer(b"".join(columns.pop("tail")), np.float32).reshape(len(ended), -1)
    lists = {
        ASKED: list_column(ASKED, columns.pop("asked")),
        "fill": list_column("fill", columns.pop("fill")),
        GROUPS: groups_column(columns.pop("groups")),
    }
    hashes = [each.input_hash or hash_of(study, given, run, each) for run, each in ended]
    configurations = [*map(study.configuration_of, numbers)]
    repetitions = (number % study.repetitions for number in numbers)
    columns |= {
        "run_id": [*map(run_id, hashes)],
        "seed": [c.scenario.seed + r for c, r in zip(configurations, repetitions, strict=True)],
        "format_version": [RUN_FORMAT if each.status == "ok" else None for each in outcomes],
        "gpuacs_version": [__version__] * len(ended),
        "input_hash": hashes,
        "error": [each.error and with_urls(each.error) for each in outcomes],
        "configuration": [each.name for each in configurations],
        "time_limit": [study.time_limit] * len(ended),
    }
    series = {name: pl.Series(values, dtype=PART_SCHEMA[name]) for name, values in columns.items()}
    for name, values in zip(METRICS, metrics.T, strict=True):
        kind = PART_SCHEMA[name]
        is_null = np.isnan(values).all()
        column = nulls(name, kind, len(values)) if is_null else pl.Series(values, nan_to_null=True)
        series[name] = column.cast(kind)
    for name, curve in [*zip(QUANTITIES, curves, strict=False), ("delay_tail", tails)]:
        series[PERCENTILE_COLUMNS[name]] = percentile_column(name, curve)
    for name in QUANTITIES[len(curves) :]:
        series[PERCENTILE_COLUMNS[name]] = nulls(name, PERCENTILES[name], len(ended))
    series |= lists
    return pl.DataFrame({name: series[name] for name in PART_SCHEMA})


def padded_percentiles(of_runs: Sequence[bytes]) -> NDArray[np.float32]:
    """Return an array by quantity, run and level, for as many quantities as any run has."""
    nan, longest = np.float32(np.nan).tobytes(), max(map(len, of_runs))
    padding = nan * (longest // len(nan))
    values = np.frombuffer(b"".join([each + padding[len(each) :] for each in of_runs]), np.float32)
    quantities = len(padding) // len(nan) // len(LEVELS)
    return values.reshape(len(of_runs), quantities, len(LEVELS)).swapaxes(0, 1)


def hash_of(study: Study, given: Inputs, run: int, outcome: Outcome) -> str:
    """Return the input hash of a run that did not finish.

    A user's queue order may have caused a failure, so it is not called again for one.
    """
    scenario = study.scenario(run)
    return given.settings_hash(scenario) if outcome.status == "failed" else given.hash_of(scenario)


def percentile_column(name: str, values: NDArray[np.float32]) -> pl.Series:
    """Return a column with each run's percentiles of a quantity, or null where they are NaNs."""
    if not (known := ~np.isnan(values[:, 0])).any():
        return nulls(name, PERCENTILES[name], len(values))
    column = pl.Series(np.ascontiguousarray(values))
    return column if known.all() else pl.select(pl.when(pl.Series(known)).then(column)).to_series()


def runs_table(study: Study, rows: pl.DataFrame) -> pl.DataFrame:
    """Return the table of runs, given the identity and the metrics of each run in order."""
    named = labels(study)[np.arange(study.runs) // study.repetitions]
    return rows.select("run_id").hstack(named).hstack(rows.select(run_columns(study)[1:]))


def run_columns(study: Study) -> list[str]:
    """Return the names of the columns that have a run's identity and its metrics."""
    return [*RUN_SCHEMA, *study.percentiles]
