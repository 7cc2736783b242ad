"""The input files of some scenarios, and the data centres and workloads built from them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import TYPE_CHECKING, Any

import numpy as np

from gpuacs.backends.cpu import generate
from gpuacs.datacenter.arrays import Datacenter
from gpuacs.datacenter.graph import Graph
from gpuacs.datacenter.scaling import scaled_pools
from gpuacs.datacenter.server_list import ServerList
from gpuacs.errors import InputError
from gpuacs.formats.datacenters.registry import DatacenterFile, read_datacenter, recognised
from gpuacs.formats.workloads import swim
from gpuacs.formats.workloads.trace import Trace, shared_trace, source_of, with_usage
from gpuacs.scenario.datacenter import Described, GraphFile, InlineGraph, SiteServers
from gpuacs.scenario.defaults import slurm_files
from gpuacs.scenario.energy import EnergySettings
from gpuacs.scenario.failures import FailureSettings
from gpuacs.scenario.generators import ElasticGenerator, FittedGenerator
from gpuacs.scenario.model import Layout
from gpuacs.scenario.neighbours import InterferenceSettings
from gpuacs.scenario.servers import listed
from gpuacs.scenario.site import SiteSettings
from gpuacs.scenario.slurm import SlurmSettings
from gpuacs.scenario.topologies import Topology
from gpuacs.scenario.workload import SwimSettings, TraceSettings, WorkloadSettings
from gpuacs.storage.urls import local_file
from gpuacs.text.units import BANDWIDTH
from gpuacs.text.validation import FieldError
from gpuacs.workload.arrays import Workload
from gpuacs.workload.matrix import Matrix
from gpuacs.workload.splitting import ServerSizes, split
from gpuacs.workload.swim import SwimTrace

if TYPE_CHECKING:  # a generated run loads none of these
    from gpuacs.formats.failures import FaultTrace
    from gpuacs.formats.series import Series
    from gpuacs.site.slurm import SlurmFiles, SlurmSite
    from gpuacs.workload.schema import WorkloadFrames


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
    slurms: dict[object, "SlurmFiles"] = field(default_factory=dict)
    fault_traces: dict[object, "FaultTrace"] = field(default_factory=dict)
    all_series: dict[object, "Series"] = field(default_factory=dict)

    def add_datacenter(self, settings: GraphFile) -> DatacenterFile:
        """Read a data centre's file, unless it has been read already."""
        if (key := (settings.file, settings.format)) not in self.datacenters:
            self.datacenters[key] = read_datacenter(local_file(settings.file), settings.format)
        return self.datacenters[key]

    def add_trace(self, settings: TraceSettings) -> Trace:
        """Read a trace, unless it has been read already."""
        if settings.reading() not in self.traces:
            try:
                self.traces[settings.reading()] = shared_trace(settings.trace, settings.options())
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

            self.matrices[settings] = matrix.read(local_file(settings.matrix), settings.gpu)
        return self.matrices[settings]

    def swim(self, settings: SwimSettings) -> SwimTrace:
        """Return a SWIM trace, reading its file on first use."""
        if (key := (settings.trace, settings.decimal)) not in self.swims:
            self.swims[key] = swim.read(source_of(settings.trace), settings.decimal)
        return self.swims[key]

    def trace(self, settings: TraceSettings) -> Trace:
        return self.traces[settings.reading()]

    def epoch(self, settings: WorkloadSettings) -> int | None:
        """Return the wall clock at time 0, if the workload is a log with dates."""
        return self.trace(settings).epoch if isinstance(settings, TraceSettings) else None

    def faults(self, settings: FailureSettings) -> "FaultTrace":
        """Return a trace of faults, reading its file on first use."""
        from gpuacs.formats.failures import read_faults

        if (key := (str(settings.trace), settings.style, settings.system)) not in self.fault_traces:
            self.fault_traces[key] = read_faults(local_file(key[0]), *key[1:])
        return self.fault_traces[key]

    def series(self, settings: EnergySettings, name: str) -> "Series":
        """Return the series of `carbon` or `price`, reading its file on first use."""
        from gpuacs.formats.series import read_series

        key = settings.files[name], name, getattr(settings, f"{name}_column"), settings.style
        if key not in self.all_series:
            self.all_series[key] = read_series(local_file(key[0]), *key[1:])
        return self.all_series[key]

    def graph(self, settings: GraphFile | InlineGraph) -> Described:
        if isinstance(settings, InlineGraph):
            return settings.graph
        return self.datacenters[settings.file, settings.format].content

    def slurm(self, settings: SlurmSettings, scale: float = 1.0) -> "SlurmSite":
        """Return the site that a `slurm` section describes, reading its files on first use."""
        from gpuacs.site.slurm import SlurmSite

        if settings.files not in self.slurms:
            self.slurms[settings.files] = slurm_files(settings)
        return SlurmSite(self.slurms[settings.files], settings, scale)

    def datacenter(self, layout: Layout) -> Datacenter:
        settings, slurm, site = layout
        if isinstance(settings, GraphFile | InlineGraph):
            return settings.wire(self.graph(settings)).datacenter
        if site:
            return pools_of(site, settings)
        if isinstance(settings, Topology):
            return settings.build()
        assert slurm
        speed = BANDWIDTH.parse(settings.default_bandwidth) if settings.default_bandwidth else None
        nodes = self.slurm(slurm, settings.scale).datacenter(speed).datacenter
        try:
            return settings.server.power.given_to(nodes) if settings.server.power else nodes
        except FieldError as error:
            raise InputError(f"datacenter.{error}") from None

    def servers(self, layout: Layout) -> ServerSizes:
        datacenter = self.datacenter(layout)
        return ServerSizes(datacenter.cpu, datacenter.ram, datacenter.gpu)

    def lacking(self, layout: Layout) -> tuple[str, ...]:
        """Return which of "ram" and "gpu" no server has."""
        settings = layout.datacenter
        if isinstance(settings, SiteServers) or layout.site:
            built = self.datacenter(layout)
            return tuple(name for name in ("ram", "gpu") if not getattr(built, name).any())
        described = None if isinstance(settings, Topology) else self.graph(settings)
        servers: Sequence[Any] = [kind.kind(1) for kind in listed(settings.server)]
        if isinstance(described, Graph | ServerList) and not getattr(
            settings, "sizes_servers", False
        ):
            servers = described.servers
        return tuple(name for name in ("ram", "gpu") if not any(map(attrgetter(name), servers)))

    def ignored(self, settings: object, layout: Layout) -> tuple[str, ...]:
        """Return the resources to ignore: for a batch log, those that no server has."""
        if not isinstance(settings, TraceSettings) or layout.slurm:  # Slurm has rules of its own
            return ()
        nodes = self.graph(each) if isinstance(each := layout.datacenter, GraphFile) else None
        if isinstance(nodes, ServerList) and not nodes.has_memory:
            return ("ram",)
        is_log = self.trace(settings).format.is_batch_log or layout.site
        return self.lacking(layout) if is_log else ()

    def frames(
        self, settings: TraceSettings, seed: int, ignored: tuple[str, ...], layout: Layout | None
    ) -> "WorkloadFrames":
        """Return a trace as it is simulated. It is filled and split only if `layout` is given."""
        from gpuacs.workload.fill import filled
        from gpuacs.workload.shaping import shaped, without  # it loads Polars

        with trace_errors(trace := self.trace(settings)):
            frames = without(shaped(trace.frames, settings.shape(trace.format), seed), ignored)
            if layout and settings.fill:
                frames = filled(frames, settings.fill, int(self.datacenter(layout).gpu.sum()), seed)
            if layout and settings.split and not layout.slurm:  # Slurm makes the pods itself
                servers = self.servers(layout)
                frames = split(frames, servers, settings.split, settings.link_bandwidth())
        return frames

    def workload(
        self, settings: TraceSettings, seed: int, ignored: tuple[str, ...], layout: Layout | None
    ) -> Workload:
        return self.frames(settings, seed, ignored, layout).arrays

    def requests(
        self,
        settings: WorkloadSettings,
        seed: int,
        ignored: tuple[str, ...] = (),
        layout: Layout | None = None,
    ) -> Workload:
        """Return the workload that the settings describe, whether it is read or generated."""
        if isinstance(settings, TraceSettings):
            return self.workload(settings, seed, ignored, layout)
        if isinstance(settings, SwimSettings):
            return self.sampled(settings, seed)
        if isinstance(settings, FittedGenerator | ElasticGenerator):
            return settings.build(seed)
        workload = generate(settings.recipe(), seed)
        if settings.network_share is None:
            return workload
        return replace(workload, network_share=np.full(workload.requests, settings.network_share))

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
            + sum(64 * len(trace.names) for trace in self.fault_traces.values())
            + sum(16 * len(series.time) for series in self.all_series.values())
        )


def pools_of(site: SiteSettings, settings: Topology | SiteServers) -> Datacenter:
    """Build a site's machines, with the data centre's own pool if it has one."""
    others = settings.kinds()[0] if isinstance(settings, Topology) else None
    try:
        pools = site.build().pools((others.cpu, others.ram, others.gpu) if others else None)
        return scaled_pools(pools, settings.scale)
    except ValueError as error:
        raise InputError(f"site.partitions: the machines {error}") from None


def bytes_of_graph(graph: Described) -> int:
    links = len(graph.links) if isinstance(graph, Graph) else len(graph.nodes)
    return 48 * len(graph.nodes) + 24 * links
