"""A site as pools of cores with caps and outages, and its reduction to the engine's arrays."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from gpuacs.build.site import NO_LIMIT, Closures, Limits, Partitions, Site
from gpuacs.datacenter.arrays import Datacenter
from gpuacs.datacenter.topologies import without_network
from gpuacs.engine.codes import NONE, Counted, Status
from gpuacs.engine.language import Int32s, Int64s
from gpuacs.errors import quoted
from gpuacs.workload.arrays import Workload, group_sums, owners
from gpuacs.workload.splitting import distinct

LABELS = ("user", "account", "qos", "partition", "cluster")
EACH = "*"
DEFAULT = "default"  # the partition of a job that names none
OTHERS = "others"  # the pool of the jobs whose partitions have no machine
MOST_NAMED = 5  # in a note


class Cap(NamedTuple):
    """The most that the jobs with these labels may hold together. EACH caps each value apart."""

    labels: dict[str, str]
    jobs: int | None = None
    cpu: int | None = None
    gpu: int | None = None


class Outage(NamedTuple):
    start: int
    end: int
    partition: str | None  # whose machine is out; None for all
    drains: bool


class SiteRules(NamedTuple):
    machines: dict[str, tuple[int, int, int]]  # each one's CPU, memory and GPUs
    partitions: dict[str, str]  # the machine of each
    caps: Sequence[Cap]
    outages: Sequence[Outage]

    def pools(self, others: tuple[int, int, int] | None) -> Datacenter:
        """Return a server for each machine, and last any pool for all other jobs."""
        names, sizes = list(self.machines), list(self.machines.values())
        if others:
            names.append(OTHERS)
            sizes.append(others)
        return replace(without_network(*np.array(sizes, np.int64).T.copy()), names=tuple(names))


def column_of(workload: Workload, name: str) -> Any:
    """Return a further column as a Polars Series, or None. This does not load Polars."""
    columns = workload.other_columns.get("requests", ())
    return next((each for each in columns if each.name == name), None)


class Label(NamedTuple):
    """A column of names, as each request's place in a list of them."""

    of: Int64s
    names: list[str | None]  # None comes first

    @classmethod
    def read(cls, workload: Workload, name: str) -> "Label":
        if (column := column_of(workload, name)) is None:
            return cls(np.zeros(workload.requests, np.int64), [None])
        codes = column.cast(str).rank("dense").fill_null(0).to_numpy().astype(np.int64)
        return cls(codes, [None, *column.cast(str).drop_nulls().unique().sort()])


def combinations(*labels: Label) -> tuple[list[tuple[Any, ...]], Int64s]:
    """Return the combinations of names that occur, and each request's place among them."""
    rows, row_of, _ = distinct(np.column_stack([each.of for each in labels]))
    columns = ([each.names[n] for n in own] for each, own in zip(labels, rows.T, strict=True))
    return list(zip(*columns, strict=True)), row_of


def full_name(cluster: str | None, partition: str | None) -> str:
    return "/".join(filter(None, (cluster, partition))) or DEFAULT


def listing(counts: Iterable[tuple[str, int]]) -> str:
    """Name the commonest few, each with its count."""
    ordered = sorted(counts, key=lambda each: -each[1])
    rest = f", and {len(ordered) - MOST_NAMED:,} more" * (len(ordered) > MOST_NAMED)
    return ", ".join(f"{quoted(name)} ({count:,})" for name, count in ordered[:MOST_NAMED]) + rest


def with_refusals(site: Site, is_refused: Any, status: Status) -> Site:
    """Refuse those requests too. An earlier reason stays."""
    if not is_refused.any():
        return site
    old = np.zeros(len(is_refused), np.int8) if site.refused is None else site.refused
    return replace(site, refused=np.where(is_refused & (old == 0), np.int8(status), old))


def partition_number(numbers: dict[str, int], cluster: str | None, listed: str | None) -> int:
    """Return a job's partition: the first that it lists and the site has, or else its cluster."""
    own = [listed or "", *(listed or "").split(",")]
    names = [n for each in own for n in (full_name(cluster, each), each)]
    names += [cluster or "", DEFAULT * (not listed)]
    return next((numbers[name] for name in names if name in numbers), NONE)


