"""One attempt to place a request: its pods' servers and its links' paths, at the minimums."""

from dataclasses import dataclass, field
from typing import NamedTuple

from tests.reference import locality
from tests.reference.resources import Allocation
from tests.reference.retry import Retry
from tests.reference.routing import route_links
from tests.reference.selection import Partial, Selector
from tests.reference.ties import every_outcome
from tests.reference.virtual_clusters import allocation_of, in_lowest_subtree


class Stuck(NamedTuple):
    """A failure of the pod with this number to find a server."""

    pod: int


@dataclass
class Unrouted:
    """A failure for lack of bandwidth, after round_robin took the server `turn` last."""

    turn: int = field(compare=False)


def first_try(run, request, scored, room, option, choose):
    """An Allocation, or else Stuck or Unrouted."""
    selector, state, plan = Selector(run, request, choose), Partial({}, {}, scored, room), {}
    if run.scheduler.placement == "locality":
        plan = locality.plan(selector, state)
    for number, pod in enumerate(request.pods):
        server = plan.get(pod)
        if server not in selector.eligible(pod, state):
            run.seen["planned server barred"] += server is not None
            server = selector.server_for(pod, state)
        if server is None:
            return Stuck(number)
        state = state.with_pod(server, request, pod)
    if request.is_elastic:
        allocation = allocation_of(run, request, state.servers, option, selector.turn)
        return allocation if room.can_hold(allocation) else Unrouted(selector.turn)
    paths = route_links(run.cluster.graph, run.scheduler.routing, room, request, state.servers)
    if paths is None:
        return Unrouted(selector.turn)
    return Allocation.at_minimums(request, state.servers, paths, turn=selector.turn)


def exact_search(run, job, room, option, turn=None):
    """It takes no turns, so round_robin goes on from where the first try left off."""
    passing = Selector(run, job, None).passing(next(iter(job.pods)), room)
    return in_lowest_subtree(run, job, option, room, passing, turn)


def is_displaced(run, request, stuck, scored):
    """Whether the request's earlier pods may have taken the only room for the one that is stuck."""
    is_mixed = len({server[:3] for server in run.cluster.servers}) > 1
    is_idle = not any(scored.pods[server] for server in run.servers_of(run.tenant_of(request)))
    return stuck > 0 and not request.is_elastic and (is_mixed or is_idle)


def attempt(run, request, scored, room, booking=False, option=None):
    """Servers are scored on `scored`, and the request must fit in `room`."""

    def settled(decide):
        possible = every_outcome(decide)
        run.seen["near tie"] += len(possible) > 1
        return possible[0] if len(possible) == 1 else run.referee.pick(request, possible, booking)

    if request.is_elastic:
        option = request.nominal if option is None else option
        if run.scheduler.placement == "locality":
            return exact_search(run, request, room, option)
    outcome = settled(lambda choose: first_try(run, request, scored, room, option, choose))
    if isinstance(outcome, Allocation):
        return outcome
    stuck = outcome.pod if isinstance(outcome, Stuck) else 0
    is_wanted = isinstance(outcome, Unrouted) or is_displaced(run, request, stuck, scored)
    if run.scheduler.on_no_route == "give_up" or not is_wanted:
        return "no_server" if isinstance(outcome, Stuck) else "no_bandwidth"
    if request.is_elastic:
        outcome = exact_search(run, request, room, option, outcome.turn)
        run.seen["elastic job retried"] += isinstance(outcome, Allocation)
        return outcome
    return settled(lambda choose: Retry(run, request, choose).outcome(stuck, scored, room))
