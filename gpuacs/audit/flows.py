"""Checking shared links, by working out their max-min fair rates from the paths and times."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from polars import col

from gpuacs.audit.amounts import MBPS, SECONDS, Floats, Ints
from gpuacs.audit.findings import CABLE, LINK, REQUEST, Violations, check_rules
from gpuacs.audit.schedule import ACCEPTED, StoredSchedule, ints

MOST_WORK = 30_000_000  # hops × rounds of filling, which takes a few seconds
COST_OF_A_ROUND = 1000  # in hops
CLOSE = 1e-4  # the engine's speeds and rates are whole numbers
SLACK = 100  # microseconds


def fair_rates(flow: Ints, lane: Ints, caps: Floats, capacity: Floats) -> tuple[Floats, int]:
    """Return each flow's rate by progressive filling, and the work that took.

    A hop is a flow on a lane, and the hops are sorted by flow. Each round fixes the flows at their
    caps that can have them, and the flows of each lane that is the tightest for all of them.
    """
    rates, left, work = np.zeros(len(caps)), capacity.copy(), 0
    while len(flow):
        share = (left / np.maximum(np.bincount(lane, minlength=len(left)), 1))[lane]
        firsts = np.flatnonzero(np.diff(flow, prepend=-1))
        own = np.repeat(np.arange(len(firsts)), np.diff(firsts, append=len(flow)))
        bound = np.minimum(np.minimum.reduceat(share, firsts), caps[flow[firsts]])[own]
        is_loose = np.bincount(lane, bound < share * (1 - 1e-12), len(left)) > 0
        is_held = ~is_loose[lane] | (bound == caps[flow])
        is_fixed = np.logical_or.reduceat(is_held, firsts)[own]
        rates[flow[is_fixed]] = bound[is_fixed]
        left -= np.bincount(lane[is_fixed], bound[is_fixed], len(left))
        flow, lane, work = flow[~is_fixed], lane[~is_fixed], work + len(flow) + COST_OF_A_ROUND
    return rates, work


class FlowReplay:
    """The flows of a run whose paths never changed. A lane is one direction of a physical link.

    The rates are worked out from the first start on, and for a large run only `until` some time.
    """

    def __init__(self, schedule: StoredSchedule) -> None:
        self.schedule, links, requests = schedule, schedule.links, schedule.requests
        hops = schedule.hops.drop_nulls("cable")
        self.flow, cable = ints(hops, "link"), ints(hops, "cable")
        leaves = links["path"].gather(self.flow).list.get(hops["place"]).to_numpy()
        self.lane = 2 * cable + (leaves != ints(schedule.network, "source")[cable])
        self.capacity = ints(schedule.network, "bandwidth_mbps").repeat(2).astype(np.float64)
        self.is_steady, self.owner = links["volume"].is_null().to_numpy(), ints(links, "row")
        self.caps = np.where(self.is_steady, links["bandwidth_mbps"].fill_null(0), np.inf)
        self.start, self.end = ints(links, "time"), links["end"].fill_null(0).to_numpy()
        self.bits = np.zeros(links.height)  # that each link has sent
        self.lost = np.zeros(requests.height)  # the microseconds of work that each request lost
        self.until: int | None = None
        self.is_cut = col("interrupted") | ((col("status") == "killed") & schedule.kills_overruns)

    def run(self) -> None:
        times, work = np.unique(np.append(self.start[self.flow], self.end[self.flow])), 0
        traffic = self.schedule.requests["network_share"].to_numpy()
        since, until = self.start[self.flow], self.end[self.flow]
        for now, span in zip(times[:-1].tolist(), np.diff(times).tolist(), strict=True):
            if work > MOST_WORK:
                self.until = now
                return
            live = np.flatnonzero((since <= now) & (now < until))
            flows, flow = np.unique(self.flow[live], return_inverse=True)
            lanes, lane = np.unique(self.lane[live], return_inverse=True)
            rates, cost = fair_rates(flow, lane, self.caps[flows], self.capacity[lanes])
            self.bits[flows] += rates * span / SECONDS.steps
            steady = self.is_steady[flows]
            requests, request = np.unique(self.owner[flows[steady]], return_inverse=True)
            stretch = np.ones(len(requests))
            np.maximum.at(stretch, request, self.caps[flows[steady]] / rates[steady])
            self.lost[requests] += span * (1 - 1 / (1 + traffic[requests] * (stretch - 1)))
            work += cost + COST_OF_A_ROUND + len(since) // 50

    def check_lanes(self, makespan: int) -> Iterator[Violations]:
        """Check each lane's mean rate against its links' and its capacity."""
        means = self.schedule.links["mean_mbps"].fill_null(0).to_numpy()
        shares = (means * (self.end - self.start) / max(makespan, 1))[self.flow]
        due = np.bincount(self.lane, shares, len(self.capacity)).reshape(-1, 2)
        for name, wanted in zip(("forward_mbps", "backward_mbps"), due.T, strict=True):
            rules = {
                f"{name} is {{{name}}}, but its links give {{due}}": differs(col(name), col("due")),
                f"{name} is {{{name}}}, past its {{bandwidth_mbps}}": col(name) * MBPS.steps
                > col("bandwidth_mbps") * (1 + CLOSE),
            }
            yield from check_rules(self.schedule.network.with_columns(due=wanted), CABLE, rules)

    def check_links(self) -> Iterator[Violations]:
        """Check that each link has its fair rate, and that a transfer ends when it has arrived."""
        links, span = self.schedule.links, np.maximum(self.end - self.start, 1)
        owners = self.schedule.requests.select("finish", is_cut=self.is_cut)[self.owner]
        links = links.with_columns(due=self.bits / span, span=span).hstack(owners)
        mean, is_steady = col("mean_mbps"), col("volume").is_null()
        is_replayed = col("end") <= (self.until or self.end.max(initial=0))
        sent, bits = mean * col("span"), 8.0 * col("volume")
        slack = CLOSE * bits + mean * SLACK
        rules = {
            "has a mean of {mean_mbps} Mbps, but its fair share is {due}": is_replayed
            & differs(mean, col("due")),
            "ends at {end}, before it has sent its {volume} bytes": (sent < bits - slack)
            & ~(col("is_cut") & (col("end") == col("finish"))),
            "ends at {end}, after it has sent its {volume} bytes": sent > bits + slack,
            "ends at {end}, but its request at {finish}": (col("end") > col("finish"))
            | (is_steady & (col("end") != col("finish"))),
        }
        return check_rules(links.filter(ACCEPTED), LINK, rules)

    def check_requests(self) -> Iterator[Violations]:
        """Check that each request ends when its work is done and its transfers have arrived."""
        arrived = np.zeros(len(self.lost), np.int64)
        np.maximum.at(arrived, self.owner[~self.is_steady], self.end[~self.is_steady])
        taken, work = col("finish") - col("start"), pl.min_horizontal("runtime", "allowed")
        requests = self.schedule.requests.with_columns(arrived=arrived, lost=self.lost).filter(
            ACCEPTED, col("finish") <= (self.until or col("finish"))
        )
        extra, slack = taken - col("lost") - work, CLOSE * taken + SLACK
        rules = {
            "ends at {finish}, before its work is done": (extra < -slack) & ~self.is_cut,
            "ends at {finish}, after its work is done": (extra > slack)
            & (col("finish") > col("arrived")),
        }
        return check_rules(requests, REQUEST, rules)


def differs(stated: pl.Expr, due: pl.Expr) -> pl.Expr:
    """Return whether two rates in Mbps differ by more than their rounding."""
    return (stated - due).abs() > CLOSE * due + 10 / MBPS.steps
