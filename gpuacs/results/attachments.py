"""What a result keeps beside its settings, so that those give the same run again.

Policies, and frames that were passed from Python, are copied. An input file may be vast or hold
secrets, so only its checksum is kept.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from gpuacs.inputs.policies import OwnPolicies, has_own_order
from gpuacs.policies import files
from gpuacs.scenario.input_files import input_paths
from gpuacs.scenario.model import Scenario
from gpuacs.storage.checksums import Checksums
from gpuacs.storage.urls import local_file
from gpuacs.workload.inline_frame import InlineFrame

# Each is named after a hash of its content, so two different ones never share a name.
ATTACHMENT = re.compile(rf"{files.STORED_NAME.pattern}|frame-[0-9a-f]{{16}}\.parquet")


def attachments_of(texts: Iterable[str]) -> list[str]:
    """Return the names of the attachments that these texts mention."""
    return [name for text in texts for name in ATTACHMENT.findall(text)]


@dataclass(frozen=True)
class InputSnapshot:
    """The policies and the checksums of the input files, as they were when they were read."""

    policies: OwnPolicies = field(default_factory=OwnPolicies)
    checksums: dict[str, dict[str, str | None]] = field(default_factory=dict)


def frame_of(scenario: Scenario) -> InlineFrame | None:
    """Return the workload's frame, if it was passed from Python or is a result's attachment."""
    trace = getattr(scenario.workload, "trace", None)
    if isinstance(trace, str) and ATTACHMENT.fullmatch(Path(trace).name):
        path = local_file(trace)
        frame = InlineFrame(path.read_bytes()) if path.is_file() else None
        return frame if frame and frame.name == path.name else None
    return trace if isinstance(trace, InlineFrame) else None


@dataclass(frozen=True)
class Draft:
    """A result that is being written."""

    path: Path
    checksums: Checksums = field(default_factory=Checksums)

    def attach(self, name: str, content: bytes) -> None:
        if not (self.path / name).exists():
            (self.path / name).write_bytes(content)

    def note_orders(self, scenario: Scenario, input_hashes: Iterable[str]) -> None:
        """Record the input hashes of runs with a user's queue order, to check a repeat against."""
        if has_own_order(scenario.scheduler):
            self.checksums.orders.extend(input_hashes)

    def settings_of(self, scenario: Scenario, snapshot: InputSnapshot) -> dict[str, Any]:
        """Attach what the scenario needs, and return its settings, which name those copies."""
        settings, paths = scenario.settings(), input_paths(scenario)
        for key, code in snapshot.policies.used_by(scenario.scheduler):
            self.attach(code.file_name, code.source.encode())
            settings["scheduler"][key] = f"{code.file_name}:{code.name}"
        if frame := frame_of(scenario):
            self.attach(frame.name, frame.parquet)
            paths = [path for path in paths if path != settings["workload"]["trace"]]
            settings["workload"]["trace"] = frame.name
        self.checksums.inputs.update({path: snapshot.checksums[path] for path in paths})
        return settings
