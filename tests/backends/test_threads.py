"""Every shape of kernel gives the CPU's bits, when its real PTX runs on the emulator."""

from cProfile import Profile
from dataclasses import replace
from itertools import compress, cycle

import pytest

from gpuacs.backends import cpu, gpu
from gpuacs.backends.comparison import ReferenceBatch, differing_field
from gpuacs.backends.gpu_shapes import NARROW, SINGLE, WIDE, ShapeRace
from gpuacs.backends.layout import word_of
from gpuacs.backends.samples import OTHERS, RANKINGS, paper_world, sample_worlds
from gpuacs.engine import loop
from gpuacs.engine.codes import NEVER, NONE, Cause, Dispatch, Status, Stop
from gpuacs.engine.network.fat_tree_together import book_until_blocked
from gpuacs.engine.parts import ALL, CORES_ONLY, HOOKS, USERS, Part, union
from gpuacs.engine.placement.boxes import FEWEST_SERVERS
from gpuacs.engine.placement.choose import choose_together
from tests.emulator.bounds import sizes_in
from tests.emulator.device import KernelError
from tests.emulator.fixtures import IN_A_THREAD, IN_MANY_WARPS
from tests.emulator.stand_in import cupy
from tests.policies.examples import PLUGIN

# The first needs a large data centre, the second the host, and the others a user's function.
SAMPLED = ALL & ~(CORES_ONLY | Part.STEPPING | USERS | Part.OWN_VIEWS)
FOR_SEVERAL_THREADS = {choose_together, book_until_blocked}


def samples(requests=16, parts=ALL):
    """So few requests make no long queue, so here any queue or profile is searched by its index."""
    worlds = sample_worlds(requests=requests, parts=parts)
    for world in worlds:
        if world.index_settings.long_queue != NEVER:
            world.index_settings = replace(world.index_settings, long_queue=2)
        if Part.RESERVE in Part(world.parts):
            world.reservations.holes.long_profile = 2
    return worlds


def one_for_each_part(worlds):
    firsts = {[part in Part(world.parts) for world in worlds].index(True) for part in SAMPLED}
    return [worlds[index] for index in sorted(firsts)]


def causes(world):
    return set(world.logs.attempts.cause[: world.logs.attempts.count])


def moved_pods(world):
    return world.logs.migrations.pod[: world.logs.migrations.count]


def outlasts_a_plan(world):
    log = world.logs.attempts
    return (log.end - log.start > world.requests.walltime[log.request])[: log.count].any()


def backfills(world):
    """Whether a request started while one that is ahead of it in a fixed order waited."""
    time, rank = world.schedule.decided_at, world.queue.rank
    started = (world.schedule.status == Status.STARTED).nonzero()[0]
    return not world.policy.priority and any(
        ((rank < rank[each]) & (world.requests.submit <= time[each]) & (time > time[each])).any()
        for each in started
    )


def test_the_samples_have_every_part_and_put_it_to_work():
    cpu.run(worlds := samples())
    assert union(world.parts for world in worlds) == SAMPLED
    assert {world.done for world in worlds} == {Stop.FINISHED}

    def dispatches(happens):
        return {Dispatch(world.policy.dispatch) for world in worlds if happens(world)}

    planning = {Dispatch.EASY, Dispatch.RESERVE}
    assert dispatches(lambda world: (moved_pods(world) != NONE).any()) > planning
    assert dispatches(lambda world: (moved_pods(world) == NONE).any()) > planning
    assert dispatches(lambda world: Cause.OVERRUN in causes(world)) > planning
    assert dispatches(lambda world: Cause.FAILED in causes(world)) > planning
    assert (
        dispatches(lambda world: world.interference.classes and outlasts_a_plan(world)) > planning
    )
    assert dispatches(lambda world: world.options.jobs and backfills(world)) > planning


@pytest.mark.filterwarnings("error")
def test_one_thread_calls_every_hook_and_gives_the_compiled_result(monkeypatch):
    cpu.run(expected := samples())
    worlds = samples()
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    with Profile(subcalls=False, builtins=False) as profile:
        cpu.run(worlds)
    assert set(map(differing_field, worlds, expected)) == {None}
    called = {entry.code for entry in profile.getstats()}
    idle = [hook for hook in HOOKS if hook.part in SAMPLED and hook.__code__ not in called]
    assert set(idle) == {loop.missing_part} | FOR_SEVERAL_THREADS


