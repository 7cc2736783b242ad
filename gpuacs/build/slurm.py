"""The state of the dispatch and the placement `slurm` before the first event."""

from dataclasses import fields

import numpy as np

from gpuacs.build.memory import Allocator, aligned, blank, int32s, int64s
from gpuacs.build.partitions import bitmaps, words_for
from gpuacs.build.problem import Problem
from gpuacs.build.site import Passes, RecordedPasses, Site, Switches
from gpuacs.engine.codes import NEVER, SlurmPass
from gpuacs.engine.language import Int8s, Int64s
from gpuacs.engine.state.slurm import (
    NodeChoice,
    NodeLayout,
    PassSettings,
    Plan,
    RunningJobs,
    SlurmState,
    Timers,
)

# The settings in which 0 is a value like any other. In the rest it is no limit, or no such pass.
MAY_BE_0 = (
    *("batch_sched_delay", "assoc_limit_stop", "bf_window", "bf_window_linear"),
    *("bf_min_age_reserve", "bf_min_prio_reserve"),
)
APART = 127  # the distance between leaves that have no common ancestor


def layout_of(cpu: Int64s, weight: Int64s, switches: Switches | None) -> NodeLayout:
    words, of_weight = words_for(len(weight)), np.unique(weight)[:, None] == weight
    changes = np.append(np.flatnonzero(np.diff(cpu)) + 1, len(cpu)).astype(np.int32)
    plain = {
        "words": words,
        "weights": len(of_weight),
        "of_weight": bitmaps(of_weight),
        "cpu_before": np.append(0, np.cumsum(cpu)),
        "alike_until": np.repeat(changes, np.diff(changes, prepend=0)),
    }
    if not switches:
        return blank(NodeLayout, **plain)
    order = np.argsort(switches.level, kind="stable")
    members, level = switches.members[order], switches.level[order].astype(np.int32)
    below, leaves = bitmaps(members).reshape(len(order), words), members[level == 0]
    has_leaf = (~members).astype(np.float32) @ leaves.T.astype(np.float32) == 0
    distance = np.full((len(leaves), len(leaves)), APART, np.int8)
    for switch in reversed(range(len(order))):
        distance[np.ix_(has_leaf[switch], has_leaf[switch])] = min(2 * level[switch], APART)
    is_within = has_leaf.astype(np.float32) @ (~has_leaf).T.astype(np.float32) == 0
    is_above = is_within & (level[:, None] < level)
    parent = np.where(is_above.any(axis=1), is_above.argmax(axis=1), np.arange(len(order)))
    return NodeLayout(
        **plain,  # type: ignore[arg-type]
        switches=len(order),
        leaves=len(leaves),
        below=below.ravel(),
        first_word=(below != 0).argmax(axis=1).astype(np.int32),
        end_word=(words - (below != 0)[:, ::-1].argmax(axis=1)).astype(np.int32),
        parent=parent.astype(np.int32),
        distance=distance.ravel(),
    )


def new_node_choice(problem: Problem) -> NodeChoice:
    site, servers = problem.rules, problem.packed.cluster.servers
    weight = int64s(servers) if site.node_weight is None else site.node_weight
    layout = layout_of(problem.packed.datacenter.cpu, weight, site.switches)
    return NodeChoice(
        components=problem.eligibility.components(),
        layout=layout,
        usable=aligned(int64s(layout.words)),
        in_use=int64s(layout.words),
        free_cpu=int64s(servers),
        lightest=int64s(layout.words),
        chosen=int32s(problem.requests.most_pods),
        run_first=int32s(servers),
        run_length=int32s(servers),
        run_cpu=int64s(servers),
        runs_of_length=int32s(servers + 1),
        usable_below=int32s(layout.switches),
        remoteness=int32s(layout.leaves),
    )


