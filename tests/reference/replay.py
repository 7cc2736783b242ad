"""Holding a result to the model.

Where scores nearly tie, the engine may take either server. The tables do not show what it took in
a failed attempt or a reservation, though that can change all that follows. So the model searches
the near ties, depth first, for one run that makes exactly the engine's decisions.
"""

from itertools import pairwise
from math import isclose

from tests.reference import metrics
from tests.reference.ledger import Embedding
from tests.reference.problem import CORE, GB, MBPS, SECOND, cable
from tests.reference.simulation import Run, Started
from tests.reference.tables import read_decisions, read_requests, whole

MAX_REPLAYS = 2000
EXACT_INSTANTS = 2048  # a timeline merges rows beyond this


class DivergenceError(AssertionError):
    pass


class Referee:
    """Settles near ties by a script, then by the first choice, and stops at a wrong decision."""

    def __init__(self, decisions, script):
        self.decisions, self.script = decisions, script
        self.choices = []  # (index taken, number on offer)
        self.agreed = 0

    def pick(self, request, outcomes, booking):
        observed = self.decisions[request]
        servers = observed.embedding.servers if isinstance(observed, Started) else None
        # Trying the servers that the request ended up on first saves most replays.
        # A booking may have found them only at a later time, so there a failure stays first.
        if not booking or isinstance(outcomes[0], Embedding):
            outcomes.sort(key=lambda o: not (isinstance(o, Embedding) and o.servers == servers))
        depth = len(self.choices)
        index = self.script[depth] if depth < len(self.script) else 0
        self.choices.append((index, len(outcomes)))
        return outcomes[index]

    def decided(self, request, decision):
        if decision != (observed := self.decisions[request]):
            raise DivergenceError(f"{request.name}\n model: {decision}\nengine: {observed}")
        self.agreed += 1

    def booked(self, request, start, embedding):
        """A booking keeps its place and never moves later, so a wrong one shows at once."""
        observed = self.decisions[request]
        if not (
            isinstance(observed, Started)
            and observed.start <= start
            and observed.embedding.servers == embedding.servers
            and observed.embedding.paths == embedding.paths
        ):
            model = f"booked for {start}: {embedding}"
            raise DivergenceError(f"{request.name}\n model: {model}\nengine: {observed}")
        self.agreed += 1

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
        referee = Referee(decisions, script)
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


def check_inputs(problem, result):
    for echoed, given in zip(read_requests(result), problem.arrivals, strict=True):
        assert repr(echoed) == repr(given)
    servers = result.servers.select("server", "cpu", "ram_gb", "gpu", "forwards").rows()
    graph = problem.datacenter.graph
    assert [(n, whole(cpu, CORE), whole(ram, GB), *rest) for n, cpu, ram, *rest in servers] == [
        (n, server.cpu, server.ram, server.gpu, graph.nodes[n]["forwards"])
        for n, server in enumerate(problem.datacenter.servers)
    ]
    cables = sorted((cable(a, b), whole(mbps, MBPS)) for a, b, mbps in result.network.rows())
    assert cables == sorted(problem.datacenter.cables.items())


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
        for name in ("queued", "running", *metrics.SHARES):
            check_figure(f"{name} at {time} us", row[name], means[name])


def check(problem, result):
    """Assert that the result is one that the model allows, and return the model's run."""
    check_inputs(problem, result)
    run = replay(problem, read_decisions(result, problem.arrivals))
    steps = metrics.Gauges(run)
    for name, value in metrics.summary(run, steps).items():
        check_figure(name, result.summary[name], value)
    check_timeline(steps, result.timeline)
    return run
