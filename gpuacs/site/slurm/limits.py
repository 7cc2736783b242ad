"""The limits of partitions, QOS and associations: on one job, and on those that run together."""

from collections.abc import Iterator
from dataclasses import replace
from math import inf
from typing import NamedTuple

import numpy as np

from gpuacs.build.site import MINUTE, NO_LIMIT, Limits, Mask
from gpuacs.engine.codes import Counted, Status
from gpuacs.engine.language import Float64s, Int64s
from gpuacs.formats.slurm.accounts import Association
from gpuacs.scale import CORE, SECOND
from gpuacs.site.slurm.jobs import Group, Jobs, column, numbers
from gpuacs.site.slurm.rules import LIMIT_PREFIXES, RESOURCES, YEAR, microseconds
from gpuacs.text.files import MIB
from gpuacs.workload.arrays import Workload, firsts_of

# The column of each resource in the engine's tables, and its unit there.
COUNTED = {
    "": (Counted.JOBS, 1),
    "cpu": (Counted.CPU, CORE),
    "mem": (Counted.RAM, MIB),
    "gres/gpu": (Counted.GPU, 1),
    "node": (Counted.NODES, 1),
}
PER_JOB = ("MaxWall", "MaxTRESPerJob", "MaxTRESPerNode", "MaxTRESMinsPerJob", "MinTRESPerJob")
# Each limit of a partition, with the flag by which a job's QOS lifts it.
OF_PARTITION = {
    "MaxTime": "partitiontimelimit",
    "MaxNodes": "partitionmaxnodes",
    "MinNodes": "partitionminnodes",
    "MaxMemPerNode": "",
}
REFUSED = "jobs that are refused by a limit"


class Limit(NamedTuple):
    key: str  # such as GrpTRES
    resource: str  # or "" for jobs and time
    value: float
    owner: str  # whose setting it is
    holder: str = ""  # whose running jobs it counts, unless it is on one job

    @property
    def name(self) -> str:
        return " ".join(filter(None, (self.key, self.resource, "of", self.owner)))


def title(association: Association) -> str:
    account, user, partition = association
    return f"user {user} in {account} {partition}".strip() if user else f"account {account}"


def stated_limits(jobs: Jobs, group: Group) -> Iterator[tuple[str, float, str, str]]:
    """Yield the key, value, owner and holder of each setting of the database that is in force.

    The first QOS to set a limit overrides the other, and all associations. Among associations the
    nearest counts, except that the Grp limits of all of them do.
    """
    association, taken = group.association, set[str]()
    for name, settings in jobs.ordered_qos(group):
        for key in [each for each in settings if each not in taken]:
            holder = f"QOS {name}"
            holder += f" for user {association.user}" if "PerUser" in key else ""
            holder += f" for account {association.account}" if "PerAccount" in key else ""
            yield key, settings[key], f"QOS {name}", holder
        taken.update(settings)
    if taken & {"MaxJobsPerUser", "MaxJobsPerAccount"}:
        taken.add("MaxJobs")
    for above in jobs.accounts.lineage(association):
        settings = jobs.accounts.associations[above]
        for key in [each for each in settings if each not in taken]:
            is_group = key.startswith("Grp")
            yield key, settings[key], title(above), title(above if is_group else association)
            taken.update([] if is_group else [key])


def limits_of(jobs: Jobs, group: Group) -> list[Limit]:
    """Return all the limits that bind a group's jobs."""
    partition, flags = jobs.partition(group), jobs.rules.qos(group.qos).get("Flags", ())
    owner = f"partition {group.partition}"
    given = {"MaxMemPerNode": jobs.rules.parameters.get("MaxMemPerNode", inf)} | partition
    found = [
        Limit(key, "", given[key], owner)
        for key, flag in OF_PARTITION.items()
        if 0 < given.get(key, inf) < inf and flag not in flags
    ]
    accounts = {each.account for each in jobs.accounts.lineage(group.association)}
    for kind, own in (("Accounts", accounts), ("Qos", {group.qos})):
        allowed = {*partition.get(f"Allow{kind}", ["all"])}
        if "all" not in allowed and not own & allowed and jobs.rules.accounts:
            found.append(Limit(f"Allow{kind}", "", 0, owner))
        elif "all" in allowed and own & {*partition.get(f"Deny{kind}", ())}:
            found.append(Limit(f"Deny{kind}", "", 0, owner))
    for text, value, of, holder in stated_limits(jobs, group) if jobs.rules.enforces_limits else ():
        key, _, resource = text.partition(" ")
        is_limit = key.startswith(LIMIT_PREFIXES) and not isinstance(value, bool)
        if is_limit and resource in COUNTED:
            found.append(Limit(key, resource, value, of, "" if key in PER_JOB else holder))
    return found


def longest_allowed(jobs: Jobs, limits: list[list[Limit]]) -> Int64s:
    caps = [
        min((e.value for e in own if e.key in ("MaxTime", "MaxWall")), default=inf)
        for own in limits
    ]
    return np.array([microseconds(each) for each in caps], np.int64)[jobs.group_of]


