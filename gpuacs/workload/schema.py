"""A workload as three Polars frames. Times are microseconds; amounts millicores, bytes and bit/s.

A reader may add columns that are not declared here. Shaping keeps them, and they reach the results.
"""

import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from gpuacs.engine.codes import NONE
from gpuacs.engine.language import Int32s, Int64s
from gpuacs.scale import SECOND
from gpuacs.text.table import COPIED
from gpuacs.workload.arrays import Profiles, Workload, firsts_of, owners
from gpuacs.workload.dependencies import dependencies_of

Columns = Mapping[str, Any]  # each a Series, an array or a list
Schema = Mapping[str, Any]

LABELS: Schema = {  # of a request, where its file has them.
    "user": pl.String,
    "account": pl.String,
    "partition": pl.String,
    "qos": pl.String,
    "priority": pl.Int64,
}
DETAILS: Schema = {  # of a batch job, where its file has them
    "cluster": pl.String,
    "nodes": pl.Int32,
    "node_list": pl.String,  # as logged
    "state": pl.String,  # as logged
    "reservation": pl.String,
    "constraint": pl.String,
    "gpu_model": pl.String,
    "nice": pl.Int64,
    "exclusive": pl.Boolean,
    "array": pl.String,  # the id of its job array
    "array_limit": pl.Int32,  # how many tasks of that array may run at once
    "dependency": pl.String,  # in Slurm's syntax, on the names of requests and arrays
    "continues": pl.String,  # the request of which it is the next attempt or piece
    "earlier_pieces": pl.Int64,  # see `Workload`
    "network_share": pl.Float64,
    "iteration_size": pl.Int64,  # the bytes that a training job exchanges in each iteration
    "iteration_time": pl.Int64,
    "iterations": pl.Int64,
    "has_limit": pl.Boolean,  # false if its walltime is only assumed
    "meets_limit": pl.Boolean,  # whether a walltime that was stated equals its runtime
}
# On the clock of `submit`, and null for a request that has none. See `Workload`.
TIMES: Schema = dict.fromkeys(("eligible", "not_before", "recorded_start"), pl.Int64)
# Containers have these too, if those of some request differ in them.
COMPONENTS = ("partition", "nodes", "constraint", "gpu_model", "node_list")
UNSEEN = (
    "has_limit",
    "meets_limit",
    "earlier_pieces",
)  # no file gives them, and no policy sees them
PLACES: Schema = {  # where a container may run
    "server": pl.String,  # a server's name, or its number
    "app": pl.String,
    "max_per_server": pl.Int32,  # of the containers of that app
}
RESOURCE = "resource:"  # with a name after it, is a container's amount of a further resource
HOLDS = ("eligible", "not_before", "dependency", "continues", "array_limit")
OUTCOMES = ("recorded_start", "state", "node_list")  # no scheduler knows them in advance
REQUESTS: Schema = {  # in order of arrival
    "name": pl.String,
    "submit": pl.Int64,
    "walltime": pl.Int64,
    "runtime": pl.Int64,
    "deadline": pl.Int64,  # or NO_DEADLINE
    # The rest are optional, and null for a request that is not an elastic job. See `Profiles`.
    "reward": pl.Float64,
    "nominal": pl.Int32,
    "profile_bandwidth": pl.List(pl.Int64),
    "profile_time": pl.List(pl.Int64),
}
CONTAINERS: Schema = {  # in order of request, with at least one for each
    "request": pl.Int32,  # its row in the requests
    "pod": pl.Int32,  # counted within the request, as pods first appear
    "cpu_min": pl.Int64,
    "cpu_max": pl.Int64,
    "ram_min": pl.Int64,
    "ram_max": pl.Int64,
    "gpu": pl.Int64,
    # The rest are optional.
    "name": pl.String,
    "pod_name": pl.String,
    "class": pl.String,  # may be null
    "usage": pl.Int64,
    "gpu_share": pl.Int64,  # thousandths of a GPU
}
LINKS: Schema = {  # in order of request
    "request": pl.Int32,
    "source": pl.Int32,  # a container, counted within the request
    "target": pl.Int32,
    "bandwidth_min": pl.Int64,
    "bandwidth_max": pl.Int64,
    "volume": pl.Int64,  # optional, and null for steady traffic
}
OPTIONAL: Schema = {**LABELS, **DETAILS, **TIMES}
SCHEMAS = {
    "requests": {**REQUESTS, **OPTIONAL},
    "containers": {**CONTAINERS, **PLACES, **{name: OPTIONAL[name] for name in COMPONENTS}},
    "links": LINKS,
}


def frame_of(table: str, columns: Columns) -> pl.DataFrame:
    """Build one of the three frames, giving each declared column its type."""

    def typed(name: str, values: Any) -> pl.Series:
        kind = pl.Int64 if name.startswith(RESOURCE) else SCHEMAS[table].get(name)
        if kind is None or isinstance(values, list):
            return pl.Series(name, values, kind)
        return pl.Series(name, values).cast(kind)

    return pl.DataFrame([typed(*each) for each in columns.items()])


