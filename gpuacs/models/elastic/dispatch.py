"""A pass over the waiting jobs: choose options, start those that fit, and speed up the longest."""

import numpy as np

from gpuacs.engine.codes import NONE, Status
from gpuacs.engine.language import compiled
from gpuacs.models.elastic.booking import can_reserve, occupy, reserve
from gpuacs.models.elastic.placement import place, size
from gpuacs.models.elastic.world import JobList, Mode, Order, World


@compiled
def append(jobs: JobList, job: int) -> None:
    jobs.job[jobs.count] = job
    jobs.count += 1


@compiled
def reject(world: World, job: int, reason: int) -> None:
    world.schedule.status[job], world.schedule.decided_at[job] = reason, world.now
    world.schedule.rejected += 1


@compiled
def reservation(world: World, job: int) -> int:
    """For each VM, at the job's present option."""
    return 0 if world.policy.mode == Mode.SHARED else world.jobs.bandwidth[world.pace.option[job]]


@compiled
def is_in_time(world: World, job: int) -> bool:
    """Whether a job that starts now can meet its deadline. If it may, it moves up until it can."""
    jobs, option = world.jobs, world.pace.option
    left = jobs.deadline[job] - world.now
    if world.policy.mode == Mode.ELASTIC:
        while jobs.time[option[job]] > left and option[job] + 1 < jobs.first_option[job + 1]:
            option[job] += 1
    return jobs.time[option[job]] <= left


@compiled
def priority(world: World, job: int) -> float:
    """The highest is tried first, and of equals the first to arrive."""
    jobs, order = world.jobs, world.policy.order
    left = np.float64(jobs.deadline[job] - world.now)
    if order == Order.REWARD_PER_TIME_LEFT:
        return jobs.reward[job] / left
    if order == Order.REWARD_PER_WORK:
        return jobs.reward[job] / (size(world, job) * np.float64(jobs.time[world.pace.option[job]]))
    if order == Order.REWARD:
        return jobs.reward[job]
    return -left if order == Order.DEADLINE else 0.0


@compiled
def free_slots(world: World) -> int:
    return world.usage.free_slots[world.tree.first_node[world.tree.levels]]


@compiled
def open_pass(world: World, first_untried: int) -> None:
    """Reject the jobs that are too late, and list those of the rest that may fit."""
    waiting, kept, free = world.waiting, 0, free_slots(world)
    for position in range(waiting.count):
        job = int(waiting.job[position])
        if world.schedule.status[job] != Status.WAITING:
            continue
        if not is_in_time(world, job):
            reject(world, job, Status.DEADLINE)
            continue
        waiting.job[kept] = job
        kept += 1
        if job >= first_untried and size(world, job) <= free:
            world.priority[job] = priority(world, job)
            append(world.candidates, job)
    waiting.count, world.settled = kept, world.running.count


@compiled
def start(world: World, job: int) -> None:
    schedule = world.schedule
    schedule.status[job], schedule.decided_at[job] = Status.STARTED, world.now
    schedule.order[job] = schedule.started
    schedule.started += 1
    occupy(world, job, 1)
    reserve(world, job, reservation(world, job))
    world.pace.finish[job] = world.now + world.jobs.time[world.pace.option[job]]
    append(world.running, job)


@compiled
def try_next(world: World) -> None:
    """Try the first candidate, and drop those that now cannot fit.

    If a job does not fit, nor does one with at least its VMs and at least its bandwidth.
    """
    candidates = world.candidates
    best = int(candidates.job[0])
    for position in range(1, candidates.count):
        if world.priority[candidates.job[position]] > world.priority[best]:
            best = int(candidates.job[position])
    vms, bandwidth = size(world, best), reservation(world, best)
    if place(world, best, bandwidth):
        start(world, best)
        vms, bandwidth = free_slots(world) + 1, 0
    kept = 0
    for position in range(candidates.count):
        job = int(candidates.job[position])
        if job != best and (size(world, job) < vms or reservation(world, job) < bandwidth):
            candidates.job[kept] = job
            kept += 1
    candidates.count = kept


@compiled
def speed_up_longest(world: World) -> bool:
    """Move the longest job of this pass up one option, if that can help and its links allow."""
    jobs, pace, longest = world.jobs, world.pace, NONE
    for position in range(world.settled, world.running.count):
        job = int(world.running.job[position])
        if longest == NONE or pace.finish[job] > pace.finish[longest]:
            longest = job
    if longest == NONE:
        return False
    option = pace.option[longest]
    if jobs.time[option] == jobs.time[jobs.first_option[longest + 1] - 1]:
        return False
    more = jobs.bandwidth[option + 1] - jobs.bandwidth[option]
    if not can_reserve(world, longest, more):
        return False
    reserve(world, longest, more)
    pace.option[longest], pace.finish[longest] = option + 1, world.now + jobs.time[option + 1]
    return True
