"""Checking that no server or physical link is ever over capacity."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl
from polars import col

from gpuacs.audit.amounts import GPUS, SECONDS, SHARED_GPUS, UNITS, Ints, max_error
from gpuacs.audit.findings import CABLE, SERVER, Violations, check_rules, violations
from gpuacs.audit.schedule import Events, StoredSchedule, ints

HOLDINGS_AT_ONCE = 100_000  # a sweep of this many stays in the processor's cache
HOLDINGS_IN_MEMORY = 2_000_000
OVERLOAD = ", at {time}: holds {held} of its {capacity} once request {request} starts"


def in_order(keys: Ints) -> tuple[Ints, Ints]:
    """Sort some keys, none negative, and return also where each came from."""
    bits = len(keys).bit_length()
    if int(keys.max(initial=0)).bit_length() + bits > 63:
        return keys[sequence := np.argsort(keys)], sequence
    packed = keys << bits | np.arange(len(keys))  # sorting is several times as fast as argsort
    packed.sort()
    return packed >> bits, packed & ((1 << bits) - 1)


class SweepLine:
    """The starts and finishes on some holders (servers or links), sorted by holder and time."""

    def __init__(self, events: Events, holder: Ints, request: Ints) -> None:
        bits = len(events.time).bit_length()
        moments = np.concatenate((events.start[request], events.finish[request]))
        keys, self.sequence = in_order(np.tile(holder << bits, 2) | moments)
        self.last = np.flatnonzero(np.diff(keys, append=-1))
        keys = keys[self.last]
        self.holder, self.event = keys >> bits, keys & ((1 << bits) - 1)

    def levels(self, amount: Ints) -> Ints:
        """Return what is held after each step. Holders end at 0, so one running sum will do."""
        return np.concatenate((amount, -amount))[self.sequence].cumsum()[self.last]


def batches(holdings: pl.DataFrame, holder: str) -> Iterator[pl.DataFrame]:
    """Split the holdings into batches, with all those of one holder in the same batch.

    Those without a holder are left out. Only a share of the batches is in memory at once.
    """
    shares = -(-holdings.height // HOLDINGS_IN_MEMORY)
    for share in range(shares):
        some = holdings.filter(col(holder) % shares == share)
        parts = max(-(-some.height // HOLDINGS_AT_ONCE), 1)
        parted = some.with_columns(part=col(holder).cast(pl.UInt32) // shares % parts)
        yield from parted.partition_by("part", include_key=False)


@dataclass(frozen=True)
class Usage:
    """How all the servers, or all the physical links, were used over a run."""

    overloads: list[Violations]
    times: Ints
    in_use: Ints  # at each of those times: the change in the number that hold something
    busy: Ints  # by holder: for how long it holds something
    hidden: int = 0  # the most changes in `in_use` that rounded times may have cancelled


class UsageMeter:
    """Adds up the `Usage` of some holders, one sweep after another."""

    def __init__(self, schedule: StoredSchedule, holders: pl.DataFrame) -> None:
        self.names, self.events = schedule.requests["request"], schedule.events
        self.gpus = GPUS if schedule.whole_gpu == 1 else SHARED_GPUS
        self.holders, times = holders, self.events.time
        self.usage = Usage([], times, np.zeros_like(times), np.zeros(holders.height, np.int64))

    def check_capacity(self, sweep: SweepLine, amount: Ints, resource: str, subject: str) -> None:
        """Record a violation for each start that adds to a holder and leaves it over capacity."""
        capacity = ints(self.holders, resource)
        held = sweep.levels(amount - max_error(amount))
        over = held > (capacity + max_error(capacity))[sweep.holder]
        steps = np.flatnonzero(over & (np.diff(held, prepend=0) > 0))
        if not len(steps):
            return
        steps = steps[np.argsort(sweep.event[steps], kind="stable")]
        event, unit = sweep.event[steps], UNITS.get(resource, self.gpus)
        rows = self.holders[sweep.holder[steps]].with_columns(
            time=self.events.time[event],
            request=self.names.gather(self.events.request[event]),
            held=held[steps],
            capacity=col(resource),
        )
        units = {"time": SECONDS, "held": unit, "capacity": unit}
        self.usage.overloads.append(violations(rows, subject + OVERLOAD, units))

    def count_busy(self, sweep: SweepLine, holdings: int) -> None:
        """Add up when, and for how long, each holder holds anything."""
        occupied = sweep.levels(np.ones(holdings, np.int64)) > 0
        change = np.diff(occupied.astype(np.int64), prepend=0)
        np.add.at(self.usage.in_use, sweep.event, change)
        np.add.at(self.usage.busy, sweep.holder, -change * self.events.time[sweep.event])


def of_servers(schedule: StoredSchedule) -> Usage:
    """Return the usage of the servers' CPU, memory and GPUs."""
    meter, resources = UsageMeter(schedule, schedule.servers), ("cpu", "ram_gb", "gpu")
    placed = schedule.containers.select("server", "row", *resources)
    for some in batches(placed, "server"):
        sweep = SweepLine(schedule.events, ints(some, "server"), ints(some, "row"))
        for resource in resources:
            meter.check_capacity(sweep, ints(some, resource), resource, SERVER)
        meter.count_busy(sweep, some.height)
    return meter.usage


def of_network(schedule: StoredSchedule) -> Usage:
    """Return the usage of the physical links' bandwidth."""
    meter, links = UsageMeter(schedule, schedule.network), schedule.links
    request, grant = links["row"].to_numpy(), links["bandwidth_mbps"].fill_null(0).to_numpy()
    for some in batches(schedule.hops.select("link", "cable"), "cable"):
        link, cable = ints(some, "link"), ints(some, "cable")
        granted = grant[link].astype(np.int64)
        link, cable, granted = (each[granted > 0] for each in (link, cable, granted))
        sweep = SweepLine(schedule.events, cable, request[link])
        if "max_min" not in schedule.features:  # there the grants are only demands
            meter.check_capacity(sweep, granted, "bandwidth_mbps", CABLE)
        meter.count_busy(sweep, len(link))
    return meter.usage


def devices(schedule: StoredSchedule) -> Iterator[Violations]:
    """Check that each pod has as many GPUs as it needs, and that none is ever given out twice."""
    whole, place = schedule.whole_gpu, "node" if "virtualization" in schedule.features else "server"
    grouped = schedule.containers.drop_nulls("devices").group_by("row", "pod", maintain_order=True)
    pods = grouped.agg(
        col("request", "devices").first(), col("gpu").sum(), server=col(place).first()
    )
    sizes = schedule.table(f"{place}s")["gpu"].gather(pods["server"])
    listed = col("devices").list
    rules = {
        "has the GPUs {devices}, but asks for {gpu}": listed.n_unique() != -(-col("gpu") // whole),
        "has the GPUs {devices}, but its server has {size}": listed.max() * whole >= col("size"),
    }
    units = dict.fromkeys(("gpu", "size"), SHARED_GPUS)
    yield from check_rules(
        pods.with_columns(size=sizes), "request {request}, pod {pod}", rules, units
    )
    held = pods.explode("devices").drop_nulls("devices").rename({"devices": "device"})
    held = held.with_columns(holder=pl.struct("server", "device").rank("dense") - 1)
    holders = held.unique("holder").sort("holder").select("server", "device", gpu=whole)
    meter = UsageMeter(schedule, holders)
    sweep = SweepLine(schedule.events, ints(held, "holder"), ints(held, "row"))
    meter.check_capacity(
        sweep, ints(held, "gpu").clip(0, whole), "gpu", place + " {server}, GPU {device}"
    )
    yield from meter.usage.overloads
