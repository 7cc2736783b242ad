"""The content of the files that scenarios name, read once and then carried wherever they run."""

import hashlib
import json
import logging
from collections.abc import Iterable
from dataclasses import dataclass, field, fields
from pathlib import Path

from gpuacs.datacenter.graph import Graph
from gpuacs.datacenter.graph_files import read_graph
from gpuacs.datacenter.reach import check_connected
from gpuacs.datacenter.table import Datacenter
from gpuacs.errors import InputError
from gpuacs.scenario.datacenter import DatacenterSettings
from gpuacs.scenario.fields import SettingError
from gpuacs.scenario.graphs import GraphFile, InlineGraph
from gpuacs.scenario.model import Scenario
from gpuacs.scenario.servers import listed
from gpuacs.scenario.topologies import Topology
from gpuacs.scenario.workload import Traced
from gpuacs.text.units import MEMORY
from gpuacs.workload.trace import Trace, read_trace

log = logging.getLogger("gpuacs")


@dataclass(frozen=True)
class Inputs:
    traces: dict[str, Trace] = field(default_factory=dict)  # by path
    graphs: dict[str, Graph] = field(default_factory=dict)

    @classmethod
    def read(cls, scenarios: Iterable[Scenario]) -> "Inputs":
        """What was skipped or assumed is logged, once."""
        inputs, scenarios = cls(), list(scenarios)
        sites = dict.fromkeys(each.datacenter for each in scenarios)
        notes = [note for site in sites for note in inputs.add_graph(site)]
        notes += [note for each in scenarios for note in inputs.add_trace(each)]
        for note in dict.fromkeys(notes):
            log.warning("%s", note)
        return inputs

    def add_graph(self, settings: DatacenterSettings) -> list[str]:
        """It is built here too, so that a faulty network stops a sweep before it starts."""
        if isinstance(settings, Topology):
            return []
        origin = Path(settings.file if isinstance(settings, GraphFile) else "datacenter.graph")
        if isinstance(settings, GraphFile) and settings.file not in self.graphs:
            self.graphs[settings.file] = read_graph(origin)
        try:
            wired = settings.wire(self.graph(settings))
            check_connected(wired.datacenter, wired.node_names)
        except SettingError as error:
            raise InputError(f"{origin}: datacenter.{error}") from None
        except ValueError as error:
            raise InputError(f"{origin}: {error}") from None
        return [f"{origin.name}: {note}" for note in wired.notes]

    def add_trace(self, scenario: Scenario) -> list[str]:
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

    def graph(self, settings: GraphFile | InlineGraph) -> Graph:
        return self.graphs[settings.file] if isinstance(settings, GraphFile) else settings.graph

    def datacenter(self, settings: DatacenterSettings) -> Datacenter:
        if isinstance(settings, Topology):
            return settings.build()
        return settings.wire(self.graph(settings)).datacenter

    def has_memory(self, settings: DatacenterSettings) -> bool:
        if isinstance(settings, Topology) or settings.servers_per_node:
            return any(MEMORY.parse(kind.ram) for kind in listed(settings.server))
        return any(server.ram for server in self.graph(settings).servers)

    def ignores_memory(self, scenario: Scenario) -> bool:
        """A batch log states no machine's memory, so its jobs' counts only if servers have some."""
        workload = scenario.workload
        is_log = isinstance(workload, Traced) and self.traces[workload.trace].is_batch_log
        return is_log and not self.has_memory(scenario.datacenter)

    def hash_of(self, scenario: Scenario) -> str:
        """A hash of the settings, in which a file counts by its content and not by its path."""
        settings = scenario.model_dump(mode="json", exclude={"datacenter": {"file", "graph"}})
        if not isinstance(scenario.datacenter, Topology):
            settings["datacenter"]["graph"] = self.graph(scenario.datacenter).digest
        if isinstance(scenario.workload, Traced):
            settings["workload"]["trace"] = self.traces[scenario.workload.trace].digest
        return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()

    @property
    def nbytes(self) -> int:
        """Roughly their size when pickled."""
        tables = [trace.workload for trace in self.traces.values()]
        columns = [getattr(table, each.name) for table in tables for each in fields(table)]
        traces = sum(getattr(c, "nbytes", 0) or 32 * len(c) for c in columns if c is not None)
        return traces + sum(48 * len(g.nodes) + 24 * len(g.links) for g in self.graphs.values())
