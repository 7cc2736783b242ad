"""Frames and functions that were passed from Python. Saved settings name each as a file."""

from collections.abc import Iterable
from pathlib import Path

from gpuacs.policies.code import Code
from gpuacs.scenario.model import Scenario
from gpuacs.workload.frames import Frame


def attachments(scenario: Scenario) -> list[Frame | Code]:
    values = (
        getattr(scenario.workload, "trace", None),
        getattr(scenario.scheduler, "placement", None),
        getattr(scenario.scheduler, "queue", None),
    )
    return [value for value in values if isinstance(value, Frame | Code)]


def save_attachments(scenarios: Iterable[Scenario], folder: Path) -> None:
    for each in {each for scenario in scenarios for each in attachments(scenario)}:
        if isinstance(each, Frame):
            (folder / each.name).write_bytes(each.parquet)
        else:
            (folder / each.file_name).write_text(each.source, "utf-8")
