"""Each cell by itself: present where it must be, and of a possible value."""

from collections.abc import Iterator

import polars as pl

from gpuacs.audit.amounts import LARGEST, SECONDS, UNITS
from gpuacs.audit.elastic.jobs import profiles
from gpuacs.audit.files import NODES, REAL, SHARES, WATTS, WHOLE, Files
from gpuacs.audit.findings import CABLE, CONTAINER, LINK, REQUEST, SERVER, Violations, breaches

LARGEST_INDEX = 2**31  # so that a pair of nodes makes one int64
LATEST = LARGEST + 2**57  # microseconds: all the runtimes may follow the latest submit
STATUSES = ["completed", "killed", "rejected"]
REASONS = ["too_large", "deadline", "no_server", "no_bandwidth", "unplaceable"]
SUBJECTS = {
    "requests": REQUEST,
    "containers": CONTAINER,
    "links": LINK,
    "servers": SERVER,
    "network": CABLE,
    "timeline": "the timeline at {time} s",
    "interference": "the speed of {class} beside {beside}",
    "nodes": "node {node}",
    "migrations": "the move at {time} s",
}
# Whether these may be null depends on other cells, so later checks decide.
NULLABLE = {
    "requests": (
        "reason",
        "start",
        "finish",
        "rejected_at",
        "deadline",
        "order",
        "bandwidth_mbps",
        "finish_order",
    ),
    "containers": ("server", "cpu", "ram_gb", "class", "node"),
    "links": ("bandwidth_mbps", "path"),
    "servers": WATTS,
    "network": (),
    "timeline": SHARES,
    "interference": (),
    "nodes": (),
    "migrations": ("request", "pod"),
}


def rules_of(table: str, name: str, kind: pl.DataType) -> Iterator[tuple[str, pl.Expr]]:
    value, unit = pl.col(name), UNITS.get(name)
    it_is = f"{name} is {{{name}}}"
    if name not in NULLABLE[table]:
        yield f"{name} is missing", value.is_null()
    if kind in (REAL, WHOLE):
        largest = LATEST if unit is SECONDS else LARGEST
        most = LARGEST_INDEX if kind == WHOLE else largest / (unit.steps if unit else 1)
        possible = (value >= 0) & (value < most)  # Polars puts NaN above every number
        yield f"{it_is}, which is impossible", ~possible
        if unit:
            yield (
                f"{it_is}, not a whole number of {unit.step}",
                possible & unit.between_steps(value),
            )
    if kind == NODES:
        gaps = value.list.drop_nulls().list.len() < value.list.len()
        outside = (value.list.min() < 0) | (value.list.max() >= LARGEST_INDEX)
        yield f"{it_is}, which is not a list of nodes", gaps | outside
    if choices := {"status": STATUSES, "reason": REASONS}.get(name):
        yield f"{it_is}, which is none of {', '.join(choices)}", ~value.is_in(choices)


def check(files: Files) -> Iterator[Violations]:
    for name, table in files.tables.items():
        rules = dict(rule for column in table.schema.items() for rule in rules_of(name, *column))
        yield from breaches(table, SUBJECTS[name], rules)
    if files.is_elastic:
        yield from profiles(files.tables["requests"])
    if files.lists_watts:
        missing = pl.sum_horizontal(pl.col(WATTS).is_null())
        partial = {"has only some of its watts": missing.is_between(1, len(WATTS) - 1)}
        yield from breaches(files.tables["servers"], SERVER, partial)
