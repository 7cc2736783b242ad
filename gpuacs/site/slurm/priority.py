"""The share tree, and the terms of each job's priority that never change.

Each term is worked out in the order of Slurm's own operations, so that it rounds as Slurm's does.
"""

from collections import defaultdict
from math import inf
from typing import NamedTuple

import numpy as np

from gpuacs.build.site import MINUTE, SHARES_OF_PARENT, Multifactor
from gpuacs.engine.codes import NONE, Term
from gpuacs.engine.language import Float64s, Int32s, Int64s
from gpuacs.formats.slurm.accounts import ROOT, USES_PARENT, Accounts, Association
from gpuacs.site.slurm.jobs import Jobs, column, numbers
from gpuacs.site.slurm.rules import RESOURCES, Rules, microseconds
from gpuacs.workload.arrays import Workload

WEEK = 7 * 86400


class Sizes(NamedTuple):
    """What jobs are measured by. Each table has a column for each of RESOURCES."""

    asked: Float64s  # by each request
    held: Float64s  # the same, without memory that Slurm does not hand out
    of_partition: Float64s  # the totals of each request's partition
    cluster_nodes: int  # 0 for a pool, which has none
    cluster_cpus: float


def share_tree(accounts: Accounts) -> tuple[dict[Association, int], list[int]]:
    """Number the associations, each after its parent, and return each one's parent too.

    An account with `Fairshare=parent` only groups others, so its children count as its parent's.
    """
    children = defaultdict(list)
    for association in sorted(accounts.associations):
        children[accounts.parent(association)].append(association)
    number, parents = {Association(ROOT): 0}, [NONE]
    order = [Association(ROOT)]
    for above in order:
        for each in children[above]:
            order.append(each)
            if not each.user and accounts.associations[each].get("Fairshare") == USES_PARENT:
                number[each] = number[above]
            else:
                number[each] = len(parents)
                parents.append(number[above])
    return number, parents


def usage_at_start(
    usage: dict[Association, float], number: dict[Association, int], parents: list[int]
) -> Float64s:
    """Return each association's usage. An account has its listed usage, or its children's sum."""
    listed, below = np.zeros(len(parents)), np.zeros(len(parents))
    for association in usage.keys() & number.keys():
        listed[number[association]] = max(listed[number[association]], usage[association])
    for each in reversed(range(len(parents))):
        listed[each] = max(listed[each], below[each])
        below[parents[each]] += listed[each] * (each > 0)
    return listed


