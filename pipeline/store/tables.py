"""The tables of a sweep's runs."""

import hashlib
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

import numpy as np
import polars as pl

from gpuacs.engine.codes import MODEL_VERSION
from gpuacs.inputs import Inputs
from gpuacs.results.distributions import LEVELS, QUANTITIES
from gpuacs.results.metrics import METRICS
from gpuacs.version import __version__
from pipeline.execution.runner import Outcome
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
RUN_CONTEXT = pl.Schema({"configuration": pl.String, "time_limit": pl.Float64})  # when it ran
PERCENTILES = dict.fromkeys(QUANTITIES, pl.Array(pl.Float32, len(LEVELS)))
PERCENTILE_COLUMNS = {
    name: f"{name}_percentiles" for name in QUANTITIES
}  # a metric may have the bare name
PART_SCHEMA = pl.Schema(
    RUN_SCHEMA
    | RUN_CONTEXT
    | {PERCENTILE_COLUMNS[name]: kind for name, kind in PERCENTILES.items()}
)


def run_id(inputs: str) -> str:
    return hashlib.sha256(f"{MODEL_VERSION} {inputs}".encode()).hexdigest()[:20]


def axis_column(name: str, values: list[Any]) -> pl.Series:
    """Numbers stay numbers, so that users can sort and plot them. Anything else is text."""
    known = [value for value in values if value is not None]
    if all(isinstance(value, Integral) for value in known):
        return pl.Series(name, [None if v is None else int(v) for v in values], pl.Int64)
    if all(isinstance(value, Real) for value in known):
        return pl.Series(name, [None if v is None else float(v) for v in values], pl.Float64)
    texts = [None if value is None else brief(value, LONGEST_CELL) for value in values]
    return pl.Series(name, texts, pl.String)


def labels(study: Study) -> pl.DataFrame:
    """What tells the configurations apart, a row for each."""
    all_of = study.configurations
    return pl.DataFrame(
        [
            pl.Series("configuration", [each.name for each in all_of], pl.String),
            pl.Series("variant", [each.variant for each in all_of], pl.String),
            *(axis_column(key, [each.grid[key] for each in all_of]) for key in all_of[0].grid),
        ]
    )


def no_percentiles(name: str, rows: int) -> pl.Series:
    """Made this way, nulls take next to no memory; a copy of them takes as much as values."""
    return pl.Series(PERCENTILE_COLUMNS[name], dtype=PERCENTILES[name]).clear(rows)


def gathered(kept: pl.DataFrame, rows: Any) -> pl.DataFrame:
    """A column at a time, since Polars first copies what it gathers from into one piece."""
    empty = {
        PERCENTILE_COLUMNS[name]: name
        for name in QUANTITIES
        if not kept[PERCENTILE_COLUMNS[name]].count()
    }
    return pl.DataFrame(
        [no_percentiles(empty[c.name], len(rows)) if c.name in empty else c[rows] for c in kept]
    )


def part_table(study: Study, given: Inputs, ended: Sequence[tuple[int, Outcome]]) -> pl.DataFrame:
    """A row for each of these runs, with each quantity's percentiles or null."""
    rows = []
    for number, outcome in ended:
        scenario, configuration = study.scenario(number), study.configuration_of(number)
        # A failure is never reused, and a queue order that caused it must not harm the driver.
        hash_of = given.settings_hash if outcome.status == "failed" else given.hash_of
        inputs = outcome.summary.get("input_hash") or hash_of(scenario)
        rows.append(
            {"run_id": run_id(inputs), "seed": scenario.seed, "input_hash": inputs}
            | {"status": outcome.status, "error": outcome.error, "gpuacs_version": __version__}
            | {"configuration": configuration.name, "time_limit": study.time_limit}
            | {name: value for name, value in outcome.summary.items() if name in RUN_SCHEMA}
        )
    columns = pl.DataFrame(rows, schema=RUN_SCHEMA | RUN_CONTEXT).get_columns()
    nothing = np.zeros(len(LEVELS), np.float32).tobytes()
    found = [outcome.percentiles for _, outcome in ended]
    for name in QUANTITIES:
        known = pl.Series([name in each for each in found])
        if not known.any():
            columns.append(no_percentiles(name, len(found)))
            continue
        packed = b"".join(each.get(name, nothing) for each in found)
        values = pl.Series(np.frombuffer(packed, np.float32).reshape(len(found), -1))
        columns.append(
            pl.select(pl.when(known).then(values).alias(PERCENTILE_COLUMNS[name])).to_series()
        )
    return pl.DataFrame(columns)


def study_tables(study: Study, kept: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The runs and their distributions, from a kept row for each run in the study's order."""
    named = labels(study)[np.arange(study.runs) // study.repetitions]
    runs = kept.select("run_id").hstack(named).hstack(kept.select(*RUN_SCHEMA).drop("run_id"))
    return runs, runs.select("run_id", "configuration", "seed").hstack(
        kept.select(**PERCENTILE_COLUMNS)
    )
