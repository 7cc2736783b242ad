"""The elastic jobs of a workload file."""

from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from gpuacs.errors import quoted
from gpuacs.text.entries import Entry
from gpuacs.text.units import BANDWIDTH, TIME, plain_number, whole_number
from gpuacs.workload.arrays import MAX_BANDWIDTH, MAX_REWARD, MAX_ROWS, MAX_VMS, NO_DEADLINE, SLOT
from gpuacs.workload.assembly import Container, Request
from gpuacs.workload.schema import Columns, WorkloadFrames

OWN_KEYS = ("vms", "reward", "bandwidth", "profile")
VM = Container("", "", (SLOT, SLOT), (0, 0))


class Option(NamedTuple):
    bandwidth: int
    runtime: int

    def __str__(self) -> str:
        return f"{TIME.spell(self.runtime)} s at {BANDWIDTH.spell(self.bandwidth)}"


def is_elastic(request: Entry) -> bool:
    return "vms" in request.fields or "profile" in request.fields


def option_of(entry: Entry) -> Option:
    option = Option(entry.need("bandwidth", BANDWIDTH.parse), entry.need("runtime", TIME.parse))
    if option.bandwidth > MAX_BANDWIDTH:
        raise entry.error(f"is above the limit of {BANDWIDTH.spell(MAX_BANDWIDTH)}", "bandwidth")
    if not option.runtime:
        raise entry.error("is 0, but an elastic job must take some time", "runtime")
    return option


def profile_of(job: Entry) -> list[Option]:
    """By rising bandwidth, in whatever order they are listed."""
    entries = job.entries("profile", Option._fields)
    if not entries:
        example = "profile: [{bandwidth: 100Mbps, runtime: 60}]"
        raise job.error(f"needs one or more options, as in {example}", "profile")
    ordered = sorted(((option_of(entry), entry) for entry in entries), key=lambda pair: pair[0])
    for (lower, _), (higher, entry) in pairwise(ordered):
        if higher.bandwidth == lower.bandwidth:
            raise entry.error(f"{BANDWIDTH.spell(lower.bandwidth)} is in this profile twice")
        if higher.runtime > lower.runtime:
            raise entry.error(
                f"{higher} is slower than {lower}. A profile must be monotone: more bandwidth "
                "never takes longer."
            )
    return [option for option, _ in ordered]


def job_of(name: str, job: Entry, labels: Columns) -> Request:
    """Read a job as a request with one VM, which `with_vms` repeats."""
    for key in ("containers", "links", "walltime", "runtime"):
        if key in job.fields:
            raise job.error("is not for an elastic job, which has vms and a profile instead", key)
    options = profile_of(job)
    offered = [option.bandwidth for option in options]
    nominal = job.get("bandwidth", BANDWIDTH.parse, offered[(len(offered) - 1) // 2])
    if nominal not in offered:
        given = quoted(job.fields["bandwidth"])
        raise job.error(f"{given} is not the bandwidth of any option in the profile", "bandwidth")
    submit = job.get("submit", TIME.parse, 0)
    deadline = job.get("deadline", TIME.parse, NO_DEADLINE)
    more = {
        "vms": job.need("vms", lambda value: whole_number(value, 1, MAX_VMS)),
        "reward": job.get("reward", lambda value: plain_number(value, 0, MAX_REWARD), 1.0),
        "nominal": offered.index(nominal),
        "profile_bandwidth": offered,
        "profile_time": [option.runtime for option in options],
    }
    time = options[offered.index(nominal)].runtime
    return Request(name, submit, time, time, deadline, [VM], [], {**more, **labels})


def with_vms(frames: WorkloadFrames, top: Entry) -> WorkloadFrames:
    """Give each elastic job all its VMs, each a container in a pod of its own."""
    if "vms" not in frames.requests:
        return frames
    if (total := (vms := frames.requests["vms"]).sum()) > MAX_ROWS:
        raise top.error(f"hold {total:,} VMs; the limit is {MAX_ROWS:,}", "requests")
    many, *_ = frames.repeated(vms.fill_null(1).gather(frames.containers["request"]).to_numpy())
    named = many.containers.with_columns(
        pl.when(pl.col(name) == "").then(pl.format(form, "pod")).otherwise(name).alias(name)
        for name, form in (("name", "c{}"), ("pod_name", "p{}"))
    )
    return replace(many, requests=many.requests.drop("vms"), containers=named)
