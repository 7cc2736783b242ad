"""Caps on how many containers of one application may share a server, as further resources."""

import numpy as np

from gpuacs.engine.state.inputs import Extras
from gpuacs.workload.arrays import Workload, firsts_of

ROOM = 2**31  # of each application on each server, which is more than any cap


def colocation_extras(workload: Workload, servers: int) -> Extras | None:
    """Make a resource for each `app` that has a `max_per_server`, or None if there is none.

    A pod holds one unit for each of its containers, and needs so many free that its cap is kept.
    """
    if not workload.is_trace:
        return None
    import polars as pl

    from gpuacs.workload.schema import of_containers

    app, most = (of_containers(workload, name) for name in ("app", "max_per_server"))
    if app is None or most is None:
        return None
    rows = pl.DataFrame({"pod": workload.pod, "app": app, "most": most.cast(pl.Int64)})
    rows = rows.drop_nulls("app").filter(pl.col("most").is_not_null().any().over("app"))
    if rows.is_empty():
        return None
    rows = rows.with_columns(resource=pl.col("app").rank("dense").cast(pl.Int32) - 1)
    holds = pl.len().cast(pl.Int64)
    needs = ROOM - pl.col("most").min().fill_null(ROOM) + holds
    entries = rows.group_by("pod", "resource").agg(needs=needs, holds=holds).sort("pod", "resource")
    by_pod = entries.group_by("pod", maintain_order=True).agg(entry=pl.struct(pl.exclude("pod")))
    numbers: dict[tuple[tuple[int, ...], ...], int] = {(): 0}
    kind_of = np.zeros(workload.first_pod[-1], np.int32)
    for pod, listed in by_pod.iter_rows():
        kind = tuple((each["resource"], each["needs"], each["holds"]) for each in listed)
        kind_of[pod] = numbers.setdefault(kind, len(numbers))
    resource, needed, held = np.array([e for kind in numbers for e in kind], np.int64).T.copy()
    count = int(resource.max()) + 1
    return Extras(
        count=count,
        capacity=np.full(count * servers, ROOM, np.int64),
        kind_of=kind_of,
        first=firsts_of([len(kind) for kind in numbers]),
        resource=resource.astype(np.int32),
        needs=needed,
        holds=held,
    )
