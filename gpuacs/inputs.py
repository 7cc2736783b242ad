"""The content of the files that scenarios name, read once and then carried wherever they run."""

import hashlib
import json
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence, Sized
from contextlib import contextmanager
from dataclasses import dataclass, field, fields, replace
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np

from gpuacs.datacenter.formats import SiteFile, read_site, recognised
from gpuacs.datacenter.graph import Graph
from gpuacs.datacenter.hosts import Hosts
from gpuacs.datacenter.reach import check_connected
from gpuacs.datacenter.table import Datacenter
from gpuacs.errors import InputError
from gpuacs.neighbourhood import check_classes, leases_for
from gpuacs.own_policies import OwnPolicies
from gpuacs.scenario import elastic
from gpuacs.scenario.datacenter import DatacenterSettings
from gpuacs.scenario.elastic_jobs import SwimJobs
from gpuacs.scenario.fields import SettingError
from gpuacs.scenario.fitted import Fitted
from gpuacs.scenario.generated import Generated
from gpuacs.scenario.graphs import GraphFile, InlineGraph
from gpuacs.scenario.model import Scenario
from gpuacs.scenario.neighbours import Interference
from gpuacs.scenario.servers import listed
from gpuacs.scenario.topologies import Pool, Topology
from gpuacs.scenario.workload import Traced
from gpuacs.text.tally import Tally
from gpuacs.workload.elastic import shaped_jobs
from gpuacs.workload.generator import generate
from gpuacs.workload.matrix import Matrix
from gpuacs.workload.readers import swim
from gpuacs.workload.shaping import shaped
from gpuacs.workload.splitting import Servers, check_split, split, wide_jobs
from gpuacs.workload.swim import SwimTrace
from gpuacs.workload.table import Workload
from gpuacs.workload.trace import Trace, read_trace, source_of, with_usage

log = logging.getLogger("gpuacs")


def skipped_note(tally: Tally) -> list[str]:
    counts = f"read {tally.rows:,} rows, simulating {tally.used:,}; skipped {tally.reasons()}"
    return [counts] if tally.skipped else []


@contextmanager
def blaming(trace: Trace | SwimTrace) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(f"{trace.name}: workload.{error}") from None


def check_dispatch(trace: Trace, dispatch: str) -> None:
    if trace.workload.profiles and dispatch not in elastic.DISPATCHES:
        raise InputError(f"{trace.name}: {elastic.needs_other_dispatch(dispatch)}")
    if trace.workload.requests and not trace.workload.profiles and dispatch in elastic.DISPATCHES:
        cause = elastic.needs_other_jobs(dispatch)
        raise InputError(f"{trace.name}: its requests have no profiles, and {cause}")


