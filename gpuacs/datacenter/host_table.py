"""Hosts that a table lists with their switches. It gives no sizes and no speeds."""

import hashlib
import json
from dataclasses import dataclass, replace

import numpy as np

from gpuacs.datacenter.arrays import MAX_TOTAL
from gpuacs.datacenter.fabrics import tree_of_hosts
from gpuacs.datacenter.wiring import BuiltDatacenter
from gpuacs.text.units import BANDWIDTH

Switches = tuple[str, ...]  # from the top down


@dataclass(frozen=True)
class HostTable:
    """A switch is known by its name and by those above it, since names often repeat."""

    nodes: dict[str, Switches]  # of each host

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(["switches", self.nodes]).encode()).hexdigest()

    def build(self, speed: int, oversubscription: float) -> BuiltDatacenter:
        """Build the tree, with servers of no size. Hosts are numbered switch by switch."""
        hosts = sorted(self.nodes, key=self.nodes.__getitem__)
        paths, names, above = [self.nodes[host] for host in hosts], list(hosts), []
        has_one_top = len({path[0] for path in paths}) == 1
        for depth in range(len(paths[0]), 0 if has_one_top else -1, -1):
            number = {path: at for at, path in enumerate(dict.fromkeys(p[:depth] for p in paths))}
            above.append(np.array([number[path[:depth]] for path in paths]))
            names += ["/".join(path) or "top" for path in number]
        if len(hosts) * speed * len(above) / min(oversubscription, 1) > MAX_TOTAL:
            raise ValueError("its links add up to more than 2^62 bit/s")
        note = (
            f"it gives no sizes or speeds, so its {len(hosts):,} hosts are as datacenter.server "
            f"says, with links of {BANDWIDTH.spell(speed)} (datacenter.bandwidth) and an "
            f"oversubscription of {oversubscription:g} (datacenter.oversubscription)"
        )
        network = replace(tree_of_hosts(above, speed, oversubscription), names=tuple(hosts))
        return BuiltDatacenter(network, names, [note])
