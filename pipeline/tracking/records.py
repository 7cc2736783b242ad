"""The records of a sweep that go to MLflow: one for each configuration, and one for the files."""

import math
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from gpuacs.engine.codes import MODEL_VERSION
from gpuacs.engine.language import Float64s
from gpuacs.policies.code import PolicyCode
from gpuacs.results.exports import unchanged_exports
from gpuacs.results.folder import REPORT
from gpuacs.version import __version__
from pipeline.store.folder import SWEEP_FILES, sweep_folder
from pipeline.store.statistics import metric_columns, with_intervals
from pipeline.study.labels import Label, brief, flattened
from pipeline.study.model import Configuration, Study
from pipeline.tracking.messages import (
    HASHES_TAG,
    LONGEST_NAME,
    Measurements,
    MetricPoint,
    Ranking,
    RunRecord,
    StudyFiles,
    key_of,
)

FILES_RUN = "study files"
LONGEST_PARAMETER = 250
LONGEST_TAG = 5000
MOST_HASHES = 100  # a tag holds 8,000 characters
LONGEST_SERIES = 200  # repetitions whose own values are logged
SERIES_RUNS = 20_000  # in all a study's series; each takes MLflow 2 ms, as long as ten tiny runs


def parameter_name(key: str) -> str:
    """Return a setting's key without the signs that MLflow refuses: fanout[0] becomes fanout.0."""
    return re.sub(r"[^\w. -]", "_", re.sub(r"\[(\d+)\]", r".\1", key))[:LONGEST_NAME]


def parameters(configuration: Configuration, repetitions: int) -> dict[str, str]:
    variant = {"variant": configuration.variant} if configuration.variant else {}
    labels = {f"{key}.label": v for key, v in configuration.grid.items() if isinstance(v, Label)}
    named = configuration.grid | flattened(configuration.scenario) | labels | variant
    named["repetitions"] = repetitions
    return {parameter_name(key): brief(value, LONGEST_PARAMETER) for key, value in named.items()}


def means(names: list[str], values: Float64s) -> Iterator[MetricPoint]:
    """Yield each metric's mean and interval. MLflow has no null, so those are left out."""
    is_known = ~np.isnan(values)
    counts = is_known.sum(axis=0)
    with np.errstate(all="ignore"):
        mean = values.sum(axis=0, where=is_known) / counts
        deviation = np.sqrt(((values - mean) ** 2).sum(axis=0, where=is_known) / (counts - 1))
    ends = with_intervals(mean, deviation, counts).tolist()
    for suffix, found in zip(("", "_ci_low", "_ci_high"), ends, strict=True):
        yield from known([name + suffix for name in names], found, 0)


def known(names: list[str], values: list[float], step: int) -> Iterator[MetricPoint]:
    pairs = zip(names, values, strict=True)
    return ((name, value, step) for name, value in pairs if not math.isnan(value))


def measurements(study: Study, runs: pl.DataFrame) -> Measurements:
    """Return a configuration's means, and its series unless the study's would be too many.

    NumPy computes them, since for so few runs a query of Polars would take longer.
    """
    names, length = metric_columns(runs), min(study.repetitions, LONGEST_SERIES)
    values = np.array([runs[name].to_numpy() for name in names], np.float64).T
    finished = runs["status"].to_list().count("ok")
    points: list[MetricPoint] = [("runs_ok", finished, 0), *means(names, values)]
    if length * len(study.configurations) <= SERIES_RUNS:
        series = [f"{name}_by_repetition" for name in names]
        for step, row in enumerate(values[:length].tolist()):
            points += known(series, row, step)
    return Measurements(points, finished == len(runs))


def configuration_record(study: Study, index: int, runs: pl.DataFrame) -> RunRecord:
    def listed(column: str) -> str:
        return ", ".join(sorted(set(runs[column].to_list()) - {None}))[:LONGEST_TAG]

    configuration = study.configurations[index]
    named = parameters(configuration, study.repetitions)
    is_timed_on_gpu = study.is_timing and "gpu" in listed("backend")
    outcomes = runs["run_id", "status"].rows()
    key = key_of(configuration.name, named, outcomes, is_timed_on_gpu, *study.percentiles)
    tags = {
        "gpuacs.version": listed("gpuacs_version") or __version__,
        "gpuacs.model_version": str(MODEL_VERSION),
        "gpuacs.backend": listed("backend"),
        "gpuacs.device": listed("device"),
        "gpuacs.exact": str(study.exact[index]).lower(),
        HASHES_TAG: ",".join(runs["input_hash"][:MOST_HASHES].to_list()),
    }
    tags = {name: value for name, value in tags.items() if value}
    name = configuration.name[:LONGEST_NAME]
    changes = tuple(c for c in study.changes if c.partition("=")[0] not in configuration.grid)
    return RunRecord(name, key, tags, named, measurements(study, runs), changes)


def with_sources(record: RunRecord, used: Iterable[tuple[str, PolicyCode]]) -> RunRecord:
    """Add a tag with the source of each user's policy. The study's files have it uncut."""
    tags = {f"gpuacs.{key}_source": f"# {c.file_name}\n{c.source}"[:LONGEST_TAG] for key, c in used}
    return replace(record, tags=record.tags | tags)


def files_key(study: Study, keys: list[str], has_report: bool) -> str:
    """Return the key of the record of a study's files, given those of its configurations."""
    return key_of(*keys, study.report, not has_report)


def files_record(
    study: Study, key: str, folder: Path, extras: Iterable[str], ranking: Ranking | None
) -> RunRecord:
    """Return the record of a sweep's files, these others, and its report with its exports."""
    names = [*SWEEP_FILES, *sweep_folder(folder).stored_extras(), *extras]
    if ranking:
        names += [REPORT, *unchanged_exports(folder)]
    files, tags = (
        StudyFiles(folder, tuple(dict.fromkeys(names)), ranking),
        {"gpuacs.version": __version__},
    )
    return RunRecord(FILES_RUN, key, tags, {"folder": folder.name}, files, tuple(study.changes))
