"""Sending jobs to partitions by rules, as a site's submit filter does."""

import numpy as np
import polars as pl

from gpuacs.workload.arrays import group_sums
from gpuacs.workload.reading import Route
from gpuacs.workload.schema import WorkloadFrames

# The column that each key of a rule is about.
AMONG = {"from": "partition", "users": "user", "accounts": "account", "qos": "qos"}
AT_MOST = {"max_walltime": "walltime", "max_nodes": "nodes", "max_cpu": "cpu"}


def matches(rule: Route, requests: pl.DataFrame) -> pl.Expr:
    """Return whether each request meets all of a rule's conditions."""
    met = pl.lit(True)
    for key, value in rule.conditions.items():
        if (name := (AMONG | AT_MOST)[key]) not in requests:
            raise ValueError(f"route: has a rule with {key}, but the trace has no column {name}")
        met &= pl.col(name).is_in(value) if key in AMONG else pl.col(name) <= value
    return met


def routed(frames: WorkloadFrames, rules: tuple[Route, ...]) -> WorkloadFrames:
    """Give each request the partition of the first rule that it matches, if there is one."""
    first = frames.first_of(frames.containers)
    cpu = group_sums(frames.containers["cpu_min"].to_numpy().astype(np.int64), first)
    requests = frames.requests.with_columns(cpu=cpu)
    choices = [pl.when(matches(rule, requests)).then(pl.lit(rule.partition)) for rule in rules]
    chosen = requests.with_columns(chosen=pl.coalesce(choices))["chosen"]
    containers = {}
    if "partition" in frames.containers:
        of_request = chosen.gather(frames.containers["request"])
        containers["partition"] = of_request.fill_null(frames.containers["partition"])
    if "partition" in requests:
        chosen = chosen.fill_null(requests["partition"])
    return frames.updated(requests={"partition": chosen}, containers=containers)
