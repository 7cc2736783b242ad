"""Checking that the tables are well formed: their values, names and outcomes."""

from collections.abc import Iterator
from functools import partial

import polars as pl
from polars import col

from gpuacs.audit.amounts import LARGEST, LARGEST_INDEX, LATEST, OF_HOLDS, SECONDS, UNITS
from gpuacs.audit.attempts import ALLOCATION, ATTEMPT
from gpuacs.audit.elastic import profiles
from gpuacs.audit.files import JOB_COLUMNS, LATER_SHARES, NODES, REAL, SHARES, WATTS, WHOLE
from gpuacs.audit.findings import CABLE, CONTAINER, LINK, REQUEST, SERVER, Violations, check_rules
from gpuacs.audit.schedule import ACCEPTED, ELASTIC, StoredSchedule
from gpuacs.audit.site import COUNTED

STATUSES = ["completed", "killed", "rejected"]
REASONS = ["too_large", "deadline", "no_server", "no_bandwidth", "unplaceable"]
REASONS += ["limit", "no_partition", "dependency", "no_progress", "no_match"]
CHOICES = {
    "status": STATUSES,
    "reason": REASONS,
    "resource": [*COUNTED],
    "series": ["carbon", "price"],
}
SUBJECTS = {
    "requests": REQUEST,
    "attempts": ATTEMPT,
    "containers": CONTAINER,
    "links": LINK,
    "servers": SERVER,
    "network": CABLE,
    "timeline": "the timeline at {time} s",
    "interference": "the speed of {class} beside {beside}",
    "nodes": "node {node}",
    "migrations": "the move at {time} s",
    "allocations": ALLOCATION,
    "outages": "the outage from {down} s",
    "energy_series": "the {series} from {start} s",
    "server_sets": "the set of servers {servers}",
    "limits": "the limit {limit}",
    "closures": "the closure from {start} s",
}
# Whether these may be null depends on other cells, so later rules decide.
NULLABLE = {
    "requests": (
        *("reason", "start", "finish", "rejected_at", "deadline", "order", "finish_order"),
        *(*JOB_COLUMNS, *OF_HOLDS, "recorded_start", "ran_in", "closure", "slowdown"),
        "earlier_pieces",
    ),
    "containers": ("server", "cpu", "ram_gb", "class", "node", "partition", "devices"),
    "outages": ("node", "link", "up"),
    "limits": ("most", "most_ahead"),
    "links": ("bandwidth_mbps", "path", "volume", "end", "mean_mbps"),
    "servers": (*WATTS, "gpu_idle_watts", "gpu_peak_watts"),
    "timeline": (*SHARES, *LATER_SHARES),
    "migrations": ("request", "pod"),
}
UNLISTED = {"its request is not listed in requests.parquet": col("row").is_null()}


def holds_only_nodes(lists: pl.Series) -> bool:
    """Look at the items of all lists at once, which is far quicker than a list at a time."""
    items = lists.explode(empty_as_null=False, keep_nulls=False)
    return not items.has_nulls() and items.is_between(0, LARGEST_INDEX - 1).all()


def rules_of(table: str, column: pl.Series) -> Iterator[tuple[str, pl.Expr]]:
    """Yield the rules that every value of a column must keep."""
    name, kind = column.name, column.dtype
    value, unit = col(name), UNITS.get(name)
    it_is = f"{name} is {{{name}}}"
    if name not in NULLABLE.get(table, ()):
        yield f"{name} is missing", value.is_null()
    if kind in (REAL, WHOLE):
        largest = LATEST if unit is SECONDS else LARGEST
        most = (
            LARGEST_INDEX
            if kind == WHOLE and name != "volume"
            else largest / (unit.steps if unit else 1)
        )
        least = -most if table == "energy_series" else 0  # a price may be negative
        possible = (value >= least) & (value < most)  # Polars puts NaN above every number
        yield f"{it_is}, which is impossible", ~possible
        if unit:
            is_fraction = possible & unit.between_steps(value)
            yield f"{it_is}, not a whole number of {unit.step}", is_fraction
    if kind == NODES and not holds_only_nodes(column):
        gaps = value.list.drop_nulls().list.len() < value.list.len()
        outside = (value.list.min() < 0) | (value.list.max() >= LARGEST_INDEX)
        yield f"{it_is}, which is not a list of nodes", gaps | outside
    if choices := CHOICES.get(name):
        yield f"{it_is}, which is none of {', '.join(choices)}", ~value.is_in(choices)