def with_partitions(
    site: Site, rules: SiteRules, workload: Workload, servers: int, notes: list[str]
) -> Site:
    """Send each request to its partition's machine. A further server takes all other requests."""
    numbers = {name: number for number, name in enumerate(rules.partitions)}
    server_of = {name: server for server, name in enumerate(rules.machines)}
    machines = [server_of[each] for each in rules.partitions.values()]
    cluster = Label.read(workload, "cluster")
    pairs, pair_of = combinations(cluster, Label.read(workload, "partition"))
    found = np.array([partition_number(numbers, *pair) for pair in pairs], np.int32)
    has_others, is_unknown = servers > len(rules.machines), found == NONE
    if not has_others:
        is_unknown &= np.array([listed is not None for _, listed in pairs], bool)
        is_unknown |= (found == NONE) & (len(cluster.names) > 2)
    if is_unknown.any() and not has_others:
        counts = np.bincount(pair_of).tolist()
        unknown = [(full_name(*pairs[n]), counts[n]) for n in np.flatnonzero(is_unknown)]
        notes.append(
            f"jobs whose partition is not in site.partitions are rejected: {listing(unknown)}"
        )
        site = with_refusals(site, is_unknown[pair_of], Status.NO_PARTITION)
    partition_of = np.where(found == NONE, len(numbers) * has_others, found).astype(np.int32)[
        pair_of
    ]
    members = np.eye(servers, dtype=bool)[machines + [servers - 1] * has_others]
    names = (*numbers, *[OTHERS] * has_others)
    set_of = partition_of[owners(workload.first_pod)]
    return replace(site, partitions=Partitions(members, partition_of, members, set_of, names=names))


def with_limits(
    site: Site, names: list[str], most: Int64s, class_of: Int64s, listed: list[list[int]]
) -> Site:
    """Add limits to those that the site has. `listed` has the new limits of each class."""
    if not names:
        return site
    most_ahead = np.full(most.shape, np.inf)
    if old := site.limits:
        pairs, class_of, _ = distinct(np.column_stack((old.class_of, class_of)))
        listed = [
            [
                *old.listed[old.first[was] : old.first[was + 1]],
                *(len(old.names) + n for n in listed[new]),
            ]
            for was, new in pairs
        ]
        names, most = [*old.names, *names], np.vstack((old.most, most))
        most_ahead = np.vstack((old.most_ahead, most_ahead))
    first: Int32s = np.cumsum([0, *map(len, listed)], dtype=np.int32)
    flat = np.array([limit for each in listed for limit in each], np.int32)
    limits = Limits(tuple(names), most, most_ahead, class_of.astype(np.int32), first, flat)
    for name, neutral in (("parent", NONE), ("kept", 0), ("nominal", NO_LIMIT), ("reclaim", 0)):
        if (of_quotas := getattr(old, name, None)) is not None:  # the new limits are in no tree
            rows = [(0, len(names) - len(of_quotas))] + [(0, 0)] * (of_quotas.ndim - 1)
            padded: Any = np.pad(of_quotas, rows, constant_values=neutral)
            limits = replace(limits, **{name: padded})
    return replace(site, limits=limits)


def row_of_most(jobs: int | None, cpu: int | None = None, gpu: int | None = None) -> list[int]:
    given = {Counted.JOBS: jobs, Counted.CPU: cpu, Counted.GPU: gpu}
    return [NO_LIMIT if (most := given.get(each)) is None else most for each in Counted]


