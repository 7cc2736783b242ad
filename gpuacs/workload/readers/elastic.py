"""The elastic jobs of a workload file."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gpuacs.errors import quoted
from gpuacs.text.entries import Entry
from gpuacs.text.units import BANDWIDTH, TIME, plain_number, whole_number
from gpuacs.workload.assembly import columns
from gpuacs.workload.elastic import elastic_workload
from gpuacs.workload.profiles import MAX_BANDWIDTH, MAX_REWARD, MAX_VMS, Profiles
from gpuacs.workload.table import MAX_ROWS, NO_DEADLINE, Workload, firsts_of

OWN_KEYS = ("vms", "reward", "bandwidth", "profile")
KEYS = ("id", "submit", "deadline", *OWN_KEYS)


class Option(NamedTuple):
    bandwidth: int
    runtime: int

    def __str__(self) -> str:
        return f"{TIME.spell(self.runtime)} s at {BANDWIDTH.spell(self.bandwidth)}"


class Job(NamedTuple):
    submit: int
    deadline: int
    vms: int
    nominal: int
    name: str
    reward: float
    options: list[Option]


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


def job_of(name: str, job: Entry) -> Job:
    if not is_elastic(job):
        raise job.error("has no vms or profile, but other requests of this file are elastic jobs")
    for key in ("containers", "links", "walltime", "runtime"):
        if key in job.fields:
            raise job.error("is not for an elastic job, which has vms and a profile instead", key)
    options = profile_of(job.expect(KEYS))
    offered = [option.bandwidth for option in options]
    nominal = job.get("bandwidth", BANDWIDTH.parse, offered[(len(offered) - 1) // 2])
    if nominal not in offered:
        given = quoted(job.fields["bandwidth"])
        raise job.error(f"{given} is not the bandwidth of any option in the profile", "bandwidth")
    return Job(
        submit=job.get("submit", TIME.parse, 0),
        deadline=job.get("deadline", TIME.parse, NO_DEADLINE),
        vms=job.need("vms", lambda value: whole_number(value, 1, MAX_VMS)),
        nominal=offered.index(nominal),
        name=name,
        reward=job.get("reward", lambda value: plain_number(value, 0, MAX_REWARD), 1.0),
        options=options,
    )


def workload_of(top: Entry, named: dict[str, Entry]) -> Workload:
    jobs = sorted((job_of(*each) for each in named.items()), key=lambda job: job.submit)
    submit, deadline, vms, nominal = columns([job[:4] for job in jobs], 4)
    if vms.sum() > MAX_ROWS:
        raise top.error(f"hold {vms.sum():,} VMs; the limit is {MAX_ROWS:,}", "requests")
    bandwidth, time = columns([option for job in jobs for option in job.options], 2)
    profiles = Profiles(
        reward=np.array([job.reward for job in jobs], np.float64),
        nominal=nominal.astype(np.int32),
        first_option=firsts_of([len(job.options) for job in jobs]),
        bandwidth=bandwidth,
        time=time,
    )
    return elastic_workload([job.name for job in jobs], submit, deadline, vms, profiles)
