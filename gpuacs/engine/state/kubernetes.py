"""The state of Kubernetes' scores, and of its constraints between pods."""

from enum import IntEnum

from gpuacs.engine.codes import NONE
from gpuacs.engine.language import Float64s, Int8s, Int32s, Int64s
from gpuacs.records import record


class Rule(IntEnum):
    """What a term does. The first three filter, and the others score."""

    SPREAD = 0  # its domain may have at most `amount` more such pods than the emptiest
    APART = 1  # its domain must have no such pod
    TOGETHER = 2  # its domain must have one, unless there is none anywhere and it is one itself
    SOFT_SPREAD = 3
    DEFAULT_SPREAD = 4  # the same, but a server in no domain is scored too
    NEAR = 5  # each such pod in its domain is worth `amount`, which may be negative
    TAINTS = 6  # these two count no pods: their map has each server's raw score
    PREFERRED = 7


@record(frozen=True)
class Terms:
    """The terms of each template of pods.

    A term counts some pods by domain. A row of the extras has TOP less their number on each server.
    """

    template_of: Int32s  # each pod
    first: Int32s  # each template's terms
    rule: Int32s
    row: Int32s
    map: Int32s
    amount: Int32s
    counts_itself: Int32s  # whether the pod is one of those that are counted
    lacks_domains: Int32s  # whether there are fewer than minDomains, so the emptiest counts as 0
    maps: Int32s  # a row for each map: each server's domain, or NONE
    domains: Int32s  # how many each map has; 0 if each server is its own
    unstated: Int32s  # for each template: how many containers request no CPU, and no memory
    unstated_row: int  # this row of the extras and the next count those; or NONE


@record(frozen=True)
class Profile:
    """The weights of the scores, and what they need to know of the servers."""

    cpu: int
    memory: int
    gpu: int
    most_allocated: int
    resources_fit: int
    balanced_allocation: int
    topology_spread: int
    pod_affinity: int
    node_affinity: int
    taint_toleration: int
    sample: int  # the search ends when so many servers have passed the filters
    allocatable_cpu: Float64s
    allocatable_ram: Float64s
    allocatable_gpu: Int64s
    logarithms: Float64s  # of each number of domains, plus 2


@record
class Kubernetes:
    has_constraints: int
    has_terms: int
    terms: Terms
    profile: Profile
    sampled: Int8s  # whether each server is scored for the current pod
    scores: Int32s
    raw: Float64s  # one plugin's scores, before they are scaled
    other: Float64s
    counts: Int32s  # the pods in each server's domain
    sums: Int32s  # the pods in each domain
    cursor: int = 0  # where the search begins for a request's first pod
    last_request: int = NONE  # for which a search was last made,
    last_end: int = 0  # and where that ended
