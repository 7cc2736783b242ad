"""The summary and the timeline of a finished run, as exact fractions."""

from fractions import Fraction
from itertools import pairwise

from tests.reference.problem import CORE, FULL_SPEED, RESOURCES, SECOND, total

JOULES_PER_KWH = 3_600_000
HOUR = 3600 * SECOND
SHARES = (
    *("server_fragmentation", "link_fragmentation"),
    *("cpu_footprint", "ram_footprint", "bandwidth_footprint"),
)


def ratio(part, whole):
    return Fraction(part, whole) if whole else None


def mean(values):
    known = [value for value in values if value is not None]
    return ratio(sum(known), len(known))


def p90(values):
    if not values:
        return None
    ordered = sorted(values)
    index, part = divmod(Fraction(9, 10) * (len(ordered) - 1), 1)
    return ordered[index] + (part * (ordered[index + 1] - ordered[index]) if part else 0)


def utility(allocation):
    return mean(
        ratio(
            sum(grant[resource] for grant in allocation.grants.values()),
            total(allocation.request.containers, resource).high,
        )
        for resource in RESOURCES
    )


def link_utility(allocation):
    request = allocation.request
    if request.is_elastic:
        taken, top = request.options[allocation.option], request.options[-1]
        return ratio(taken.bandwidth, top.bandwidth) if allocation.paths else None
    return ratio(sum(allocation.bandwidths), sum(x.bandwidth.high for x in request.links))


def option_taken(run, job):
    """An elastic job's bandwidth and time. Under psp, its mean share and the time that it took."""
    execution, started = run.executions[job], run.started[job]
    if not execution.shares:
        return job.options[execution.allocation.option]
    spans = pairwise([*execution.shares, (started.finish, None)])
    volume = sum(share * (until - since) for (since, share), (until, _) in spans)
    return Fraction(volume, started.finish - started.start), started.finish - started.start


def cpu_used(run, snapshot):
    """On each physical server, or None for one without a pod."""
    free = snapshot.free
    rows = zip(run.cluster.servers, free.pods, free.free["cpu"], strict=True)
    return snapshot.hosts or [server.cpu - left if pods else None for server, pods, left in rows]


def watts(servers, used):
    if any(server.power is None for server in servers):
        return None
    drawn = 0
    for server, cpu in zip(servers, used, strict=True):
        idle, peak, empty = server.power
        drawn += empty if cpu is None else idle + (peak - idle) * (ratio(cpu, server.cpu) or 0)
    return drawn


def gauges(run, snapshot):
    datacenter, free, used = run.problem.datacenter, snapshot.free, cpu_used(run, snapshot)
    cables = datacenter.cables
    booked = [capacity - free.bandwidth.get(key, capacity) for key, capacity in cables.items()]
    cpu, ram = run.cluster.total("cpu"), run.cluster.total("ram")
    return {
        "queued": snapshot.queued,
        "running": snapshot.running,
        "server_fragmentation": mean(each is not None for each in used),
        "link_fragmentation": mean(amount > 0 for amount in booked),
        "cpu_footprint": ratio(cpu - sum(free.free["cpu"]), cpu),
        "ram_footprint": ratio(ram - sum(free.free["ram"]), ram),
        "bandwidth_footprint": ratio(sum(booked), sum(cables.values())),
        "packing": run.provider and ratio(sum(filter(None, used)), datacenter.total("cpu")),
        "watts": watts(datacenter.servers, used),
        "affinities": Fraction(sum(snapshot.affinities), FULL_SPEED),
        "classed_servers": len(snapshot.affinities),
    }


class Gauges:
    """The gauges and the power drawn, as step functions of time."""

    def __init__(self, run):
        self.times = [snapshot.time for snapshot in run.history]
        self.values = [gauges(run, snapshot) for snapshot in run.history]

    def areas(self, start, end):
        areas = {name: None if value is None else 0 for name, value in self.values[0].items()}
        for (since, until), values in zip(pairwise(self.times), self.values, strict=False):
            if since < end and until > start:
                for name, value in values.items():
                    if value is not None:
                        areas[name] += value * (min(until, end) - max(since, start))
        return areas

    def means(self, start, end):
        areas = self.areas(start, end).items()
        return {name: None if area is None else ratio(area, end - start) for name, area in areas}


