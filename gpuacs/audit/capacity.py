"""No server or physical link is ever over capacity."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from polars import col

from gpuacs.audit.amounts import GPUS, SECONDS, UNITS, Ints, doubt
from gpuacs.audit.findings import CABLE, SERVER, Violations, violations
from gpuacs.audit.holdings import Events, Sweep, batches
from gpuacs.audit.schedule import Schedule, ints

OVERLOAD = ", at {time}: holds {held} of its {capacity} once request {request} starts"


@dataclass(frozen=True)
class Usage:
    """Of all the servers, or of all the physical links."""

    overloads: list[Violations]
    in_use: Ints  # by event: the change in the number that hold something
    busy: Ints  # by holder: for how long it holds something


class Tally:
    def __init__(self, schedule: Schedule, events: Events, holders: pl.DataFrame) -> None:
        self.names, self.events, self.holders = schedule.requests["request"], events, holders
        self.usage = Usage([], np.zeros_like(events.time), np.zeros(holders.height, np.int64))

    def weigh(self, sweep: Sweep, amount: Ints, resource: str, subject: str) -> None:
        """Each start that adds to a holder and leaves it over capacity is a violation."""
        capacity = ints(self.holders, resource)
        held = sweep.levels(amount - doubt(amount))
        over = held > (capacity + doubt(capacity))[sweep.holder]
        steps = np.flatnonzero(over & (np.diff(held, prepend=0) > 0))
        if not len(steps):
            return
        steps = steps[np.argsort(sweep.event[steps], kind="stable")]
        event, unit = sweep.event[steps], UNITS.get(resource, GPUS)
        rows = self.holders[sweep.holder[steps]].with_columns(
            time=self.events.time[event],
            request=self.names.gather(self.events.request[event]),
            held=held[steps],
            capacity=col(resource),
        )
        units = {"time": SECONDS, "held": unit, "capacity": unit}
        self.usage.overloads.append(violations(rows, subject + OVERLOAD, units))

    def occupy(self, sweep: Sweep, holdings: int) -> None:
        occupied = sweep.levels(np.ones(holdings, np.int64)) > 0
        change = np.diff(occupied.astype(np.int64), prepend=0)
        np.add.at(self.usage.in_use, sweep.event, change)
        np.add.at(self.usage.busy, sweep.holder, -change * self.events.time[sweep.event])


def of_servers(schedule: Schedule, events: Events) -> Usage:
    tally, resources = Tally(schedule, events, schedule.servers), ("cpu", "ram_gb", "gpu")
    placed = schedule.containers.select("server", "row", *resources).drop_nulls("server")
    for some in batches(placed, "server"):
        sweep = Sweep(events, ints(some, "server"), ints(some, "row"))
        for resource in resources:
            tally.weigh(sweep, ints(some, resource), resource, SERVER)
        tally.occupy(sweep, some.height)
    return tally.usage


def of_network(schedule: Schedule, events: Events, hops: pl.DataFrame) -> Usage:
    tally, links = Tally(schedule, events, schedule.network), schedule.links
    request, grant = ints(links, "row"), links["bandwidth_mbps"].fill_null(0).to_numpy()
    for some in batches(hops.select("link", "cable").drop_nulls(), "cable"):
        link, cable = ints(some, "link"), ints(some, "cable")
        booked = grant[link] > 0
        link, cable = link[booked], cable[booked]
        sweep = Sweep(events, cable, request[link])
        tally.weigh(sweep, grant[link], "bandwidth_mbps", CABLE)
        tally.occupy(sweep, len(link))
    return tally.usage
