"""The records of working space. It may differ between back ends, and no result depends on it."""

from gpuacs.engine.codes import NEVER, NONE
from gpuacs.engine.language import Float32s, Float64s, Int8s, Int32s, Int64s
from gpuacs.engine.lists import Marks
from gpuacs.engine.state.resources import Candidates
from gpuacs.records import record

STALE = -(NEVER >> 1)  # a count of a view's changes that is further back than any journal


@record
class PathSearch:
    """One half of a search for a path, from one of its ends."""

    distance: Int32s  # of each node, plus one; 0 if it has not been reached
    reached: Int32s  # nodes, nearest first
    count: int = 0
    frontier: int = 0  # where the furthest of them begin


@record
class DistinctValues:
    """The distinct values of a criterion."""

    of_value: Int32s  # all 0 between uses
    size: Int32s  # one number
    unsorted: Int32s
    servers: int
    order: Int32s  # for each criterion, the live servers by their last values
    ordered: Int32s  # how many each of those orders has
    places: Int32s  # of each candidate's value, in ascending order
    values: Float32s  # by place, like the next four
    weights: Float32s
    excess: Float64s
    priorities: Float32s
    is_wanted: Int8s  # all 0 between uses
    listed: Int32s  # the candidates that need a score
    wanted: Int32s  # their places, ascending
    wanted_values: Float32s
    sums: Float32s


@record
class AhpPriorities:
    """AHP's cached priorities. They stay valid while a server and the criterion's range do."""

    table: Int32s  # a row for each criterion
    rows: Int64s  # each row's least value, greatest value and sum
    count: int = 0
    changes: int = STALE  # how many of the live view's changes the table includes


@record
class Shortlist:
    """A copy of the few servers that TOPSIS scores."""

    capacity: int  # 0 in a run that goes without
    members: Candidates
    server: Int32s


@record
class Boxes:
    """The live view's servers, in boxes of similar ones. Each box has so many slots."""

    capacity: int  # 0 in a data centre too small to gain by them
    known: Candidates  # each server as it was put in its box
    key: Int64s  # of each server
    slot: Int32s
    members: Candidates  # by slot, like the next
    server: Int32s
    size: Int32s  # of each box, like the next five
    low: Candidates  # its corners
    high: Candidates
    first_server: Int32s
    bound: Int32s  # the masked score of its upper corner
    stale: Marks  # whether its corners are
    ordered: Int32s  # the boxes, by their keys
    least_key: Int64s  # of each of those
    origin: Float64s  # of each criterion, in a key
    unit: Float64s
    count: int = 0
    servers: int = 0  # how many are in boxes
    rankings_left: int = 0  # until it is built anew
    changes: int = STALE  # how many of the view's changes it includes


@record
class PodAdjacency:
    """A list for each pod of a request. Here and below, pods are numbered within their request."""

    first: Int32s
    after: Int32s
    peer: Int32s
    link: Int32s


@record
class Filter:
    """The servers that the current pod may use, if they have room."""

    allowed: Int8s  # 0 or 1, of each server; it counts only while `active`
    room: Int64s  # for each kind of pod: the most CPU, memory and GPUs on a server that it may use
    surveyed: Int64s  # of each kind: one more than the starts and stops that its room allows for
    devices: Int32s  # of each server: how many of its GPUs have room for the pod
    device: int = NONE  # the GPU that the placement has chosen for a share
    active: int = 0
    count: int = 0  # in a retry, how many servers a ranking must scan


@record
class Subtrees:
    """What each node's subtree can take of the elastic job being placed."""

    slots: Int64s  # its free whole cores
    free: Int64s  # the bandwidth of the cable above it
    minority: Int64s  # the most, of counts up to half the job
    majority: Int64s  # the most, of counts above half; 0 if there is none
    spread: Int64s  # its children's minorities, summed
    below: Int32s  # how many of the job's VMs it has; all 0 between uses
    most_on_a_server: int = 0
    changes: int = STALE  # how many of the live view's changes `slots` and `free` include


@record
class Sorting:
    items: Int32s  # requests
    keys: Int64s  # by request
    ranks: Int32s
    is_wanted: Int8s  # of each server, by a request that preempts


