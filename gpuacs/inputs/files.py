"""What was read from files, and the data centres and workloads that are built from it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import Any

from gpuacs.datacenter.arrays import Datacenter
from gpuacs.datacenter.graph import Graph
from gpuacs.datacenter.server_list import ServerList
from gpuacs.errors import InputError
from gpuacs.formats.datacenters.registry import DatacenterFile, read_datacenter, recognised
from gpuacs.formats.workloads import swim
from gpuacs.formats.workloads.trace import Trace, read_trace, source_of, with_usage
from gpuacs.scenario.datacenter import DatacenterSettings, GraphFile, InlineGraph
from gpuacs.scenario.generators import ElasticGenerator, FittedGenerator
from gpuacs.scenario.neighbours import InterferenceSettings
from gpuacs.scenario.servers import listed
from gpuacs.scenario.topologies import Topology
from gpuacs.scenario.workload import SwimSettings, TraceSettings, WorkloadSettings
from gpuacs.workload.arrays import Workload
from gpuacs.workload.generator import generate
from gpuacs.workload.matrix import Matrix
from gpuacs.workload.splitting import Servers, split
from gpuacs.workload.swim import SwimTrace


@contextmanager
def blaming(trace: Trace | SwimTrace) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise InputError(f"{trace.name}: workload.{error}") from None


@dataclass(frozen=True)
class InputFiles:
    traces: dict[object, Trace] = field(default_factory=dict)
    # By path and format.
    datacenters: dict[tuple[str, str | None], DatacenterFile] = field(default_factory=dict)
    swims: dict[tuple[str, str | None], SwimTrace] = field(default_factory=dict)
    matrices: dict[InterferenceSettings, Matrix] = field(default_factory=dict)

    def add_datacenter(self, settings: GraphFile) -> DatacenterFile:
        if (key := (settings.file, settings.format)) not in self.datacenters:
            self.datacenters[key] = read_datacenter(Path(settings.file), settings.format)
        return self.datacenters[key]

    def add_trace(self, settings: TraceSettings) -> Trace:
        if settings.reading() not in self.traces:
            try:
                self.traces[settings.reading()] = read_trace(settings.trace, settings.options())
            except InputError:
                if not (site := recognised(source := source_of(settings.trace))):
                    raise
                raise source.error(f"is {site.what}. Give it as datacenter.file.") from None
        return self.trace(settings)

    def add_usage(self, settings: TraceSettings) -> None:
        trace = with_usage(self.trace(settings), settings.trace, settings.options())
        self.traces[settings.reading()] = trace

    def matrix(self, settings: InterferenceSettings) -> Matrix:
        if settings.given:
            return settings.given
        if settings not in self.matrices:
            from gpuacs.formats.workloads import matrix  # it loads Polars

            self.matrices[settings] = matrix.read(Path(settings.matrix), settings.gpu)
        return self.matrices[settings]

    def swim(self, settings: SwimSettings) -> SwimTrace:
        if (key := (settings.trace, settings.decimal)) not in self.swims:
            self.swims[key] = swim.read(source_of(settings.trace), settings.decimal)
        return self.swims[key]

    def trace(self, settings: TraceSettings) -> Trace:
        return self.traces[settings.reading()]

    def graph(self, settings: GraphFile | InlineGraph) -> Graph | ServerList:
        if isinstance(settings, InlineGraph):
            return settings.graph
        return self.datacenters[settings.file, settings.format].content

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
        is_log = isinstance(settings, TraceSettings) and self.trace(settings).format.is_batch_log
        return self.lacking(site) if is_log else ()

    def workload(
        self,
        settings: TraceSettings,
        seed: int,
        ignored: tuple[str, ...],
        site: DatacenterSettings | None,
    ) -> Workload:
        """The trace as it is simulated. Its wide jobs are split only if a `site` is given."""
        from gpuacs.workload.shaping import shaped, without  # it loads Polars

        with blaming(trace := self.trace(settings)):
            frames = without(shaped(trace.frames, settings.shape(trace.format), seed), ignored)
            if site and settings.split:
                servers = self.servers(site)
                frames = split(frames, servers, settings.split, settings.link_bandwidth())
        return frames.arrays

    def requests(
        self,
        settings: WorkloadSettings,
        seed: int,
        ignored: tuple[str, ...] = (),
        site: DatacenterSettings | None = None,
    ) -> Workload:
        if isinstance(settings, TraceSettings):
            return self.workload(settings, seed, ignored, site)
        if isinstance(settings, SwimSettings):
            return self.sampled(settings, seed)
        if isinstance(settings, FittedGenerator | ElasticGenerator):
            return settings.build(seed)
        return generate(settings.recipe(), seed)

    def sampled(self, settings: SwimSettings, seed: int) -> Workload:
        with blaming(trace := self.swim(settings)):
            return settings.build(trace, seed)

    @property
    def nbytes(self) -> int:
        """Roughly their size when pickled."""
        return (
            sum(trace.frames.nbytes for trace in self.traces.values())
            + sum(bytes_of_site(site.content) for site in self.datacenters.values())
            + sum(56 * len(trace.names) for trace in self.swims.values())
            + sum(9 * len(matrix.classes) ** 2 for matrix in self.matrices.values())
        )


def bytes_of_site(drawn: Graph | ServerList) -> int:
    links = len(drawn.links) if isinstance(drawn, Graph) else len(drawn.nodes)
    return 48 * len(drawn.nodes) + 24 * links
