"""Holding a result to the model.

Where scores nearly tie, the engine may take either server. The tables do not show what it took in
a failed attempt or a reservation, though that can change all that follows. So the model searches
the near ties, depth first, for one run that makes exactly the engine's decisions.
"""

from dataclasses import replace
from itertools import pairwise
from math import isclose

from tests.reference import metrics
from tests.reference.decisions import Started
from tests.reference.problem import CORE, GB, MBPS, SECOND, cable
from tests.reference.resources import Allocation
from tests.reference.simulation import Run
from tests.reference.tables import read_decisions, read_moves, read_request, rows_of, whole

MAX_REPLAYS = 2000
EXACT_INSTANTS = 2048  # a timeline merges rows beyond this


class DivergenceError(AssertionError):
    pass


class Referee:
    """Settles near ties by a script, then by the first choice, and stops at a wrong decision."""

    def __init__(self, problem, decisions, script):
        self.decisions, self.script = decisions, script
        self.can_slow = problem.can_slow
        self.choices = []  # (index taken, number on offer)
        self.agreed = 0

    def pick(self, request, outcomes, booking):
        observed = self.decisions[request]
        servers = observed.allocation.servers if isinstance(observed, Started) else None
        # Trying the servers that the request ended up on first saves most replays.
        # A booking may have found them only at a later time, so there a failure stays first.
        if not booking or isinstance(outcomes[0], Allocation):
            outcomes.sort(key=lambda o: not (isinstance(o, Allocation) and o.servers == servers))
        depth = len(self.choices)
        index = self.script[depth] if depth < len(self.script) else 0
        self.choices.append((index, len(outcomes)))
        return outcomes[index]

    def expect(self, agrees, request, model):
        if not agrees:
            observed = self.decisions[request]
            raise DivergenceError(f"{request.name}\n model: {model}\nengine: {observed}")
        self.agreed += 1

    def started(self, execution):
        """Its finish, and an elastic job's bandwidth, may yet change."""
        request, observed = execution.request, self.decisions[execution.request]
        agrees = (
            isinstance(observed, Started)
            and (observed.start, observed.order) == (execution.start, execution.order)
            and observed.allocation.servers == execution.allocation.servers
            and (request.is_elastic or observed.allocation == execution.allocation)
        )
        self.expect(agrees, request, execution)

    def decided(self, request, decision):
        self.expect(decision == self.decisions[request], request, decision)

    def booked(self, request, start, allocation):
        """A booking keeps its place, so a wrong one shows at once. Only mending puts it off."""
        observed = self.decisions[request]
        if isinstance(observed, Started):
            agrees = (
                (self.can_slow or observed.start <= start)
                and observed.allocation.servers == allocation.servers
                and observed.allocation.paths == allocation.paths
            )
        else:
            agrees = self.can_slow and observed == (request.latest_start, "deadline")
        self.expect(agrees, request, f"booked for {start}: {allocation}")

    def next_script(self):
        choices = list(self.choices)
        while choices:
            index, offered = choices.pop()
            if index + 1 < offered:
                return [taken for taken, _ in choices] + [index + 1]
        return None


def replay(problem, decisions):
    script, failures = [], []
    while script is not None and len(failures) < MAX_REPLAYS:
        referee = Referee(problem, decisions, script)
        try:
            run = Run(problem, referee).to_end()
        except DivergenceError as error:
            failures.append((referee.agreed, str(error)))
            script = referee.next_script()
        else:
            run.seen["replay"] = len(failures)
            return run
    agreed, message = max(failures)
    searched = f"all {len(failures)}" if script is None else f"the first {MAX_REPLAYS}"
    raise DivergenceError(f"{searched} replays differ; after {agreed} decisions, at {message}")


def check_figure(name, got, exact):
    """The model's figures are fractions and the result's are floats, so only rounding differs."""
    same = got is exact if None in (got, exact) else isclose(got, exact, rel_tol=1e-11)
    assert same, f"{name} is {got}, but the model has {exact}"


def check_job(job, row):
    times = [whole(row[name], SECOND) for name in ("submit", "deadline")]
    assert [row["request"], row["vms"], row["reward"]] == [job.name, job.vms, job.reward]
    assert times == [job.submit, job.deadline]
    profile = zip(row["profile_bandwidth_mbps"], row["profile_runtime"], strict=True)
    assert [(whole(mbps, MBPS), whole(time, SECOND)) for mbps, time in profile] == job.options


def check_inputs(problem, result):
    for rows, given in zip(rows_of(result), problem.arrivals, strict=True):
        if given.is_elastic:
            check_job(given, rows[0])
        else:
            containers = [container._replace(usage=None) for container in given.containers]
            assert repr(read_request(*rows)) == repr(replace(given, containers=containers))
    servers = result.servers.select("server", "cpu", "ram_gb", "gpu", "forwards").rows()
    graph = problem.datacenter.graph
    assert [(n, whole(cpu, CORE), whole(ram, GB), *rest) for n, cpu, ram, *rest in servers] == [
        (n, server.cpu, server.ram, server.gpu, graph.nodes[n]["forwards"])
        for n, server in enumerate(problem.datacenter.servers)
    ]
    cables = sorted((cable(a, b), whole(mbps, MBPS)) for a, b, mbps in result.network.rows())
    assert cables == sorted(problem.datacenter.cables.items())


def check_options(run, result):
    """The bandwidth and the time that each elastic job got."""
    for request, row in zip(run.problem.arrivals, result.requests.to_dicts(), strict=True):
        if request.is_elastic and request in run.started:
            bandwidth, time = metrics.option_taken(run, request)
            assert abs(row["bandwidth_mbps"] * MBPS - bandwidth) <= 0.51, request.name
            assert whole(row["walltime"], SECOND) == whole(row["runtime"], SECOND) == time
            assert row["reserves"] == run.policy.reserves


def check_hosts(run, result):
    provider, requests = run.provider, run.problem.arrivals
    assert read_moves(result) == provider.moves
    assert dict(result.nodes.select("node", "server").rows()) == provider.first_hosts
    assert result.requests.select("tenant", "finish_order").rows() == [
        (run.tenant_of(request), run.finish_orders.get(request)) for request in requests
    ]
    assert result.containers["server"].to_list() == [
        provider.start_hosts.get(request, {}).get(container.pod)
        for request in requests
        for container in request.containers
    ]


def check_timeline(steps, timeline):
    rows = timeline.to_dicts()
    times = [whole(row.pop("time"), SECOND) for row in rows]
    if len(steps.times) <= EXACT_INSTANTS:
        assert times == steps.times, f"{times} are not the instants {steps.times}"
    if not rows:
        return
    assert (times[0], times[-1]) == (steps.times[0], steps.times[-1])
    expected = [steps.means(start, end) for start, end in pairwise(times)] + steps.values[-1:]
    for time, row, means in zip(times, rows, expected, strict=True):
        for name in ("queued", "running", *metrics.SHARES, "packing"):
            check_figure(f"{name} at {time} us", row.get(name), means[name])


def check(problem, result):
    """Assert that the result is one that the model allows, and return the model's run."""
    check_inputs(problem, result)
    run = replay(problem, read_decisions(result, problem.arrivals))
    check_options(run, result)
    if problem.virtualization:
        check_hosts(run, result)
    steps = metrics.Gauges(run)
    for name, value in metrics.summary(run, steps).items():
        check_figure(name, result.summary[name], value)
    check_timeline(steps, result.timeline)
    return run