def in_order(recorded: RecordedPasses | None) -> tuple[Int64s, Int8s]:
    """Return the times of the recorded passes, followed by NEVER, and their kinds."""
    lists = (recorded.main, recorded.full, recorded.backfill) if recorded else [int64s(0)] * 3
    kinds = np.repeat([SlurmPass.MAIN, SlurmPass.FULL, SlurmPass.BACKFILL], [*map(len, lists)])
    times = np.concatenate(lists).astype(np.int64)
    order = np.argsort(times, kind="stable")
    return np.append(times[order], NEVER), kinds[order].astype(np.int8)


def is_timed(site: Site) -> bool:
    """Whether the site has a limit on the time ahead, or exempts young jobs from preemption."""
    exempt = site.preemption.exempt if site.preemption else None
    has_ahead = site.limits is not None and np.isfinite(site.limits.most_ahead).any()
    return bool(has_ahead or (exempt is not None and exempt.any()))


def pack_passes(problem: Problem) -> PassSettings:
    passes, partitions, user = (
        problem.rules.passes,
        problem.eligibility.partitions,
        problem.workload.user,
    )
    if not (passes.sched_interval or passes.bf_interval):
        raise ValueError("with neither a main nor a backfill scheduler, no job would start")
    names = {each.name for each in fields(Passes)} & {each.name for each in fields(PassSettings)}
    given = {name: int(getattr(passes, name)) for name in names}
    if user is None or not passes.bf_max_job_user:
        user = int32s(problem.requests.count * bool(passes.bf_max_job_user))
    recorded_time, recorded_kind = in_order(passes.recorded)
    return PassSettings(
        **{name: value if value or name in MAY_BE_0 else NEVER for name, value in given.items()},
        is_pruned=1,
        is_timed=int(is_timed(problem.rules)),
        partitions=len(partitions.members),
        partition_of=partitions.partition_of,
        members=bitmaps(partitions.members),
        users=int(user.max(initial=-1)) + 1,
        user_of=user,
        is_recorded=int(passes.recorded is not None),
        recorded_time=recorded_time,
        recorded_kind=recorded_kind,
    )


def no_running_jobs(problem: Problem, memory: Allocator) -> RunningJobs:
    requests, servers = problem.requests, problem.packed.cluster.servers
    entries = len(requests.pod_gpu)
    if least := int(requests.cpu.pod_min.min()) if entries else 0:  # no more pods can run at once
        entries = min(entries, problem.packed.cluster.total_cpu // least)
    bits, cpu, ram, gpu = (memory.zeros(entries, np.int64) for _ in range(4))
    return RunningJobs(
        idle=aligned(bitmaps(np.ones((1, servers), bool))),
        shared=aligned(int64s(words_for(servers))),
        request=memory.zeros(requests.count, np.int32),
        end=memory.zeros(requests.count, np.int64),
        is_victim=memory.zeros(requests.count, np.int8),
        listed_end=memory.zeros(requests.count, np.int64),
        first_entry=memory.zeros(requests.count + 1, np.int32),
        word=memory.zeros(entries, np.int32),
        bits=bits,
        cpu=cpu,
        ram=ram,
        gpu=gpu,
        pods_left=int32s(servers),
        last_entry=int32s(servers),
    )


def new_slurm_state(problem: Problem, memory: Allocator) -> SlurmState:
    settings, words = pack_passes(problem), words_for(problem.packed.cluster.servers)
    promises = min(settings.bf_max_job_test, problem.requests.count)
    slices = min(2 * promises, settings.bf_window // settings.bf_resolution) + 3
    rows, unpromised = np.arange(slices + 1, dtype=np.int32), memory.zeros(slices * words, np.int64)
    up, open_now, left, taken = (aligned(int64s(words)) for _ in range(4))
    return SlurmState(
        settings=settings,
        timers=Timers(),
        running=no_running_jobs(problem, memory),
        plan=Plan(int64s(slices + 2), rows, unpromised),
        up=up,
        open=open_now,
        left=left,
        taken=taken,
        is_closed=np.zeros(settings.partitions, np.int8),
        tested_in=int64s(settings.partitions),
        promised_in=int64s(settings.partitions),
        tested_of=int64s(settings.users),
    )
