"""The content of the files that scenarios name, read once and then carried wherever they run."""

import hashlib
import json
import logging
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from pathlib import Path

from gpuacs.datacenter.table import Datacenter
from gpuacs.scenario.datacenter import DatacenterSettings
from gpuacs.scenario.model import Scenario
from gpuacs.scenario.workload import Traced
from gpuacs.text.units import MEMORY
from gpuacs.workload.trace import Trace, read_trace

log = logging.getLogger("gpuacs")


@dataclass(frozen=True)
class Inputs:
    traces: dict[str, Trace] = field(default_factory=dict)  # by path

    @classmethod
    def read(cls, scenarios: Iterable[Scenario]) -> "Inputs":
        """What was skipped or assumed is logged, once."""
        inputs = cls()
        for note in dict.fromkeys(note for each in scenarios for note in inputs.add(each)):
            log.warning("%s", note)
        return inputs

    def add(self, scenario: Scenario) -> list[str]:
        if not isinstance(scenario.workload, Traced):
            return []
        path = Path(scenario.workload.trace)
        if str(path) not in self.traces:
            self.traces[str(path)] = read_trace(path)
        workload = self.traces[str(path)].workload
        notes = list(workload.notes)
        if self.ignores_memory(scenario) and workload.ram_max.any():
            notes.append("jobs' memory is ignored until datacenter.server.ram is set")
        return [f"{path.name}: {note}" for note in notes]

    def datacenter(self, settings: DatacenterSettings) -> Datacenter:
        return settings.build()

    def ignores_memory(self, scenario: Scenario) -> bool:
        """A batch log states no machine's memory, so its jobs' counts only if servers have some."""
        workload = scenario.workload
        is_log = isinstance(workload, Traced) and self.traces[workload.trace].is_batch_log
        return is_log and MEMORY.parse(scenario.datacenter.server.ram) == 0

    def hash_of(self, scenario: Scenario) -> str:
        """A hash of the settings, in which a file counts by its content and not by its path."""
        settings = scenario.settings()
        if isinstance(scenario.workload, Traced):
            settings["workload"]["trace"] = self.traces[scenario.workload.trace].digest
        return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()

    @property
    def nbytes(self) -> int:
        """Roughly their size when pickled."""
        tables = [trace.workload for trace in self.traces.values()]
        columns = [getattr(table, each.name) for table in tables for each in fields(table)]
        return sum(getattr(c, "nbytes", 0) or 32 * len(c) for c in columns if c is not None)
