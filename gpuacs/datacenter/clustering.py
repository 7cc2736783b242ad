"""Groups of servers, by Markov clustering (van Dongen, 2000) of the physical network.

Row j of a flow matrix holds the shares of node j's flow: it is column j in the usual notation.
"""

from typing import Any

import numpy as np

from gpuacs.datacenter.arrays import Datacenter
from gpuacs.engine.language import Int32s

SMALLEST_SHARE = 1e-3  # smaller ones are pruned, which keeps the matrix sparse
MAX_ROUNDS = 100
PRODUCTS_AT_ONCE = 2**19  # bounds the memory of an expansion, which is pruned piece by piece
# Shares are whole multiples of 1 / STEPS, so their products add up exactly in any order. In a
# symmetric network shares tie, and each round would otherwise double the rounding between them.
STEPS = 2**26

Flow = Any  # a scipy.sparse.csr_array with no empty row


def markov_groups(datacenter: Datacenter) -> Int32s:
    """Each server's group. Groups are numbered from 0 in the order of their first servers."""
    servers = datacenter.servers
    if datacenter.radix and datacenter.cable_capacity.any():  # the clusters are the racks
        return np.arange(servers, dtype=np.int32) // datacenter.radix
    if servers == 1:
        return np.zeros(1, np.int32)
    flow = settled(first_flow(datacenter))[:servers].tocoo()
    joins = flow.data >= 0.5
    attractor = datacenter.nodes + np.arange(servers)  # one that joins none stands alone
    np.minimum.at(attractor, flow.row[joins], flow.col[joins])
    _, first_server, group = np.unique(attractor, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_server)).astype(np.int32)[group]


def first_flow(datacenter: Datacenter) -> Flow:
    """In proportion to bandwidth, with a loop at each node as heavy as its heaviest link."""
    from scipy import sparse

    ends = datacenter.cable_source, datacenter.cable_target
    weights = datacenter.cable_capacity.astype(np.float64)
    one_way = sparse.csr_array((weights, ends), shape=(datacenter.nodes,) * 2)
    links = one_way + one_way.T
    loops = np.maximum(links.max(axis=1).toarray().ravel(), 1)
    return normalised((links + sparse.diags_array(loops)).tocsr())


def by_entry(flow: Flow, reduction: np.ufunc) -> Any:
    """The sum or maximum of each entry's row."""
    return np.repeat(reduction.reduceat(flow.data, flow.indptr[:-1]), np.diff(flow.indptr))


def normalised(flow: Flow) -> Flow:
    flow.data = np.rint(flow.data / by_entry(flow, np.add) * STEPS) / STEPS
    return flow


def inflated(flow: Flow) -> Flow:
    """Squared, scaled to add up to 1, and pruned. A row always keeps its largest shares."""
    flow.data = np.square(np.rint(flow.data * STEPS))
    normalised(flow)
    least = np.minimum(SMALLEST_SHARE, by_entry(flow, np.maximum))
    flow.data[flow.data < least] = 0
    flow.eliminate_zeros()
    return flow.copy()  # a copy frees the pruned entries' memory


def next_flow(flow: Flow) -> Flow:
    from scipy import sparse

    products = np.cumsum(np.diff(flow.indptr)[flow.indices], dtype=np.int64)[flow.indptr[1:] - 1]
    _, firsts = np.unique(products // PRODUCTS_AT_ONCE, return_index=True)
    pieces = zip(firsts, [*firsts[1:], len(products)], strict=True)
    return sparse.vstack([inflated(flow[first:end] @ flow) for first, end in pieces], "csr")


def settled(flow: Flow) -> Flow:
    for _ in range(MAX_ROUNDS):
        before, flow = flow, next_flow(flow)
        if not (flow - before).nnz:
            break
    return flow