def size_factors(rules: Rules, sizes: Sizes, walltime: Int64s) -> Float64s:
    cpus, all_cpus = sizes.asked[:, 0], max(sizes.cluster_cpus, 1)
    nodes, all_nodes = sizes.asked[:, RESOURCES.index("node")], sizes.cluster_nodes or all_cpus
    nodes = nodes if sizes.cluster_nodes else cpus
    favours_small = rules.parameters.get("PriorityFavorSmall")
    if "SMALL_RELATIVE_TO_TIME" in rules.flags:
        minutes = np.maximum(-(-walltime // MINUTE), 1)
        factors = np.maximum(nodes * all_cpus / all_nodes, cpus) / minutes / all_cpus
        factors = 1 - factors if favours_small else factors
    elif favours_small:
        factors = ((all_nodes - nodes) / all_nodes + (all_cpus - cpus) / all_cpus) / 2
    else:
        factors = (nodes / all_nodes + cpus / all_cpus) / 2
    clipped: Float64s = factors.clip(0, 1)
    return clipped


def fixed_terms(workload: Workload, jobs: Jobs, sizes: Sizes) -> Float64s:
    rules, terms = jobs.rules, np.zeros((workload.requests, len(Term)))

    def is_raw(kind: str) -> bool:
        return bool({f"NO_NORMAL_{kind}", "NO_NORMAL_ALL"} & rules.flags)

    def weighted(key: str, kind: str, own: Float64s, configured: list[float]) -> Float64s:
        greatest = 1 if is_raw(kind) else max(configured, default=0) or 1
        return own / greatest * float(rules.weight(f"PriorityWeight{key}"))

    terms[:, Term.ASSOCIATION] = weighted(
        "Assoc",
        "ASSOC",
        jobs.each(lambda group: jobs.inherited(group.association, "Priority", 0)),
        [each.get("Priority", 0) for each in jobs.accounts.associations.values()],
    )
    terms[:, Term.PARTITION] = weighted(
        "Partition",
        "PART",
        jobs.each(lambda group: jobs.partition(group).get("PriorityJobFactor", 1)),
        [each.get("PriorityJobFactor", 1) for each in rules.partitions.values()],
    )
    terms[:, Term.QOS] = weighted(
        "QOS",
        "QOS",
        jobs.each(lambda group: rules.qos(group.qos).get("Priority", 0)),
        [each.get("Priority", 0) for each in jobs.accounts.qos.values()],
    )
    size_weight = float(rules.weight("PriorityWeightJobSize"))
    terms[:, Term.SIZE] = size_factors(rules, sizes, workload.walltime) * size_weight
    weights = rules.weight("PriorityWeightTRES") or {}
    for name in ("cpu", "mem", "node", "gres/gpu"):  # Slurm adds them in this order
        asked, total = (
            each[..., RESOURCES.index(name)] for each in (sizes.asked, sizes.of_partition)
        )
        factors = asked if is_raw("TRES") else asked / np.where(total > 0, total, inf)
        terms[:, Term.RESOURCES] += factors * weights.get(name, 0)
    if rules.parameters.get("PriorityType") != "basic":
        terms[:, Term.NICE] = -numbers(column(workload, "nice"), 0, workload.requests)
    return terms


def billing(jobs: Jobs, held: Float64s) -> Float64s:
    """Return the usage that each job adds in a second: its CPUs, or its weighted resources."""
    tables = [jobs.partition(each).get("TRESBillingWeights", {"cpu": 1}) for each in jobs.groups]
    weights = np.array([[each.get(name, 0) for name in RESOURCES] for each in tables], np.float64)
    billed = held * weights.reshape(-1, len(RESOURCES))[jobs.group_of]
    gpus = RESOURCES.index("gres/gpu")
    if "MAX_TRES_GRES" in jobs.rules.flags:
        total = np.delete(billed, gpus, axis=1).max(axis=1) + billed[:, gpus]
    else:
        total = billed.max(axis=1) if "MAX_TRES" in jobs.rules.flags else billed.sum(axis=1)
    charged: Float64s = total * jobs.each(lambda g: jobs.rules.qos(g.qos).get("UsageFactor", 1))
    return charged


def multifactor(
    workload: Workload,
    jobs: Jobs,
    sizes: Sizes,
    usage: dict[Association, float],
    precedence: Int32s | None,
    resets: Int64s | None,
) -> Multifactor:
    rules, associations = jobs.rules, jobs.accounts.associations
    number, parents = share_tree(jobs.accounts)
    first_named = {place: each for each, place in reversed(number.items())}
    members = [first_named[place] for place in range(len(parents))]
    shares = np.array([associations[each].get("Fairshare", 1) for each in members], np.int64)
    shares[shares == USES_PARENT] = SHARES_OF_PARENT
    half_life = rules.parameters.get("PriorityDecayHalfLife", WEEK)
    for each in sorted(usage.keys() - number.keys()) if rules.accounts else ():
        cause = "associations that slurm.usage has but slurm.accounts lacks, which are left out"
        jobs.findings.add(cause, each.user or each.account, usage[each] > 0)
    is_cleared = rules.parameters.get("PriorityUsageResetPeriod") == "now"
    return Multifactor(
        parent=np.array(parents, np.int32),
        shares=shares,
        is_user=np.array([bool(each.user) for each in members]),
        association_of=jobs.each(lambda group: number[group.association], np.int32),
        billing=billing(jobs, sizes.held),
        terms=fixed_terms(workload, jobs, sizes),
        precedence=precedence,
        age_weight=float(rules.weight("PriorityWeightAge")),
        fair_share_weight=float(rules.weight("PriorityWeightFairshare")),
        max_age=microseconds(rules.parameters.get("PriorityMaxAge", WEEK)),
        period=microseconds(rules.parameters.get("PriorityCalcPeriod", 300)),
        half_life=0 if half_life == inf else microseconds(half_life),
        fair_tree=not {"NO_FAIR_TREE", "DEPTH_OBLIVIOUS"} & rules.flags,
        dampening=float(rules.parameters.get("FairShareDampeningFactor", 1)),
        accrues_always="ACCRUE_ALWAYS" in rules.flags,
        usage=usage_at_start(usage, number, parents) if usage and not is_cleared else None,
        resets=resets,
    )
