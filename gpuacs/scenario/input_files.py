"""The files that a scenario reads, and their checksums."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from gpuacs.errors import InputError
from gpuacs.formats.workloads.trace import files_in
from gpuacs.scenario.defaults import slurm_files
from gpuacs.scenario.model import Scenario
from gpuacs.scenario.slurm import SlurmSettings
from gpuacs.storage.checksums import of_file
from gpuacs.storage.urls import local_file, name_of


def as_paths(value: object) -> list[str]:
    given = value if isinstance(value, list | tuple) else [value]
    return [each for each in given if isinstance(each, str)]


def slurm_paths(slurm: SlurmSettings | None) -> list[str]:
    given = [slurm.conf, slurm.accounts, slurm.reservations, slurm.usage] if slurm else []
    return [path for each in given for path in as_paths(each)]


def input_paths(scenario: Scenario) -> list[str]:
    """Return the paths of all the files that a scenario names, but for users' code."""
    matrix = scenario.interference
    return [
        *as_paths(getattr(scenario.workload, "trace", None)),
        *as_paths(getattr(scenario.datacenter, "file", None)),
        *as_paths(matrix.matrix if matrix and not matrix.given else None),
        *as_paths(scenario.scheduler.typical),
        *slurm_paths(scenario.slurm),
        *as_paths(scenario.failures and scenario.failures.trace),
        *(scenario.energy.files.values() if scenario.energy else ()),
    ]


def files_at(path: Path) -> list[Path]:
    """Return the file at a path, or those that a folder there stands for."""
    with suppress(InputError):
        return files_in(path)
    return []


def input_checksums(scenarios: Sequence[Scenario]) -> dict[str, dict[str, str | None]]:
    """Return, for each path that the scenarios give, the checksums of the files read from it."""
    uses = {
        (path, path == getattr(each.datacenter, "file", None), bool(each.virtualization))
        for each in scenarios
        for path in input_paths(each)
    }
    found: dict[str, dict[str, str | None]] = {}
    for path, is_datacenter, has_usage in sorted(uses):
        read = files_at(local_file(path))
        if has_usage and not is_datacenter:  # OpenDC keeps it beside the tasks
            read += [local_file(each.with_name(f"fragments{each.suffix}")) for each in read[:1]]
        found.setdefault(path, {}).update({name_of(each): of_file(each) for each in read})
    for slurm in {each.slurm for each in scenarios if each.slurm and each.slurm.conf}:
        beside = set(slurm_files(slurm).paths) - set(slurm_paths(slurm))  # such as topology.conf
        found[str(slurm.conf)].update({each: of_file(local_file(each)) for each in sorted(beside)})
    return found