@record
class Retry:
    """The search for other servers for a request. A group is the pods that must share a server."""

    order: Int32s  # pods
    position: Int32s  # of each pod, in that order
    traffic: Int64s  # of each pod, with those before it
    size: Float64s
    unlinked: Int32s  # pods, in the order in which those without traffic are taken
    room: Int64s  # of each server: its free CPU if a group fits there
    owed: Int64s  # of each server: the traffic between its pods and those yet to be placed
    local: Int64s  # of each server: the traffic between its pods and a group; all 0 between uses
    marks: Int8s  # of each server
    reachable: Int8s
    stuck: int = 0  # the pod that found no server at the first try
    active: int = 0
    skips_unused: int = 0  # whether the first unused server can stand for all of them
    first_pod: int = 0
    pods: int = 0
    head: int = 0  # the pod that the order begins with; NONE if the search has given up
    placed: int = 0
    group: int = 0  # the position at which the current group begins
    island: int = 0  # how many servers it has, or NEVER if none was met
    confined: int = 0
    rankings: int = 0  # how many more it may ask for
    setbacks: int = 0  # how often a pod found no server, and met no island


@record
class LocalityPlan:
    """`locality`'s work on a request."""

    server: Int32s  # of each pod
    order: Int32s  # pods: those with a server, then the clique, then the rest
    place: Int32s  # of each pod, in that order
    pull: Int64s  # each pod's traffic with the clique
    cpu: Int64s  # by the clique's size
    ram: Int64s
    gpu: Int64s
    cut: Int64s
    taken: Int8s  # of each server
    used: Int8s  # of each subtree
    end: Int32s  # the place in the order at which its share ends
    room: Int64s  # how many pods its children take together
    holder: Int64s  # the cost of the best subtree within it that takes them all
    start: int = 0
    size: int = 0
    step: int = 0  # how far from their maximums the pods are taken
    detours: int = 0  # whether all of a server's ports count, or only those to its rack
    overbooks: int = 0  # whether a cut may ask more of shared cables than they have free
    found: int = 0


@record
class ServerViews:
    """A view's servers as a user's function sees them, and what it made of them."""

    cpu: Float64s
    ram: Float64s
    bandwidth: Float64s
    masked_score: Int64s
    gpus: Float64s  # a row for each server: the part of each GPU that is free
    next_end: Float64s  # the earliest at which a request on each server reaches its walltime
    gpus_stride: int  # this and the next are 0 unless the function reads those fields
    has_ends: int
    changes: int = STALE
    events: int = NONE  # the starts, stops and migrations that `next_end` allows for


@record
class Peers:
    """The pods of a request that are placed, and the next one's traffic with them."""

    server: Int32s  # of each pod, or NONE
    order: Int32s  # pods: those that are placed, then the next
    on_server: Int64s
    in_rack: Int64s
    to_server: Int64s
    to_rack: Int64s
    placed: int = 0


@record
class Reductions:
    """The working space of the stages before and after the loop."""

    keys: Int64s  # this and the next have room for twice the most that are sorted
    items: Int32s
    places: Int32s  # of each digit and chunk, in a sort
    differing: Int64s  # the bits in which the keys of each chunk differ; later, sums of `places`
    terms: Float64s
    sizes: Int64s  # of each request, in several words


@record
class Scratch:
    score: Float32s
    masked_score: Int32s
    priorities: AhpPriorities
    forward: PathSearch
    backward: PathSearch
    width: Int64s  # of each node: the greatest bottleneck of a shortest path to the target
    distinct: DistinctValues
    boxes: Boxes
    shortlist: Shortlist
    groups: Candidates
    members: Candidates
    adjacency: PodAdjacency
    filter: Filter
    subtrees: Subtrees
    sorting: Sorting
    retry: Retry
    plan: LocalityPlan
    views: ServerViews
    peers: Peers
    reductions: Reductions
    memory: Int64s  # in a batch: all of the run's memory, which is zeros at first,
    image: Int64s  # and what the setup copies to the start of it
    image_words: int = 0
    group_changes: int = STALE
    turn: int = 0  # where `round_robin` goes on, within this attempt
    chosen: int = 0  # a server that the leader chose, for the other threads
    hooks: int = 0  # on a CPU, the address of the table of their addresses
