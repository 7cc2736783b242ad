"""What a sweep sends to MLflow's writer. It is plain data, so that the writer stays small."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from pipeline.study.short_names import short_keys, shortened

KEY_TAG = "gpuacs.key"  # the same results get the same key, so none is logged twice
HASHES_TAG = "gpuacs.input_hashes"
ORIGIN_TAG = "gpuacs.origin"
CONFIGURATION_TAG = "gpuacs.configuration"  # its name in the study; a run's name may say more
LONGEST_NAME = 250
MOST_DIFFERENCES = 3  # settings that a name gets, to tell it from another

MetricPoint = tuple[str, float, int]  # a name, a value and a step


@dataclass(frozen=True)
class Measurements:
    """What a configuration's runs have given."""

    points: list[MetricPoint]
    all_finished: bool


@dataclass(frozen=True)
class Ranking:
    """The metric that a report ranks by."""

    metric: str
    more_is_better: bool


@dataclass(frozen=True)
class StudyFiles:
    """A sweep's folder, and its files that go to MLflow."""

    folder: Path
    names: tuple[str, ...]
    ranking: Ranking | None  # None if there is no report


@dataclass(frozen=True)
class RunRecord:
    """The content of one MLflow run."""

    name: str
    key: str
    tags: dict[str, str]
    parameters: dict[str, str]
    content: Measurements | StudyFiles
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
        return shortened(record.name + f" [{listed}]" * bool(listed) + mark, LONGEST_NAME)

    settings = list(record.changes)
    if (name := named(settings)) not in others:
        return name
    own, other = record.parameters, others[name]
    differing = [key for key in own if key in other and own[key] != other[key]]
    differing = differing or [key for key in own if key not in other]
    settings += [f"{key}={shortened(own[key])}" for key in differing[:MOST_DIFFERENCES]]
    return (
        name if (name := named(settings)) not in others else named(settings, f" #{record.key:.6}")
    )