def with_rows(members: pl.DataFrame, first: Int32s, requests: Int64s) -> pl.DataFrame:
    """Return the containers or links of some requests, which are numbered anew."""
    counts = np.diff(first)[requests]
    new_first = firsts_of(counts)
    rows = np.arange(new_first[-1]) + np.repeat(first[requests] - new_first[:-1], counts)
    return members[rows].with_columns(request=owners(new_first))


@dataclass(frozen=True, eq=False)
class WorkloadFrames:
    requests: pl.DataFrame
    containers: pl.DataFrame
    links: pl.DataFrame

    def __len__(self) -> int:
        return len(self.requests)

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle the frames without their arrays, which would double the size."""
        return WorkloadFrames, (self.requests, self.containers, self.links)

    @property
    def nbytes(self) -> int:
        return sum(int(getattr(self, table).estimated_size()) for table in SCHEMAS)

    def updated(self, **tables: Columns) -> "WorkloadFrames":
        """Set some columns, as in `updated(requests={"submit": times})`."""
        changed = {t: getattr(self, t).with_columns(frame_of(t, c)) for t, c in tables.items() if c}
        return replace(self, **changed)

    def dropped(self, *names: str) -> "WorkloadFrames":
        """Drop those of these columns that the requests or the containers have."""
        if not any(name in self.requests or name in self.containers for name in names):
            return self
        kept = (
            each[[n for n in each.columns if n not in names]]
            for each in (self.requests, self.containers)
        )
        return WorkloadFrames(next(kept), next(kept), self.links)

    def first_of(self, members: pl.DataFrame) -> Int32s:
        """Return each request's first row in the containers or links, and then their number."""
        return firsts_of(np.bincount(members["request"].to_numpy(), minlength=len(self)))

    def taken(self, rows: Int64s) -> "WorkloadFrames":
        """Return those requests, in that order. One may be taken several times."""
        members = (with_rows(m, self.first_of(m), rows) for m in (self.containers, self.links))
        return WorkloadFrames(self.requests[rows], *members)

    def repeated(self, counts: Int64s) -> tuple["WorkloadFrames", Int64s, Int64s]:
        """Repeat each container, with a pod for each copy.

        If a container is repeated, those of its request must each have a pod to themselves.
        Also returns, for each copy, how many there are of it and its place among them.
        """
        original = owners(first := firsts_of(counts))
        place = np.arange(len(original), dtype=np.int64) - first[original]
        copies = self.containers[original]
        added = np.cumsum(place > 0, dtype=np.int32)
        added -= added[self.first_of(copies)[copies["request"].to_numpy()]]
        copies = copies.with_columns(pl.col("pod") + pl.Series(added))
        return replace(self, containers=copies), counts[original], place

    def digest(self) -> bytes:
        """Hash every column, except those that are only copied from the input to the results."""
        digest = hashlib.sha256()
        for table in SCHEMAS:
            frame: pl.DataFrame = getattr(self, table)
            for name in sorted(name for name in frame.columns if not name.startswith(COPIED)):
                if (column := frame[name]).dtype.is_integer() and not column.has_nulls():
                    content = column.to_numpy().tobytes()
                else:
                    content = column.alias("").to_frame().write_ndjson().encode()
                digest.update(f"{table} {name} {len(content)} ".encode())
                digest.update(content)
        return digest.digest()

    @cached_property
    def arrays(self) -> Workload:
        """The workload as the engine takes it. Most arrays share their memory with the frames."""
        requests, containers, links = self.requests, self.containers, self.links
        pod = containers["pod"].to_numpy()
        if len(containers) == len(requests):
            first_container = first_pod = np.arange(len(requests) + 1, dtype=np.int32)
        else:
            first_container = self.first_of(containers)
            first_pod = firsts_of(np.maximum.reduceat(pod, first_container[:-1]) + 1)
        pod = pod + first_pod[containers["request"].to_numpy()]
        offset = first_container[links["request"].to_numpy()]
        class_of, class_names = classes_of(containers)
        return Workload(
            **arrays_of(requests, "submit", "walltime", "runtime", "deadline"),
            **arrays_of(containers, "cpu_min", "cpu_max", "ram_min", "ram_max", "gpu", "usage"),
            **arrays_of(containers, "gpu_share"),
            **arrays_of(requests, "earlier_pieces"),
            first_container=first_container,
            first_pod=first_pod,
            first_link=self.first_of(links),
            pod=pod,
            link_source=links["source"].to_numpy() + offset,
            link_target=links["target"].to_numpy() + offset,
            link_min=links["bandwidth_min"].to_numpy(),
            link_max=links["bandwidth_max"].to_numpy(),
            link_volume=links["volume"].fill_null(NONE).to_numpy() if "volume" in links else None,
            request_names=requests["name"],
            container_names=containers.get_column("name", default=None),
            pod_names=pod_names_of(containers, pod),
            profiles=profiles_of(requests),
            class_of=class_of,
            class_names=class_names,
            **optional_arrays(requests),
            dependencies=dependencies_of(requests),
            other_columns={
                "requests": [each for each in requests if each.name not in REQUESTS],
                "containers": [each for each in containers if each.name not in CONTAINERS],
            },
        )


