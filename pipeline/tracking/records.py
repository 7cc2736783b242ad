"""The records of a sweep that go to MLflow: one for each configuration, and one for the files."""

import hashlib
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import polars as pl

from gpuacs.engine.codes import MODEL_VERSION
from gpuacs.policies.code import PolicyCode
from gpuacs.version import __version__
from pipeline.study.labels import Label, brief, flattened, short_keys
from pipeline.study.model import Configuration, Study

KEY_TAG = "gpuacs.key"  # the same results get the same key, so none is logged twice
HASHES_TAG = "gpuacs.input_hashes"
ORIGIN_TAG = "gpuacs.origin"
CONFIGURATION_TAG = "gpuacs.configuration"  # its name in the study; a run's name may say more
FILES_RUN = "study files"
LONGEST_PARAMETER = LONGEST_NAME = 250
LONGEST_TAG = 5000
MOST_DIFFERENCES = 3  # settings that a name gets, to tell it from another
MOST_HASHES = 100  # a tag holds 8,000 characters
SHORTEST_SERIES, LONGEST_SERIES = 10, 200  # repetitions whose own values are logged
SERIES_RUNS = 20_000  # that a study's configurations share; each takes MLflow about 2 ms


@dataclass(frozen=True)
class RunRecord:
    """The content of one MLflow run."""

    name: str
    key: str
    tags: dict[str, str]
    parameters: dict[str, str]
    content: pl.DataFrame | Path  # a configuration's runs, or the folder
    extras: tuple[str, ...] = ()  # the folder's files beyond a sweep's
    series_length: int = LONGEST_SERIES
    metric: str | None = None  # the one to rank by, if the study names it
    changes: tuple[str, ...] = ()  # what options set, as KEY=VALUE, that the name does not show


@dataclass(frozen=True)
class ExpectedKeys:
    """The keys of all a sweep's records, in order.

    The last is a hash of the others, so if MLflow's latest run has it, all have been logged.
    """

    keys: list[str]


def key_of(*parts: object) -> str:
    """Return a hash of the values."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


def parameter_name(key: str) -> str:
    """Return a setting's key without the signs that MLflow refuses: fanout[0] becomes fanout.0."""
    return re.sub(r"[^\w. -]", "_", re.sub(r"\[(\d+)\]", r".\1", key))[:LONGEST_NAME]


def parameters(configuration: Configuration, repetitions: int) -> dict[str, str]:
    variant = {"variant": configuration.variant} if configuration.variant else {}
    labels = {f"{key}.label": v for key, v in configuration.grid.items() if isinstance(v, Label)}
    named = configuration.grid | flattened(configuration.scenario) | labels | variant
    named["repetitions"] = repetitions
    return {parameter_name(key): brief(value, LONGEST_PARAMETER) for key, value in named.items()}


def configuration_record(study: Study, index: int, runs: pl.DataFrame) -> RunRecord:
    def listed(column: str) -> str:
        return ", ".join(sorted(set(runs[column].drop_nulls())))[:LONGEST_TAG]

    configuration = study.configurations[index]
    named = parameters(configuration, study.repetitions)
    is_timed_on_gpu = study.is_timing and "gpu" in listed("backend")
    outcomes = runs.select("run_id", "status").rows()
    key = key_of(configuration.name, named, outcomes, is_timed_on_gpu, *study.percentiles)
    tags = {
        "gpuacs.version": listed("gpuacs_version") or __version__,
        "gpuacs.model_version": str(MODEL_VERSION),
        "gpuacs.backend": listed("backend"),
        "gpuacs.device": listed("device"),
        "gpuacs.exact": str(study.exact[index]).lower(),
        HASHES_TAG: ",".join(runs["input_hash"].head(MOST_HASHES)),
    }
    known = {name: value for name, value in tags.items() if value}
    length = min(max(SERIES_RUNS // len(study.configurations), SHORTEST_SERIES), LONGEST_SERIES)
    name = configuration.name[:LONGEST_NAME]
    changes = tuple(c for c in study.changes if c.partition("=")[0] not in configuration.grid)
    return RunRecord(name, key, known, named, runs, series_length=length, changes=changes)


def with_sources(record: RunRecord, used: Iterable[tuple[str, PolicyCode]]) -> RunRecord:
    """Add a tag with the source of each user's policy. The study's files have it uncut."""
    tags = {f"gpuacs.{key}_source": f"# {c.file_name}\n{c.source}"[:LONGEST_TAG] for key, c in used}
    return replace(record, tags=record.tags | tags)


def files_record(study: Study, keys: list[str], folder: Path, has_report: bool) -> RunRecord:
    tags = {"gpuacs.version": __version__}
    key, named = key_of(*keys, study.report, not has_report), {"folder": folder.name}
    changes, metric = tuple(study.changes), study.report.metric
    return RunRecord(FILES_RUN, key, tags, named, folder, metric=metric, changes=changes)


def origin_of(folder: Path, changes: Iterable[str]) -> str:
    """Return what a sweep's files share with those that they replace."""
    return key_of(str(folder), list(changes))


def run_name(record: RunRecord, others: Mapping[str, Mapping[str, str]]) -> str:
    """Return a name such as "queue=spf [k=6]" that no other run of the configuration has.

    Args:
        record: The run to name. Its name gets the settings that options changed.
        others: The parameters of those other runs, by their names. If the name is taken, as it is
            after a study's file was edited, it also gets settings in which the two differ.
    """

    def named(settings: list[str], mark: str = "") -> str:
        pairs = [setting.split("=", 1) for setting in settings]
        short = short_keys([key for key, _ in pairs])
        listed = ", ".join(f"{short[key]}={value}" for key, value in pairs)
        return brief(record.name + f" [{listed}]" * bool(listed) + mark, LONGEST_NAME)

    settings = list(record.changes)
    if (name := named(settings)) not in others:
        return name
    own, other = record.parameters, others[name]
    differing = [key for key in own if key in other and own[key] != other[key]]
    differing = differing or [key for key in own if key not in other]
    settings += [f"{key}={brief(own[key])}" for key in differing[:MOST_DIFFERENCES]]
    return (
        name if (name := named(settings)) not in others else named(settings, f" #{record.key:.6}")
    )
