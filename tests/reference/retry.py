"""Placing a request again after its first try failed, on copies of what is free."""

from tests.reference.problem import RESOURCES
from tests.reference.resources import Allocation
from tests.reference.routing import route
from tests.reference.selection import Partial, Selector


class Retry:
    """`choose` settles near ties."""

    def __init__(self, run, request, choose):
        self.cluster, self.routing, self.seen = run.cluster, run.scheduler.routing, run.seen
        self.request, self.traffic = request, request.traffic
        self.selector = Selector(run, request, choose)
        self.everywhere = set(range(len(run.cluster.servers)))
        self.closed, self.rankings = set(), 0

    def size(self, pod):
        size, datacenter = 1e-12, self.cluster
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
        free = sum(state.room.bandwidth[key] for key in self.cluster.own_cables[server])
        is_open = server not in self.closed or not owed
        return is_open and owed + self.traffic(group, elsewhere) <= free

    def suitable(self, state, rest):
        for size in range(1, len(rest) + 1):
            group = rest[:size]
            need = {r: sum(self.request.needs[pod][r] for pod in group) for r in RESOURCES}
            yield from (s for s in state.room.with_room(need) if self.carries(state, s, group))

    def best(self, state, pod, allowed):
        """The filter of tenants and clashes comes after the retry's own choice of servers."""
        self.rankings += 1
        return self.selector.server_for(pod, state, allowed)

    def path(self, room, source, target, minimum):
        return route(self.cluster.graph, self.routing, room, source, target, minimum)

    def with_pod(self, state, pod, server):
        """The next state; or, if a link has no path, the servers that it could have reached."""
        servers, _, scored, room = state.with_pod(server, self.request, pod)
        paths = {}
        for index, (a, b) in reversed(list(enumerate(self.request.link_ends))):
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
                if self.best(state, pod, {server}) is None:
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
            server = self.best(state, rest[0], allowed & last or allowed)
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
        """`stuck` is the number of the pod that had no server, or 0 if a link had no path."""
        pods, island, setbacks = list(self.request.pods), None, 0
        head, empty = pods[stuck], Partial({}, {}, scored, room)
        while True:
            order = self.ordered(head, by_size=setbacks == 2)
            state, islands = self.round(
                empty, order, island or self.everywhere, island or setbacks == 2
            )
            if len(state.servers) == len(pods):
                return self.allocation(state)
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

    def allocation(self, state):
        self.seen["retried"] += 1
        paths = [state.paths.get(index, ()) for index in range(len(self.request.links))]
        return Allocation.at_minimums(self.request, state.servers, paths, turn=self.selector.turn)
