"""Servers that a file lists, with a built-in network or none. Bad input raises ValueError."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gpuacs.datacenter import topologies
from gpuacs.datacenter.arrays import MAX_TOTAL, Datacenter
from gpuacs.datacenter.attributes import ServerSpec
from gpuacs.datacenter.graph import distinct_names
from gpuacs.datacenter.wiring import BuiltDatacenter, check_servers, with_servers
from gpuacs.text.units import BANDWIDTH

DEFAULT_BANDWIDTH = BANDWIDTH.parse("10Gbps")


class ServerList:
    """Named servers, and the network that joins them if the file describes one."""

    has_memory = True  # false for a format that says nothing of memory

    def __init__(
        self, listed: Sequence[tuple[str, ServerSpec]], network: Datacenter | None = None
    ) -> None:
        if not listed:
            raise ValueError("lists no server that can take work")
        names = distinct_names([(place, {"name": each[0]}) for place, each in enumerate(listed)])
        self.servers = [server for _, server in listed]
        self.nodes = dict(zip(names, self.servers, strict=True))
        self.network = network
        check_servers(self.nodes)
        digest = hashlib.sha256(json.dumps(["hosts", self.nodes]).encode())
        if network:
            for column in (network.cable_source, network.cable_target, network.cable_capacity):
                digest.update(column.tobytes())
        self.digest = digest.hexdigest()

    def build(self, bandwidth: int | None) -> BuiltDatacenter:
        """Build the data centre.

        If there is no network, all servers go on one switch, so that only their own links can fill.
        """
        network, notes, names = self.network, [], list(self.nodes)
        if network is None:
            speed = DEFAULT_BANDWIDTH if bandwidth is None else bandwidth
            network = topologies.tree([len(names)], 0, 0, 0, [speed])
            notes.append(
                f"it has no network, so its {len(names):,} servers are put on one switch at "
                f"{BANDWIDTH.spell(speed)} (datacenter.default_bandwidth)"
            )
        if network.cable_capacity.sum(dtype=np.float64) > MAX_TOTAL:
            raise ValueError("its links add up to more than 2^62 bit/s")
        datacenter = replace(with_servers(network, names, self.servers), forwards=network.forwards)
        return BuiltDatacenter(datacenter, names, notes)
