"""The summary and the timeline of a finished run, as exact fractions."""

from fractions import Fraction
from itertools import pairwise

from tests.reference.problem import RESOURCES, SECOND, total

JOULES_PER_KWH = 3_600_000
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


def utility(embedding):
    return mean(
        ratio(
            sum(grant[resource] for grant in embedding.grants.values()),
            total(embedding.request.containers, resource).high,
        )
        for resource in RESOURCES
    )


def link_utility(embedding):
    return ratio(sum(embedding.bandwidths), sum(x.bandwidth.high for x in embedding.request.links))


def gauges(datacenter, snapshot):
    ledger, cables = snapshot.ledger, datacenter.cables
    booked = [capacity - ledger.bandwidth[key] for key, capacity in cables.items()]
    cpu, ram = datacenter.total("cpu"), datacenter.total("ram")
    return {
        "queued": snapshot.queued,
        "running": snapshot.running,
        "server_fragmentation": mean(pods > 0 for pods in ledger.pods),
        "link_fragmentation": mean(amount > 0 for amount in booked),
        "cpu_footprint": ratio(cpu - sum(ledger.free["cpu"]), cpu),
        "ram_footprint": ratio(ram - sum(ledger.free["ram"]), ram),
        "bandwidth_footprint": ratio(sum(booked), sum(cables.values())),
    }


def watts(datacenter, ledger):
    if any(server.power is None for server in datacenter.servers):
        return None
    drawn = 0
    for server, pods, free in zip(datacenter.servers, ledger.pods, ledger.free["cpu"], strict=True):
        idle, peak, empty = server.power
        share = ratio(server.cpu - free, server.cpu) or 0
        drawn += idle + (peak - idle) * share if pods else empty
    return drawn


class Gauges:
    """The gauges and the power drawn, as step functions of time."""

    def __init__(self, run):
        datacenter = run.problem.datacenter
        self.times = [snapshot.time for snapshot in run.history]
        self.values = [
            gauges(datacenter, snapshot) | {"watts": watts(datacenter, snapshot.ledger)}
            for snapshot in run.history
        ]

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
        return dict.fromkeys(("makespan", *SHARES, "energy_kwh"))
    first, last = steps.times[0], max(started.finish for started in run.started.values())
    means, energy = steps.means(first, last), steps.areas(first, last)["watts"]
    return {
        "makespan": Fraction(last - first, SECOND),
        **{name: means[name] for name in SHARES},
        "energy_kwh": None if energy is None else Fraction(energy, SECOND * JOULES_PER_KWH),
    }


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
        "mean_bounded_slowdown": mean(
            max(1, Fraction(s.finish - request.submit, max(s.finish - s.start, 10 * SECOND)))
            for request, s in accepted
        ),
        "p90_total_time": p90([Fraction(s.finish - r.submit, SECOND) for r, s in accepted]),
        "utility": mean(utility(s.embedding) for _, s in accepted),
        "link_utility": mean(link_utility(s.embedding) for _, s in accepted),
        **over_makespan(run, steps),
    }