@pytest.fixture
def check(monkeypatch):
    """Runs worlds on the emulator, with each array's exact bounds, and compares with the CPU."""

    def check(worlds, threads, plugin=None):
        reference = ReferenceBatch.of(worlds)
        monkeypatch.setattr(cupy, "exact_sizes", sizes_in(worlds))
        result = gpu.run_batch(replace(reference.batch, plugin=plugin), None, True, None, threads)
        assert set(result.done) == {Stop.FINISHED}
        assert reference.difference(result) is None
        return result

    return check


def test_a_warp_for_each_run_gives_the_cpus_result_with_every_part(device, check):
    check(samples(), NARROW)
    assert 0 < device.counts["alone"] < device.counts["issued"]


def test_the_order_of_the_threads_changes_nothing(device, check):
    device.backwards = True
    check(one_for_each_part(samples()), NARROW)


def test_a_thread_for_each_run_gives_the_cpus_result(device, check):
    worlds = samples(parts=IN_A_THREAD.parts) + samples(40, IN_A_THREAD.parts)
    assert len(worlds) > 32
    assert len(worlds) % 32 > 0  # so the last block has idle threads
    check(worlds, SINGLE)


def test_many_warps_for_each_run_give_the_cpus_result(old_device, check):
    worlds = [paper_world(12, 90, 1, "topsis"), *samples(8, IN_MANY_WARPS.parts)[::3]]
    assert Part.AHP_PUBLISHED in union(world.parts for world in worlds)
    check(worlds, WIDE, PLUGIN)


def test_a_users_placement_gives_the_cpus_result(old_device, check):
    worlds = sample_worlds(requests=14, parts=IN_MANY_WARPS.parts, plugin=PLUGIN)
    assert USERS | Part.OWN_VIEWS in union(world.parts for world in worlds)
    check(worlds, WIDE, PLUGIN)


def test_threads_share_the_retries_of_a_congested_network(device, check):
    """Under `immediate` dispatch, requests keep coming when the links are full."""
    worlds = sample_worlds(requests=120, parts=ALL)
    worlds = [world for world in worlds if world.policy.dispatch == Dispatch.IMMEDIATE]
    tables = check(worlds, NARROW).tables
    has_retried = [table[word_of("scratch", "retry", "pods")] > 0 for table in tables]
    placements = {world.policy.placement for world in compress(worlds, has_retried)}
    assert placements >= {*RANKINGS, *OTHERS}


def test_threads_that_score_afresh_agree_with_one_that_mends_its_last_scores(device, check):
    check(sample_worlds(k=8, requests=120)[:1], NARROW)


def test_runs_may_change_their_shape_between_any_two_slices(device, check, monkeypatch):
    """A single thread caches AHP's priorities, which a warp leaves out of date."""
    shapes, steps = cycle([SINGLE, NARROW]), cycle([1, 9, 2, 3, 1, 40, 5])
    monkeypatch.setattr(ShapeRace, "shape", property(lambda _: next(shapes)))
    monkeypatch.setattr(gpu, "shapes_for", lambda *_: [NARROW, SINGLE])
    monkeypatch.setattr(gpu, "next_steps", lambda *_: next(steps))
    large = paper_world(20, 60, 20, "topsis")
    seen = large.live.seen  # as if so many servers had been used that the CPU ranks them by blocks
    seen.count, seen.repeats = FEWEST_SERVERS, large.cluster.servers - FEWEST_SERVERS
    worlds = [large, sample_worlds(k=8, requests=120)[0], *samples(parts=IN_A_THREAD.parts)]
    result = check(worlds, None)
    assert result.tables[1][word_of("scratch", "priorities", "changes")] > 0


def test_the_emulator_notices_an_array_that_is_one_item_too_short(device, check):
    (world,) = samples()[:1]
    world.schedule.decided_at = world.schedule.decided_at[:-1]
    with pytest.raises(KernelError, match=r"byte 120 of schedule\.decided_at in run 0"):
        check([world], NARROW)
