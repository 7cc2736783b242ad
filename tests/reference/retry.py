"""Placing a request again after its first try failed, on copies of the ledgers."""

from typing import NamedTuple

from tests.reference.ledger import Embedding, Ledger
from tests.reference.problem import RESOURCES
from tests.reference.ranking import best_servers
from tests.reference.routing import route


class Partial(NamedTuple):
    """Some pods with their servers, and the links between them with their paths."""

    servers: dict
    paths: dict
    scored: Ledger
    room: Ledger


class Retry:
    """`choose` settles near ties."""

    def __init__(self, problem, request, choose, seen):
        self.problem, self.request, self.choose, self.seen = problem, request, choose, seen
        pod_of = {container.name: container.pod for container in request.containers}
        self.ends = [(pod_of[link.source], pod_of[link.target]) for link in request.links]
        self.everywhere = set(range(len(problem.datacenter.servers)))
        self.closed, self.rankings = set(), 0

    def traffic(self, some, others):
        return sum(
            link.bandwidth.low
            for link, (a, b) in zip(self.request.links, self.ends, strict=True)
            if a != b and ((a in some and b in others) or (b in some and a in others))
        )

    def size(self, pod):
        size, datacenter = 1e-12, self.problem.datacenter
        for resource, amount in self.request.needs[pod].items():
            size += amount / max(datacenter.total(resource), 1)
        return size

    def ordered(self, head, by_size):
        def pull(pod):
            size, traffic = self.size(pod) if by_size else 1, self.traffic([pod], order)
            return traffic / size, 0 if traffic else size

        order = [head]
        while rest := [pod for pod in self.request.pods if pod not in order]:
            order.append(max(rest, key=pull))
        return order

    def carries(self, state, server, group):
        """Whether the server's own links suffice if these pods join it, and no others do."""
        here = [pod for pod, host in state.servers.items() if host == server] + group
        later = [pod for pod in self.request.pods if pod not in (*state.servers, *group)]
        elsewhere = [pod for pod in state.servers if pod not in here]
        owed = self.traffic(here, later)
        free = sum(state.room.bandwidth[key] for key in self.problem.datacenter.own_cables[server])
        is_open = server not in self.closed or not owed
        return is_open and owed + self.traffic(group, elsewhere) <= free

    def suitable(self, state, rest):
        for size in range(1, len(rest) + 1):
            group = rest[:size]
            need = {r: sum(self.request.needs[pod][r] for pod in group) for r in RESOURCES}
            yield from (s for s in state.room.with_room(need) if self.carries(state, s, group))

    def best(self, state, servers):
        self.rankings += 1
        scheduler = self.problem.scheduler
        tied = best_servers(self.problem.datacenter, scheduler, state.scored, sorted(servers))
        return self.choose(tied) if tied else None

    def path(self, room, source, target, minimum):
        graph, routing = self.problem.datacenter.graph, self.problem.scheduler.routing
        return route(graph, routing, room, source, target, minimum)

    def with_pod(self, state, pod, server):
        """The next state; or, if a link has no path, the servers that it could have reached."""
        need, servers, paths = self.request.needs[pod], state.servers | {pod: server}, {}
        scored, room = state.scored.with_pod(server, need), state.room.with_pod(server, need)
        for index, (a, b) in reversed(list(enumerate(self.ends))):
            low, high = self.request.links[index].bandwidth
            if pod in (a, b) and {a, b} <= servers.keys() and servers[a] != servers[b] and high:
                if not (path := self.path(room, servers[a], servers[b], low)):
                    peer = servers[b if a == pod else a]
                    others = self.everywhere - {peer}
                    return {peer} | {s for s in others if self.path(room, peer, s, low)}
                paths[index] = path
                scored.book_path(path, low)
                room.book_path(path, low)
        return Partial(servers, state.paths | paths, scored, room)

    def with_group(self, state, rest, server):
        """As `with_pod`, for as few of the next pods as the server must take; None if it cannot."""
        for pod in rest:
            if pod != rest[0]:
                self.seen["pod taken along"] += 1
                self.rankings += 1
                if server not in state.room.with_room(self.request.needs[pod]):
                    return None
            state = self.with_pod(state, pod, server)
            if not isinstance(state, Partial) or self.carries(state, server, []):
                break
        return state

    def round(self, state, order, within, packs):
        """The state that is reached, and the islands that its next pod has met."""
        failed, islands = set(), []
        while rest := order[len(state.servers) :]:
            allowed = set(self.suitable(state, rest)) & within - failed
            last = set(list(state.servers.values())[-1:]) if packs else set()
            server = self.best(state, allowed & last or allowed)
            if server is None:
                break
            after = self.with_group(state, rest, server)
            failed.add(server)
            if isinstance(after, Partial):
                state, failed, islands = after, set(), []
            elif after:
                failed |= self.everywhere - after
                islands.append(after)
        return state, islands

    def outcome(self, stuck, scored, room):
        pods, island, setbacks = list(self.request.pods), None, 0
        head, empty = pods[stuck], Partial({}, {}, scored, room)
        while True:
            order = self.ordered(head, by_size=setbacks == 2)
            state, islands = self.round(
                empty, order, island or self.everywhere, island or setbacks == 2
            )
            if len(state.servers) == len(pods):
                return self.embedding(state)
            head = order[len(state.servers)]
            if self.rankings >= 256 + 8 * len(pods):
                return "no_server" if stuck else "no_bandwidth"
            if island:
                self.closed, island = self.closed | island, None
            elif islands:
                self.seen["confined"] += 1
                island = min(islands, key=len)
            elif not state.servers and setbacks < 2 < len(pods):
                setbacks = 2
            elif not state.servers or (setbacks := setbacks + 1) == 4:
                return "no_server" if stuck else "no_bandwidth"
            elif setbacks == 3:
                self.seen["all closed"] += 1
                self.closed = self.everywhere

    def embedding(self, state):
        self.seen["retried"] += 1
        request = self.request
        grants = {c.name: {r: getattr(c, r).low for r in RESOURCES} for c in request.containers}
        paths = [state.paths.get(index, ()) for index in range(len(request.links))]
        servers = {pod: state.servers[pod] for pod in request.pods}
        return Embedding(request, servers, grants, paths, [x.bandwidth.low for x in request.links])


def retries(problem, request, stuck, scored, room, seen):
    """Every distinct result that near ties allow. `stuck` is the pod that had no server, or 0."""
    distinct, scripts = [], [[]]
    while scripts:
        script, taken = scripts.pop(), []

        def choose(tied, script=script, taken=taken):
            if len(taken) >= len(script):
                scripts.extend([*taken, other] for other in range(1, len(tied)))
            taken.append(script[len(taken)] if len(taken) < len(script) else 0)
            return tied[taken[-1]]

        outcome = Retry(problem, request, choose, seen).outcome(stuck, scored, room)
        if outcome not in distinct:
            distinct.append(outcome)
    return distinct
