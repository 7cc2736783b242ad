"""Checking that every two servers have a path between them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpuacs.datacenter.arrays import Datacenter
from gpuacs.errors import quoted


def check_connected(datacenter: Datacenter, node_names: Sequence[str]) -> None:
    """Raise a ValueError that names two nodes, if there is no path between them."""
    from scipy.sparse import csgraph, csr_array

    if datacenter.nodes == 1:
        return
    ends = datacenter.cable_source, datacenter.cable_target
    one_way = csr_array((np.ones(len(ends[0]), bool), ends), shape=(datacenter.nodes,) * 2)
    links = one_way + one_way.T
    if len(alone := np.flatnonzero(np.diff(links.indptr)[: datacenter.servers] == 0)):
        others = f", like {len(alone) - 1:,} more" if len(alone) > 1 else ""
        raise ValueError(f"the server {quoted(node_names[alone[0]])} has no link{others}")
    parts, part = csgraph.connected_components(links, directed=False)
    if parts > 1:
        one, other = (quoted(node_names[node]) for node in (0, int(np.argmax(part != part[0]))))
        raise ValueError(
            f"the network is disconnected: it has {parts:,} parts, "
            f"and no path joins {one} and {other}"
        )
    if pair := pair_without_route(datacenter, links):
        one, other = (quoted(node_names[server]) for server in pair)
        raise ValueError(
            f"the network is disconnected: every path between {one} and {other} crosses a server "
            "that does not forward. Add a link, or set forwards to true on such servers."
        )


def pair_without_route(datacenter: Datacenter, links: Any) -> tuple[int, int] | None:
    """Return two servers that only a server that does not forward could join, if there are any.

    Two servers need a link of their own, or an island of forwarding nodes that both touch.
    """
    from scipy.sparse import csgraph, csr_array

    servers = datacenter.servers
    relays = np.append(np.flatnonzero(datacenter.forwards), np.arange(servers, datacenter.nodes))
    islands, island = csgraph.connected_components(links[relays][:, relays], directed=False)
    member = csr_array((np.ones(len(relays), bool), (relays, island)), (datacenter.nodes, islands))
    touches = (links[:servers] @ member + member[:servers]).tocsr()
    if (touches.sum(axis=0) == servers).any():
        return None
    touched_by = touches.T.tocsr()
    for server in range(servers):
        reached = np.zeros(datacenter.nodes, bool)
        reached[server] = True
        reached[links[[server]].indices] = True
        reached[(touches[[server]] @ touched_by).indices] = True
        if not reached[:servers].all():
            return server, int(np.argmin(reached))
    return None