def values(schedule: StoredSchedule) -> Iterator[Violations]:
    """Check that no value is missing, negative, NaN or unknown."""
    files = schedule.files
    for name, table in files.tables.items():
        rules = dict(rule for column in table for rule in rules_of(name, column))
        yield from check_rules(table, SUBJECTS[name], rules)
    if "elastic" in files.features:
        yield from profiles(files.tables["requests"])
    if files.lists_watts:
        missing = pl.sum_horizontal(col(WATTS).is_null())
        rule = {"has only some of its watts": missing.is_between(1, len(WATTS) - 1)}
        yield from check_rules(files.tables["servers"], SERVER, rule)


def repeated(*keys: str | pl.Expr) -> pl.Expr:
    return ~pl.struct(*keys).is_first_distinct()


def names(schedule: StoredSchedule) -> Iterator[Violations]:
    """Check that names are unique, and that every row refers to things that exist."""
    requests, containers, servers = schedule.requests, schedule.containers, schedule.servers
    again = ~col("request").is_first_distinct()
    empty = ~again & ~col("row").is_in(containers["row"].implode())
    yield from check_rules(
        requests, REQUEST, {"is listed twice": again, "has no containers": empty}
    )
    rules = {
        "is listed twice": col("row").is_not_null() & repeated("row", "container"),
        "is on server {server}, which does not exist": col("server") >= servers.height,
    }
    if "site" in schedule.features:
        is_unknown = col("server_set") >= schedule.table("server_sets").height
        rules["is confined to the set {server_set}, which does not exist"] = is_unknown
    yield from check_rules(containers, CONTAINER, UNLISTED | rules)
    if "failures" in schedule.features:
        is_unknown = (col("kind") == "server") & ~col("node").is_between(0, servers.height - 1)
        rules = {"is of a server that does not exist": is_unknown.fill_null(True)}
        if "virtualization" not in schedule.features:
            yield from check_rules(schedule.files.tables["outages"], SUBJECTS["outages"], rules)
    rules = {
        f"its {end} is not a container of the request": ~ELASTIC & ~col(f"{end}_found")
        for end in ("source", "target")
    }
    yield from check_rules(schedule.links, LINK, UNLISTED | rules)
    rules = {"is in row {row}, but servers are numbered in order": col("server") != col("row")}
    yield from check_rules(servers.with_row_index("row"), SERVER, rules)
    ends = col("source"), col("target")
    rules = {
        "is listed twice": repeated(pl.min_horizontal(ends), pl.max_horizontal(ends).alias("high")),
        "joins a node to itself": ends[0] == ends[1],
    }
    yield from check_rules(schedule.network, CABLE, rules)


def only_if(state: str, *columns: str) -> dict[str, pl.Expr]:
    """Return rules that the columns have values just if the request is in this state."""
    present, other = (ACCEPTED, "rejected") if state == "accepted" else (~ACCEPTED, "accepted")
    rules = {}
    for name in columns:
        rules[f"is {state}, but its {name} is missing"] = present & col(name).is_null()
        rules[f"is {other}, but has {name} {{{name}}}"] = ~present & col(name).is_not_null()
    return rules


def outcomes(schedule: StoredSchedule) -> Iterator[Violations]:
    """Check that accepted requests have times, servers and grants, and rejected ones have none."""
    at, refused = ", at {time}", only_if("rejected", "reason", "rejected_at")
    got = partial(only_if, "accepted")
    yield from check_rules(
        schedule.requests, REQUEST + at, got("start", "finish", "order") | refused
    )
    yield from check_rules(schedule.containers, CONTAINER + at, got("server", "cpu", "ram_gb"))
    yield from check_rules(schedule.links, LINK + at, got("bandwidth_mbps", "path"))