def arrays_of(frame: pl.DataFrame, *names: str) -> dict[str, Any]:
    return {name: frame[name].to_numpy() for name in names if name in frame}


def optional_arrays(requests: pl.DataFrame) -> dict[str, Any]:
    """Return the fields of a `Workload` that only some traces give."""
    held = {name: pl.max_horizontal(name, "submit") for name in ("eligible", "not_before")}
    filled = held | {
        "user": pl.col("user").rank("dense").fill_null(0).cast(pl.Int32),
        "priority": pl.col("priority").fill_null(0),
        "recorded_start": pl.col("recorded_start").fill_null(NONE),
        "network_share": pl.col("network_share").fill_null(1.0),
    }
    given = requests.select(**{name: each for name, each in filled.items() if name in requests})
    arrays = arrays_of(given, *filled)
    if "user" in arrays:
        arrays["user"] = arrays["user"] - arrays["user"].min(initial=1)
    has_limit = requests["walltime"] != requests["runtime"]
    if "meets_limit" in requests:
        has_limit |= requests["meets_limit"].fill_null(False)
    return arrays | {"has_limit": has_limit.to_numpy()}


def pod_names_of(containers: pl.DataFrame, pod: Int32s) -> pl.Series | None:
    if "pod_name" not in containers:
        return None
    opens_pod = np.diff(np.maximum.accumulate(pod), prepend=-1) > 0
    return containers["pod_name"].filter(opens_pod)


def classes_of(containers: pl.DataFrame) -> tuple[Int32s | None, tuple[str, ...]]:
    if "class" not in containers:
        return None, ()
    codes = containers["class"].rank("dense").cast(pl.Int32) - 1
    return codes.fill_null(NONE).to_numpy(), tuple(containers["class"].drop_nulls().unique().sort())


def profiles_of(requests: pl.DataFrame) -> Profiles | None:
    if "nominal" not in requests or requests["nominal"].is_null().all():
        return None
    bandwidth, time = requests["profile_bandwidth"], requests["profile_time"]
    return Profiles(
        reward=requests["reward"].fill_null(1.0).to_numpy(),
        nominal=requests["nominal"].fill_null(0).to_numpy(),
        first_option=firsts_of(time.list.len().fill_null(0).to_numpy()),
        bandwidth=bandwidth.drop_nulls().explode().to_numpy(),
        time=time.drop_nulls().explode().to_numpy(),
    )


def column_of(workload: Workload, name: str, table: str = "requests") -> pl.Series | None:
    """Return an optional column of the requests or containers, if the workload has it."""
    return next((each for each in workload.other_columns.get(table, ()) if each.name == name), None)


def of_containers(workload: Workload, name: str) -> pl.Series | None:
    """Return an optional column for each container: its own, or else its request's."""
    if (own := column_of(workload, name, "containers")) is not None:
        return own
    shared = column_of(workload, name)
    return None if shared is None else shared.gather(owners(workload.first_container))


def resources_of(workload: Workload) -> dict[str, Int64s]:
    """Return each container's amount of each further resource, by the resource's name."""
    return {
        each.name.removeprefix(RESOURCE): each.fill_null(0).to_numpy()
        for each in workload.other_columns.get("containers", ())
        if each.name.startswith(RESOURCE)
    }


def known_in_advance(workload: Workload) -> list[pl.Series]:
    """Return the requests' other columns, without those that tell how a logged job fared."""
    return [
        each for each in workload.other_columns.get("requests", ()) if each.name not in OUTCOMES
    ]


def with_other_columns(
    table: pl.DataFrame, others: Sequence[pl.Series], reserved: Collection[str] = ()
) -> pl.DataFrame:
    """Add other columns to a table that users see, with times in seconds.

    One whose name is taken gets a prefix.
    """
    others = [
        pl.Series(each.name, each.to_numpy() / SECOND, nan_to_null=True)
        if each.name in TIMES or each.name == "iteration_time"
        else each
        for each in others
        if each.name not in UNSEEN
    ]
    taken = {*table.columns, *reserved}
    titles = [each.name.removeprefix(COPIED) for each in others]
    wanted, named = set(titles), []
    for title, column in zip(titles, others, strict=True):
        name = title
        while name in taken or (name != title and name in wanted):
            name = f"input_{name}"
        taken.add(name)
        named.append(column.alias(name))
    return table.hstack(named)
