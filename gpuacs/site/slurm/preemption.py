"""Who may preempt whom, and what goes before priority in the order of the queue."""

import numpy as np

from gpuacs.build.site import Mask, Preemption
from gpuacs.engine.codes import Preempted
from gpuacs.engine.language import Int32s, Int64s
from gpuacs.formats.slurm.keys import Settings
from gpuacs.site.slurm.jobs import Group, Jobs
from gpuacs.site.slurm.rules import Rules, microseconds

REQUEUE_DELAY = 120  # seconds, for which Slurm's credentials stay valid


def mode_of(rules: Rules, own: Settings) -> Preempted:
    """Return what becomes of a victim, given the settings of its partition or QOS."""
    words = {*own.get("PreemptMode", ())} - {"cluster", "gang", "within", "priority"}
    words = words or {*rules.parameters.get("PreemptMode", ())}
    if "cancel" in words or ("requeue" in words and not rules.parameters.get("JobRequeue", True)):
        return Preempted.CANCEL
    if "suspend" in words:
        return Preempted.SUSPEND
    return Preempted.REQUEUE if words & {"requeue", "on"} else Preempted.NONE


def default_mode(rules: Rules) -> Preempted:
    """Return the cluster's mode, or if it has none, the first that a partition or QOS has."""
    if rules.preempt_type == "none":
        return Preempted.NONE
    owners = rules.partitions
    if rules.preempt_type == "qos":
        owners = rules.accounts.qos if rules.accounts else {}
    modes = (mode_of(rules, each) for each in ({}, *owners.values()))
    return next(filter(None, modes), Preempted.NONE)


def tiers(jobs: Jobs) -> Int64s:
    return jobs.each(lambda group: jobs.partition(group).get("PriorityTier", 1), np.int64)


def ranks(values: Int64s) -> Int32s:
    return np.unique(values, return_inverse=True)[1].astype(np.int32)


def qos_levels(jobs: Jobs) -> tuple[Int32s, Mask]:
    """Number the jobs' QOS by rising priority. Return each job's, and which may preempt which."""
    qos = jobs.rules.qos
    names = sorted({each.qos for each in jobs.groups}, key=lambda n: (qos(n).get("Priority", 0), n))
    level = {name: place for place, name in enumerate(names)}
    may_preempt = np.zeros((len(names), len(names)), bool)
    for name in names:
        victims = (level.keys() & qos(name).get("Preempt", ())) - {name}
        may_preempt[level[name], [level[each] for each in victims]] = True
    return jobs.each(lambda group: level[group.qos], np.int32), may_preempt


def preemption(jobs: Jobs) -> Preemption | None:
    rules = jobs.rules
    if not default_mode(rules):
        return None
    by_qos = rules.preempt_type == "qos"
    level, may_preempt = qos_levels(jobs) if by_qos else (ranks(tiers(jobs)), None)

    def mode(group: Group) -> Preempted:
        return mode_of(rules, rules.qos(group.qos) if by_qos else jobs.partition(group))

    def exempt(group: Group) -> int:
        owners = [*(settings for _, settings in jobs.ordered_qos(group)), rules.parameters]
        seconds = next((e["PreemptExemptTime"] for e in owners if "PreemptExemptTime" in e), 0)
        return microseconds(seconds) if np.isfinite(seconds) else 0

    safe, modes = jobs.each(exempt, np.int64), jobs.each(mode, np.int8)
    delay = rules.options.get("requeue_delay", REQUEUE_DELAY)
    is_exposed = level < level.max(initial=0)
    if may_preempt is not None:
        is_exposed = np.isin(level, may_preempt.nonzero()[1])
    is_uniform = (modes[is_exposed] == default_mode(rules)).all()  # so a scenario can change it
    return Preemption(
        level=level,
        may_preempt=may_preempt,
        modes=None if is_uniform else modes,
        exempt=safe if safe.any() else None,
        requeue_delay=microseconds(delay) if (modes == Preempted.REQUEUE).any() else 0,
        youngest_first=bool(rules.options.get("preempt_youngest_first"))
        or "youngest_first" in rules.parameters.get("PreemptParameters", ()),
    )


def precedence(jobs: Jobs, rule: Preemption | None, is_reserved: Mask) -> Int32s | None:
    """Rank the jobs by what Slurm compares first: preemption, a reservation, and the tier.

    Slurm compares two jobs by preemption only if one may preempt the other, which is no total
    order. Here a QOS is ranked by the longest chain of those that may preempt it.
    """
    tier = ranks(tiers(jobs)).astype(np.int64)
    first = np.zeros_like(tier) if rule is None else rule.level.astype(np.int64)
    if rule and rule.may_preempt is not None:
        depth = np.zeros(len(rule.may_preempt), np.int64)
        for _ in depth:  # Slurm refuses a loop, but a file may have one
            deeper = (rule.may_preempt * (depth[:, None] + 1)).max(axis=0)
            if np.array_equal(deeper, depth):
                break
            depth = deeper
        first = -depth[rule.level]
    ranked = ranks((first * 2 + is_reserved) * (tier.max(initial=0) + 1) + tier)
    return ranked if ranked.any() else None