@dataclass(frozen=True)
class Inputs:
    traces: dict[object, Trace] = field(default_factory=dict)  # by Traced.reading()
    sites: dict[tuple[str, str | None], SiteFile] = field(default_factory=dict)  # path and format
    swims: dict[tuple[str, str | None], SwimTrace] = field(default_factory=dict)  # and decimal mark
    matrices: dict[Interference, Matrix] = field(default_factory=dict)
    policies: OwnPolicies = field(default_factory=OwnPolicies)

    @classmethod
    def read(cls, scenarios: Iterable[Scenario]) -> "Inputs":
        """All is built here too, so that a fault stops a sweep before it starts.

        What was skipped or assumed is logged, once.
        """
        inputs, scenarios = cls(), list(scenarios)
        sites = dict.fromkeys(each.datacenter for each in scenarios)
        lines = [line for site in sites for line in inputs.add_site(site)]
        assumed: dict[object, list[str]] = defaultdict(list)
        uses: dict[tuple[Traced, DatacenterSettings, bool], None] = {}
        for workload, site, dispatch in dict.fromkeys(
            (each.workload, each.datacenter, each.scheduler.dispatch) for each in scenarios
        ):
            if isinstance(workload, Traced):
                check_dispatch(inputs.add_trace(workload), dispatch)
                uses[workload, site, dispatch != "immediate"] = None
            elif isinstance(workload, SwimJobs):
                inputs.sampled(workload, 0)
        for workload, site, waits in uses:
            assumed[workload.reading()] += inputs.notes_on(workload, site, waits)
        inputs.add_neighbours(scenarios)
        inputs.policies.check(dict.fromkeys(each.scheduler for each in scenarios))
        every: list[tuple[object, Trace | SwimTrace]] = [
            *inputs.traces.items(),
            *inputs.swims.items(),
        ]
        for key, trace in every:
            notes = "; ".join(dict.fromkeys(trace.tally.notes + assumed[key]))
            lines += [
                f"{trace.name}: {each}" for each in (*skipped_note(trace.tally), notes) if each
            ]
        for line in dict.fromkeys(lines):
            log.warning("%s", line)
        return inputs

    def add_site(self, settings: DatacenterSettings) -> list[str]:
        if isinstance(settings, Topology):
            return []
        origin, tally = Path("datacenter.graph"), Tally()
        if isinstance(settings, GraphFile):
            origin, key = Path(settings.file), (settings.file, settings.format)
            if key not in self.sites:
                self.sites[key] = read_site(origin, settings.format)
            tally = self.sites[key].tally
        try:
            wired = settings.wire(drawn := self.graph(settings))
            if isinstance(drawn, Graph):
                check_connected(wired.datacenter, wired.node_names)
        except SettingError as error:
            raise InputError(f"{origin}: datacenter.{error}") from None
        except ValueError as error:
            raise InputError(f"{origin}: {error}") from None
        notes = wired.notes if isinstance(drawn, Graph) else ["; ".join(tally.notes + wired.notes)]
        return [f"{origin.name}: {note}" for note in skipped_note(tally) + notes if note]

    def add_trace(self, settings: Traced) -> Trace:
        if settings.reading() not in self.traces:
            try:
                self.traces[settings.reading()] = read_trace(settings.trace, settings.options())
            except InputError:
                if not (site := recognised(source := source_of(settings.trace))):
                    raise
                raise source.error(f"is {site.what}. Give it as datacenter.file.") from None
        return self.trace(settings)

    def matrix(self, settings: Interference) -> Matrix:
        if settings.given:
            return settings.given
        if settings not in self.matrices:
            from gpuacs.workload.readers import matrix  # it loads Polars

            self.matrices[settings] = matrix.read(Path(settings.matrix), settings.gpu)
        return self.matrices[settings]

    def add_neighbours(self, scenarios: list[Scenario]) -> None:
        """Classes are checked against matrices, and nodes against hosts."""
        leases: dict[tuple[Any, DatacenterSettings], dict[Any, int]] = defaultdict(dict)
        for each in scenarios:
            source = each.workload
            if each.interference:
                own = self.trace(source).workload if isinstance(source, Traced) else None
                check_classes(source, own, self.matrix(each.interference))
            elif each.virtualization:
                leases[source, each.datacenter].setdefault(each.virtualization, each.seed)
        for (source, site), seeds in leases.items():
            if isinstance(source, Traced):
                trace = with_usage(self.trace(source), source.trace, source.options())
                self.traces[source.reading()] = trace
            seed, hosts = next(iter(seeds.values())), self.datacenter(site)
            workload = self.requests(source, seed, self.ignored(source, site), site)
            for settings in seeds:
                leases_for(settings, hosts, workload)

    def requests(
        self,
        settings: Generated | Fitted | Traced,
        seed: int,
        ignored: tuple[str, ...] = (),
        site: DatacenterSettings | None = None,
    ) -> Workload:
        if isinstance(settings, Traced):
            return self.workload(settings, seed, ignored, site)
        if isinstance(settings, Fitted):
            return settings.build(seed)
        return generate(settings.recipe(), seed)

    def swim(self, settings: SwimJobs) -> SwimTrace:
        if (key := (settings.trace, settings.decimal)) not in self.swims:
            self.swims[key] = swim.read(source_of(settings.trace), settings.decimal)
        return self.swims[key]

    def sampled(self, settings: SwimJobs, seed: int) -> Workload:
        with blaming(trace := self.swim(settings)):
            return settings.build(trace, seed)

    def notes_on(self, settings: Traced, site: DatacenterSettings, waits: bool) -> Iterator[str]:
        """What a user may not expect of this trace on this data centre."""
        trace, ignored = self.trace(settings), self.ignored(settings, site)
        workload = self.workload(settings, 0, ignored, None)
        if not workload.requests and trace.workload.requests:
            yield "workload.window and workload.first leave no request"
        if "ram" in ignored and trace.workload.ram_max.any():
            yield "jobs' memory is ignored until datacenter.server.ram is set"
        if "gpu" in ignored and trace.workload.gpu.any():
            yield "jobs' GPUs are ignored until datacenter.server.gpu is set"
        if workload.gpu.any() and "gpu" in self.lacking(site):
            yield "no server has a GPU, so the requests that need one are too large"
        if trace.format.name == "kubernetes" and settings.copies > 1 and waits:
            yield "copies wait for room: to count those that fit, set scheduler.dispatch=immediate"
        if trace.format.name == "kubernetes" and settings.copies > 1 and settings.grow:
            yield "copies take up to their limits: to book only requests, set workload.grow=false"
        has_jobs = trace.format.is_batch_log or trace.format.name == "table"  # and not VMs or pods
        if settings.split or (has_jobs and not isinstance(site, Pool)):
            _, pods = wide_jobs(workload, self.servers(site))
            if settings.split:
                with blaming(trace):
                    check_split(workload, pods, settings.split)
            elif (pods > 1).any():
                yield "jobs wider than a server are rejected until workload.split is set"

    def trace(self, settings: Traced) -> Trace:
        return self.traces[settings.reading()]

    def graph(self, settings: GraphFile | InlineGraph) -> Graph | Hosts:
        if isinstance(settings, InlineGraph):
            return settings.graph
        return self.sites[settings.file, settings.format].content

    def datacenter(self, settings: DatacenterSettings) -> Datacenter:
        if isinstance(settings, Topology):
            return settings.build()
        return settings.wire(self.graph(settings)).datacenter

    def servers(self, settings: DatacenterSettings) -> Servers:
        datacenter = self.datacenter(settings)
        return Servers(datacenter.cpu, datacenter.ram, datacenter.gpu)

    def lacking(self, settings: DatacenterSettings) -> tuple[str, ...]:
        """Those of ram and gpu that no server has."""
        if isinstance(settings, Topology) or settings.servers_per_node:
            servers: Sequence[Any] = [kind.kind(1) for kind in listed(settings.server)]
        else:
            servers = self.graph(settings).servers
        return tuple(name for name in ("ram", "gpu") if not any(map(attrgetter(name), servers)))

    def ignored(self, settings: object, site: DatacenterSettings) -> tuple[str, ...]:
        """A batch log's memory and GPUs count only if the servers have some."""
        is_log = isinstance(settings, Traced) and self.trace(settings).format.is_batch_log
        return self.lacking(site) if is_log else ()

    def workload(
        self, settings: Traced, seed: int, ignored: tuple[str, ...], site: DatacenterSettings | None
    ) -> Workload:
        """The trace as it is simulated. Its wide jobs are split only if a `site` is given."""
        trace = self.trace(settings)
        with blaming(trace):
            if profiles := trace.workload.profiles:
                return shaped_jobs(trace.workload, profiles, settings.shape(), seed)
            workload = shaped(trace.workload, settings.shape(), seed)
            nothing = np.zeros(len(workload.pod), np.int64)
            if "ram" in ignored:
                workload = replace(workload, ram_min=nothing, ram_max=nothing)
            if "gpu" in ignored:
                workload = replace(workload, gpu=nothing)
            if site and settings.split:
                return split(
                    workload, self.servers(site), settings.split, settings.link_bandwidth()
                )
            return workload

    def hash_of(self, scenario: Scenario) -> str:
        """A hash of the settings, in which a file counts by its content and not by its path."""
        settings = scenario.model_dump(mode="json", exclude={"datacenter": {"file", "graph"}})
        if not isinstance(scenario.datacenter, Topology):
            settings["datacenter"]["graph"] = self.graph(scenario.datacenter).digest
        if isinstance(scenario.workload, Traced):
            settings["workload"]["trace"] = self.trace(scenario.workload).digest
            if scenario.virtualization:
                settings["workload"]["usage"] = self.trace(scenario.workload).usage_digest
        elif isinstance(scenario.workload, SwimJobs):
            settings["workload"]["trace"] = self.swim(scenario.workload).digest
        if scenario.interference:
            settings["interference"] = self.matrix(scenario.interference).digest
        settings["scheduler"] = self.policies.hashed(scenario.scheduler, settings["scheduler"])
        return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()

    @property
    def nbytes(self) -> int:
        """Roughly their size when pickled."""
        tables: list[Any] = [trace.workload for trace in self.traces.values()]
        tables += [table.profiles for table in tables if table.profiles]
        columns = [getattr(table, each.name) for table in tables for each in fields(table)]
        traces = sum(
            getattr(c, "nbytes", 0) or 32 * len(c) for c in columns if isinstance(c, Sized)
        )
        traces += sum(56 * len(trace.names) for trace in self.swims.values())
        traces += sum(9 * len(matrix.classes) ** 2 for matrix in self.matrices.values())
        drawn = [site.content for site in self.sites.values()]
        links = [len(each.links) if isinstance(each, Graph) else len(each.nodes) for each in drawn]
        return traces + sum(48 * len(each.nodes) for each in drawn) + 24 * sum(links)