def within_limits(
    workload: Workload, jobs: Jobs, limits: list[list[Limit]], estimates: float
) -> Workload:
    """Cap the walltimes that worse estimates have raised, as a user cannot ask for more."""
    walltime, runtime, longest = workload.walltime, workload.runtime, longest_allowed(jobs, limits)
    stated = runtime + (walltime - runtime - SECOND) / estimates  # it was rounded to seconds
    is_raised = (walltime > longest) & (walltime > runtime) & (stated <= longest)
    jobs.findings.add("jobs whose worse estimate is capped at their limit", "", is_raised.sum())
    return replace(workload, walltime=np.where(is_raised, longest, walltime))


def walltimes(workload: Workload, jobs: Jobs, limits: list[list[Limit]]) -> Int64s:
    """Give a job that states no limit its partition's default, or else the longest allowed.

    A logged job that outlasted the default cannot have had it. If no job states a limit and the
    site sets none, the scheduler is still told the runtimes.
    """
    has_limit = numbers(column(workload, "has_limit"), 1, workload.requests) > 0
    if has_limit.all():
        return workload.walltime
    longest = longest_allowed(jobs, limits)
    default = jobs.each(lambda g: microseconds(jobs.partition(g).get("DefaultTime", inf)), np.int64)
    given = np.minimum(np.where(default >= workload.runtime, default, longest), longest)
    unlimited = np.maximum(workload.runtime, YEAR * (has_limit.any() and bool(jobs.rules.conf)))
    is_given = ~has_limit & (given < microseconds(inf))
    jobs.findings.add("jobs with no time limit, given the site's default", "", is_given.sum())
    cut = is_given & (given + MINUTE < workload.runtime)
    jobs.findings.add(
        "jobs that ran for longer than that default, and are cut short", "", cut.sum()
    )
    return np.select([has_limit, is_given], [workload.walltime, given], unlimited)


def is_broken(limit: Limit, demands: Float64s, walltime: Int64s) -> Mask:
    """Tell for each job whether it goes past a limit even when it runs alone."""
    key, value, nodes = limit.key, limit.value, demands[:, RESOURCES.index("node")]
    match key:
        case "MaxTime" | "MaxWall":
            return walltime > microseconds(value)
        case "MaxNodes":
            return nodes > value
        case "MinNodes":
            return nodes < value
        case "MaxMemPerNode":
            return demands[:, RESOURCES.index("mem")] / nodes > value
    amount = demands[:, RESOURCES.index(limit.resource)] if limit.resource else np.ones(len(nodes))
    if "Mins" in key:
        amount = amount * (walltime / MINUTE)
    if key == "MaxTRESPerNode":
        amount = amount / nodes
    return amount < value if key == "MinTRESPerJob" else amount > value


def refuse(jobs: Jobs, limits: list[list[Limit]], demands: Float64s, walltime: Int64s) -> None:
    """Refuse the jobs that could never start, and count each under the first limit it breaks."""
    order, first = np.argsort(jobs.group_of, kind="stable"), firsts_of(np.bincount(jobs.group_of))
    for group, own in enumerate(limits):
        rows = order[first[group] : first[group + 1]]
        rows = rows[jobs.refused[rows] == 0]
        for limit in own:
            if (broken := is_broken(limit, demands[rows], walltime[rows])).any():
                jobs.findings.add(REFUSED, limit.name, broken.sum())
                jobs.refused[rows[broken]] = Status.LIMIT
                rows = rows[~broken]


def running_limits(jobs: Jobs, limits: list[list[Limit]]) -> Limits | None:
    """Return the limits on running jobs.

    A QOS may override one limit of an association and not another, so each has a row to itself.
    """
    rows: dict[Limit, int] = {}
    classes: dict[frozenset[int], int] = {}
    class_of = []
    for own in limits:
        listed = frozenset(rows.setdefault(each, len(rows)) for each in own if each.holder)
        class_of.append(classes.setdefault(listed, len(classes)))
    if not rows:
        return None
    most = np.full((len(rows), len(Counted)), NO_LIMIT, np.int64)
    most_ahead = np.full(most.shape, inf)  # bytes × microseconds soon pass any integer
    for limit, row in rows.items():
        counted, unit = COUNTED[limit.resource]
        if "Mins" in limit.key:
            most_ahead[row, counted] = limit.value * unit * MINUTE
        else:
            most[row, counted] = min(int(limit.value * unit), NO_LIMIT)
    return Limits(
        names=tuple(each._replace(owner=each.holder).name for each in rows),
        most=most,
        most_ahead=most_ahead,
        class_of=np.array(class_of, np.int32)[jobs.group_of],
        first=firsts_of([len(listed) for listed in classes]),
        listed=np.array([row for listed in classes for row in sorted(listed)], np.int32),
    )
