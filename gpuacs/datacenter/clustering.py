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
    """Return each server's group. Groups are numbered from 0 in order of their first servers."""
    servers = datacenter.servers
    if datacenter.radix and datacenter.cable_capacity.any():  # the clusters are the racks
        return np.arange(servers, dtype=np.int32) // datacenter.radix
    if servers == 1:
        return np.zeros(1, np.int32)
    flow = converged(initial_flow(datacenter))[:servers].tocoo()
    joins = flow.data >= 0.5
    attractor = datacenter.nodes + np.arange(servers)  # a server with no attractor is alone
    np.minimum.at(attractor, flow.row[joins], flow.col[joins])
    _, first_server, group = np.unique(attractor, return_index=True, return_inverse=True)
    return np.argsort(np.argsort(first_server)).astype(np.int32)[group]


def initial_flow(datacenter: Datacenter) -> Flow:
    """Return flow in proportion to bandwidth. Each node gets a loop equal to its widest link."""
    from scipy import sparse

    ends = datacenter.cable_source, datacenter.cable_target
    weights = datacenter.cable_capacity.astype(np.float64)
    one_way = sparse.csr_array((weights, ends), shape=(datacenter.nodes,) * 2)
    links = one_way + one_way.T
    loops = np.maximum(links.max(axis=1).toarray().ravel(), 1)
    return normalised((links + sparse.diags_array(loops)).tocsr())


def row_reduction(flow: Flow, reduction: np.ufunc) -> Any:
    """Return, for each entry of the matrix, the sum or the maximum of its row."""
    return np.repeat(reduction.reduceat(flow.data, flow.indptr[:-1]), np.diff(flow.indptr))


def normalised(flow: Flow) -> Flow:
    """Scale each row in place to add up to 1, in whole steps."""
    flow.data = np.rint(flow.data / row_reduction(flow, np.add) * STEPS) / STEPS
    return flow


def inflated(flow: Flow) -> Flow:
    """Square the shares, normalise them, and prune the small ones. A row keeps its largest."""
    flow.data = np.square(np.rint(flow.data * STEPS))
    normalised(flow)
    least = np.minimum(SMALLEST_SHARE, row_reduction(flow, np.maximum))
    flow.data[flow.data < least] = 0
    flow.eliminate_zeros()
    return flow.copy()  # a copy frees the pruned entries' memory


def next_flow(flow: Flow) -> Flow:
    """Run one round of expansion and inflation, a few rows at a time to bound the memory."""
    from scipy import sparse

    products = np.cumsum(np.diff(flow.indptr)[flow.indices], dtype=np.int64)[flow.indptr[1:] - 1]
    _, firsts = np.unique(products // PRODUCTS_AT_ONCE, return_index=True)
    pieces = zip(firsts, [*firsts[1:], len(products)], strict=True)
    return sparse.vstack([inflated(flow[first:end] @ flow) for first, end in pieces], "csr")


def converged(flow: Flow) -> Flow:
    """Run rounds until the flow stops changing, or for MAX_ROUNDS."""
    for _ in range(MAX_ROUNDS):
        before, flow = flow, next_flow(flow)
        if not (flow - before).nnz:
            break
    return flow
