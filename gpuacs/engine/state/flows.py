"""The state of links that share their cables.

A *flow* is a running link between two servers, and has the link's number. A *lane* is one direction
of a cable: twice the cable's number from its lower end, and one more from the other.
"""

from gpuacs.engine.language import Float64s, Int8s, Int32s, Int64s
from gpuacs.engine.lists import Chains, Marks
from gpuacs.engine.state.running import Heap
from gpuacs.records import record

RATE_BITS = 10  # a rate is in 1,024ths of a bit/s


@record(frozen=True)
class Traffic:
    capacity: Int64s  # of each lane, as a rate
    owner: Int32s  # of each link
    cap: Int64s  # the rate of each steady link; NEVER for a transfer
    volume: Float64s  # the bits of each transfer
    network_share: Float64s  # of each request


@record
class Flows:
    is_used: int
    traffic: Traffic
    # Of each link:
    state: Int8s  # a `Flow`
    rate: Int64s
    bottleneck: Int32s  # the lane that holds it to that rate, or NONE
    fixed_in: Int64s  # the last round that set its rate
    since: Int64s  # when it got that rate; once it has ended, when that was
    sent: Float64s  # the bits until then, in this attempt
    sent_before: Float64s  # those of them that took earlier paths
    lane: Int32s  # `max_hops` for each
    flow_of: Int32s  # each of those hops
    # Of each lane:
    hops: Chains  # of its flows, numbered as in `lane`
    load: Int64s  # the rates of the flows that are not open
    open: Int32s  # how many are
    bound: Int32s  # how many have it as their bottleneck
    total: Float64s  # the bits of the flows that have left it
    touched: Marks  # what has yet to join `levels`
    levels: Heap  # lanes, and after them steady flows, by the least rate at which each may bind
    deliveries: Heap  # the transfers
    slowed: Marks  # the requests of which a steady flow has another rate
    round: int = 1
    moving: int = 0  # whether the link that is being rerouted has a flow
    carried: int = 0  # the bit/s on all lanes