def over_makespan(run, steps):
    if not run.started:
        names = "makespan", *SHARES, "energy_kwh", "packing", "mean_affinity", "throughput"
        return dict.fromkeys(names)
    first, last = steps.times[0], max(started.finish for started in run.started.values())
    means, areas = steps.means(first, last), steps.areas(first, last)
    energy, completed = areas["watts"], sum(not s.killed for s in run.started.values())
    return {
        "makespan": Fraction(last - first, SECOND),
        **{name: means[name] for name in (*SHARES, "packing")},
        "energy_kwh": None if energy is None else Fraction(energy, SECOND * JOULES_PER_KWH),
        "mean_affinity": ratio(areas["affinities"], areas["classed_servers"]),
        "throughput": ratio(completed * HOUR, last - first) if run.problem.can_slow else None,
    }


def work_done(run, request):
    return min(request.runtime, request.walltime) - run.executions[request].left


def slowdown(run, request):
    """Relative to the work at full speed, or to the time that it ran if that is not known."""
    started = run.started[request]
    length = (not request.is_elastic and work_done(run, request)) or started.finish - started.start
    return max(1, Fraction(started.finish - request.submit, max(length, 10 * SECOND)))


def work_ratio(run):
    requests = run.problem.requests
    if any(request.is_elastic for request in requests):
        return None
    done = {request: work_done(run, request) for request in run.executions}
    sizes = {name: {r: total(r.containers, name).low for r in requests} for name in RESOURCES}
    counted = ("cpu", "gpu") if any([*sizes["cpu"].values(), *sizes["gpu"].values()]) else ["ram"]
    return mean(
        ratio(
            sum(size * done.get(request, 0) for request, size in sizes[name].items()),
            sum(size * request.runtime for request, size in sizes[name].items()),
        )
        for name in counted
    )


def of_deadlines(run):
    jobs = [request for request in run.problem.requests if request.is_elastic]
    late = [request for request, s in run.started.items() if request.time_left(s.finish) < 0]
    earned = [job for job in jobs if job in run.started and job not in late]
    return {
        "reward_ratio": ratio(*(sum(Fraction(job.reward) for job in j) for j in (earned, jobs))),
        "deadline_misses": len(late) if jobs or run.problem.can_slow else None,
    }


def of_migrations(provider, until):
    moves = [move for move in provider.moves if move.time <= until]
    outcomes = [overload.was_shed for overload in provider.overloads if overload.time <= until]
    return {
        "migrations": len(moves),
        "migration_successes": outcomes.count(True),
        "migration_failures": outcomes.count(False),
        "cpu_shed": Fraction(sum(move.cpu for move in moves), CORE),
        "penalty_time": Fraction(sum(move.pause for move in moves), SECOND),
    }


def of_steady_state(run, steps):
    """From the first submit to the last, plus a twentieth of the mean runtime."""
    requests = run.problem.arrivals
    work = sum(min(request.runtime, request.walltime) for request in requests)
    end = requests[-1].submit + work // (20 * len(requests))
    ended = [
        Fraction(s.finish - r.submit, SECOND) for r, s in run.started.items() if s.finish <= end
    ]
    figures = of_migrations(run.provider, end) | {
        "packing": steps.means(requests[0].submit, end)["packing"],
        "p90_total_time": p90(ended),
    }
    return {f"steady_{name}": value for name, value in figures.items()}


def summary(run, steps):
    accepted = run.started.items()
    delays = [Fraction(s.start - request.submit, SECOND) for request, s in accepted]
    return {
        "requests": len(run.problem.requests),
        "accepted": len(accepted),
        "rejected": len(run.rejected),
        "killed": sum(s.killed for _, s in accepted),
        "acceptance_ratio": ratio(len(accepted), len(run.problem.requests)),
        "mean_delay": mean(delays),
        "p90_delay": p90(delays),
        "max_delay": max(delays, default=None),
        "total_delay": sum(delays) if delays else None,
        "mean_bounded_slowdown": mean(slowdown(run, request) for request in run.started),
        "p90_total_time": p90([Fraction(s.finish - r.submit, SECOND) for r, s in accepted]),
        "utility": mean(utility(s.allocation) for _, s in accepted),
        "link_utility": mean(link_utility(s.allocation) for _, s in accepted),
        "work_ratio": work_ratio(run),
        **over_makespan(run, steps),
        **of_deadlines(run),
        **(of_migrations(run.provider, run.now) if run.provider else {}),
        **(of_steady_state(run, steps) if run.provider else {}),
    }
