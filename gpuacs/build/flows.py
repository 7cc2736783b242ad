"""The state of shared cables before the first event."""

import numpy as np

from gpuacs.build.memory import Allocator, int32s, int64s, no_marks
from gpuacs.build.problem import Problem
from gpuacs.engine.codes import NEVER, NONE
from gpuacs.engine.language import Int64s
from gpuacs.engine.lists import Chains
from gpuacs.engine.state.flows import RATE_BITS, Flows, Traffic
from gpuacs.engine.state.running import Heap
from gpuacs.workload.arrays import owners

FASTEST = 2**50  # bit/s. Anything faster counts as this.


def as_rates(bandwidth: Int64s) -> Int64s:
    return np.minimum(bandwidth, FASTEST) << RATE_BITS


def pack_traffic(problem: Problem) -> Traffic:
    workload, links = problem.workload, len(problem.requests.link_max)
    volume = int64s(links, NONE) if workload.link_volume is None else workload.link_volume
    share = np.ones(workload.requests) if workload.network_share is None else workload.network_share
    return Traffic(
        capacity=as_rates(problem.packed.cluster.cable_capacity).repeat(2),
        owner=owners(problem.requests.first_link),
        cap=np.where(volume == NONE, as_rates(problem.requests.link_max), NEVER),
        volume=8.0 * np.maximum(volume, 0),
        network_share=share.astype(np.float64),
    )


def new_flows(problem: Problem, max_hops: int, memory: Allocator) -> Flows:
    traffic, links = pack_traffic(problem), len(problem.requests.link_max)
    lanes, hops = len(traffic.capacity), links * max_hops
    entries = hops + links + lanes  # a round opens each flow at most once
    return Flows(
        is_used=1,
        traffic=traffic,
        state=memory.zeros(links, np.int8),
        rate=memory.zeros(links, np.int64),
        bottleneck=memory.zeros(links, np.int32),
        fixed_in=memory.zeros(links, np.int64),
        since=memory.zeros(links, np.int64),
        sent=memory.zeros(links, np.float64),
        sent_before=memory.zeros(links, np.float64),
        lane=memory.zeros(hops, np.int32),
        flow_of=memory.zeros(hops, np.int32),
        hops=Chains(
            int32s(lanes, NONE), memory.zeros(hops, np.int32), memory.zeros(hops, np.int32)
        ),
        load=int64s(lanes),
        open=int32s(lanes),
        bound=int32s(lanes),
        total=np.zeros(lanes),
        touched=no_marks(lanes + links),
        levels=Heap(memory.zeros(entries, np.int64), memory.zeros(entries, np.int32), int32s(0)),
        deliveries=Heap(
            memory.zeros(links, np.int64),
            memory.zeros(links, np.int32),
            memory.zeros(links, np.int32),
        ),
        slowed=no_marks(problem.requests.count),
    )