def with_caps(site: Site, caps: Sequence[Cap], workload: Workload, notes: list[str]) -> Site:
    """Add the caps, and refuse each request that by itself exceeds one."""
    keys = [key for key in LABELS if any(key in cap.labels for cap in caps)] or ["cluster"]
    classes, class_of = combinations(*(Label.read(workload, key) for key in keys))
    columns = dict(zip(keys, np.array(classes, object).reshape(-1, len(keys)).T, strict=True))
    listed: list[list[int]] = [[] for _ in classes]
    names, rows = list[str](), []
    for number, cap in enumerate(caps):
        applies, limits = np.ones(len(classes), bool), dict[str, int]()
        for key, name in cap.labels.items():
            applies &= columns[key] != np.array(None) if name == EACH else columns[key] == name
        for each in np.flatnonzero(applies).tolist():
            name = ", ".join(f"{key} {columns[key][each]}" for key in cap.labels) or "all jobs"
            listed[each].append(limits.setdefault(name, len(names) + len(limits)))
        if not limits:
            notes.append(f"site.caps[{number}] applies to no job")
        names += limits
        rows += [row_of_most(cap.jobs, cap.cpu, cap.gpu)] * len(limits)
    most = np.array(rows, np.int64).reshape(-1, len(Counted))
    least = np.array([most[each].min(axis=0, initial=NO_LIMIT) for each in listed])
    exceeds = least[class_of, Counted.JOBS] < 1
    for counted, amounts in ((Counted.CPU, workload.cpu_min), (Counted.GPU, workload.gpu)):
        exceeds |= least[class_of, counted] < group_sums(amounts, workload.first_container)
    if exceeds.any():
        notes.append(f"jobs that by themselves exceed a cap are rejected: {exceeds.sum():,}")
    return with_limits(with_refusals(site, exceeds, Status.LIMIT), names, most, class_of, listed)


def has_throttles(workload: Workload) -> bool:
    limit = column_of(workload, "array_limit")
    return limit is not None and column_of(workload, "array") is not None and (limit > 0).any()


def with_throttles(site: Site, workload: Workload) -> Site:
    """Limit the running tasks of each job array that has a throttle, as in --array=1-99%4."""
    array = Label.read(workload, "array")
    throttle = column_of(workload, "array_limit").fill_null(0).to_numpy()
    most = np.zeros(len(array.names), np.int64)
    np.maximum.at(most, array.of, throttle)
    most[0] = 0  # of the jobs in no array
    throttled = np.flatnonzero(most)
    class_of = np.where(most > 0, np.cumsum(most > 0), 0)[array.of]
    rows = np.array([row_of_most(each) for each in most[throttled]], np.int64)
    names = [f"array {array.names[each]}" for each in throttled]
    return with_limits(site, names, rows, class_of, [[], *([n] for n in range(len(names)))])


def with_outages(site: Site, rules: SiteRules, servers: int) -> Site:
    """Add the outages to the site's closures, after any that it has."""
    server_of = {name: server for server, name in enumerate(rules.machines)}
    members = np.zeros((len(rules.outages), servers), bool)
    for row, outage in zip(members, rules.outages, strict=True):
        is_whole = outage.partition is None
        row[slice(None) if is_whole else server_of[rules.partitions[str(outage.partition)]]] = True
    start, end, _, drains = zip(*rules.outages, strict=True)
    new: list[Any] = [np.array(start, np.int64), np.array(end, np.int64), members, np.array(drains)]
    if old := site.closures:
        kept = old.start, old.end, old.members, old.drains
        new = [np.concatenate(pair) for pair in zip(kept, new, strict=True)]
    return replace(
        site, closures=Closures(new[0], new[1], new[2], new[3], old.owned_by if old else None)
    )


def moved(
    outages: Iterable[Outage], first: int, copies: int, interval: int, load_factor: float
) -> Iterator[Outage]:
    """Repeat and move the outages as shaping does the arrivals after `first`. Lengths stay."""
    for outage in outages:
        for copy in range(copies if interval else 1):
            start = max(first + round((outage.start + copy * interval - first) / load_factor), 0)
            yield outage._replace(start=start, end=start + outage.end - outage.start)


def applied(
    rules: SiteRules, site: Site | None, workload: Workload, servers: int
) -> tuple[Site | None, list[str]]:
    """Add the rules and any arrays' throttles to a site, and return it with notes for the user."""
    notes: list[str] = []
    if not workload.requests:
        return site, notes
    if rules.partitions:
        site = with_partitions(site or Site(), rules, workload, servers, notes)
    if rules.caps:
        site = with_caps(site or Site(), rules.caps, workload, notes)
    if rules.outages:
        site = with_outages(site or Site(), rules, servers)
    if has_throttles(workload):
        site = with_throttles(site or Site(), workload)
    return site, notes
