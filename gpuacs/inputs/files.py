"""The input files of some scenarios, and the data centres and workloads built from them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from operator import attrgetter
from pathlib import Path
from typing import Any

from gpuacs.backends.cpu import generate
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
from gpuacs.workload.matrix import Matrix
from gpuacs.workload.splitting import ServerSizes, split
from gpuacs.workload.swim import SwimTrace


@contextmanager
def trace_errors(trace: Trace | SwimTrace) -> Iterator[None]:
    """Turn a ValueError that begins with a workload key into an InputError naming the trace."""
    try:
        yield
    except ValueError as error:
        raise InputError(f"{trace.name}: workload.{error}") from None


@dataclass(frozen=True)
class InputFiles:
    """The parsed input files. Each is read once for each set of options that it is read with."""

    traces: dict[object, Trace] = field(default_factory=dict)
    # By path and format.
    datacenters: dict[tuple[str, str | None], DatacenterFile] = field(default_factory=dict)
    swims: dict[tuple[str, str | None], SwimTrace] = field(default_factory=dict)
    matrices: dict[InterferenceSettings, Matrix] = field(default_factory=dict)

    def add_datacenter(self, settings: GraphFile) -> DatacenterFile:
        """Read a data centre's file, unless it has been read already."""
        if (key := (settings.file, settings.format)) not in self.datacenters:
            self.datacenters[key] = read_datacenter(Path(settings.file), settings.format)
        return self.datacenters[key]

    def add_trace(self, settings: TraceSettings) -> Trace:
        """Read a trace, unless it has been read already."""
        if settings.reading() not in self.traces:
            try:
                self.traces[settings.reading()] = read_trace(settings.trace, settings.options())
            except InputError:
                if not (datacenter := recognised(source := source_of(settings.trace))):
                    raise
                raise source.error(f"is {datacenter.what}. Give it as datacenter.file.") from None
        return self.trace(settings)

    def add_usage(self, settings: TraceSettings) -> None:
        """Add the recorded CPU usage, which only virtualization needs, to a trace."""
        trace = with_usage(self.trace(settings), settings.trace, settings.options())
        self.traces[settings.reading()] = trace

    def matrix(self, settings: InterferenceSettings) -> Matrix:
        """Return the interference matrix, reading its file on first use."""
        if settings.given:
            return settings.given
        if settings not in self.matrices:
            from gpuacs.formats.workloads import matrix  # it loads Polars

            self.matrices[settings] = matrix.read(Path(settings.matrix), settings.gpu)
        return self.matrices[settings]

    def swim(self, settings: SwimSettings) -> SwimTrace:
        """Return a SWIM trace, reading its file on first use."""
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

    def servers(self, settings: DatacenterSettings) -> ServerSizes:
        datacenter = self.datacenter(settings)
        return ServerSizes(datacenter.cpu, datacenter.ram, datacenter.gpu)

    def lacking(self, settings: DatacenterSettings) -> tuple[str, ...]:
        """Return which of "ram" and "gpu" no server has."""
        if isinstance(settings, Topology) or settings.servers_per_node:
            servers: Sequence[Any] = [kind.kind(1) for kind in listed(settings.server)]
        else:
            servers = self.graph(settings).servers
        return tuple(name for name in ("ram", "gpu") if not any(map(attrgetter(name), servers)))

    def ignored(self, settings: object, datacenter: DatacenterSettings) -> tuple[str, ...]:
        """Return the resources to ignore: for a batch log, those that no server has."""
        is_log = isinstance(settings, TraceSettings) and self.trace(settings).format.is_batch_log
        return self.lacking(datacenter) if is_log else ()

    def workload(
        self,
        settings: TraceSettings,
        seed: int,
        ignored: tuple[str, ...],
        datacenter: DatacenterSettings | None,
    ) -> Workload:
        """Return a trace as it is simulated. Wide jobs are split only if `datacenter` is given."""
        from gpuacs.workload.shaping import shaped, without  # it loads Polars

        with trace_errors(trace := self.trace(settings)):
            frames = without(shaped(trace.frames, settings.shape(trace.format), seed), ignored)
            if datacenter and settings.split:
                servers = self.servers(datacenter)
                frames = split(frames, servers, settings.split, settings.link_bandwidth())
        return frames.arrays

    def requests(
        self,
        settings: WorkloadSettings,
        seed: int,
        ignored: tuple[str, ...] = (),
        datacenter: DatacenterSettings | None = None,
    ) -> Workload:
        """Return the workload that the settings describe, whether it is read or generated."""
        if isinstance(settings, TraceSettings):
            return self.workload(settings, seed, ignored, datacenter)
        if isinstance(settings, SwimSettings):
            return self.sampled(settings, seed)
        if isinstance(settings, FittedGenerator | ElasticGenerator):
            return settings.build(seed)
        return generate(settings.recipe(), seed)

    def sampled(self, settings: SwimSettings, seed: int) -> Workload:
        """Return elastic jobs whose sizes are sampled from a SWIM trace."""
        with trace_errors(trace := self.swim(settings)):
            return settings.build(trace, seed)

    @property
    def nbytes(self) -> int:
        """The approximate size of all the files when pickled."""
        return (
            sum(trace.frames.nbytes for trace in self.traces.values())
            + sum(bytes_of_graph(datacenter.content) for datacenter in self.datacenters.values())
            + sum(56 * len(trace.names) for trace in self.swims.values())
            + sum(9 * len(matrix.classes) ** 2 for matrix in self.matrices.values())
        )


def bytes_of_graph(graph: Graph | ServerList) -> int:
    links = len(graph.links) if isinstance(graph, Graph) else len(graph.nodes)
    return 48 * len(graph.nodes) + 24 * links
