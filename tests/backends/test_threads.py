"""The engine as a GPU block runs it, emulated: plain Python threads that meet at real barriers."""

import sys
from cProfile import Profile
from dataclasses import replace

import pytest

from gpuacs.backends import cpu
from gpuacs.backends.batch import Batch
from gpuacs.backends.comparison import ReferenceBatch
from gpuacs.backends.machine import symbol_of
from gpuacs.backends.samples import sample_worlds
from gpuacs.engine import loop
from gpuacs.engine.codes import NEVER, NONE, Cause, Dispatch, Status, Stop
from gpuacs.engine.parts import ALL, HOOKS, USERS, Part, union

greenlet = pytest.importorskip("greenlet")

# No GPU has the first two, and tests/policies runs a user's function on these threads.
SAMPLED = ALL & ~(Part.BLOCKS | Part.STEPPING | USERS | Part.OWN_VIEWS)


class Block:
    """Runs one thread at a time between barriers, so a race shows in one order or the other."""

    def __init__(self, monkeypatch, threads, backwards):
        self.order = range(threads)[:: -1 if backwards else 1]
        self.current, self.passed = 0, {}
        primitives = {
            "thread_index": lambda: self.current,
            "thread_count": lambda: threads,
            "barrier": self.barrier,
            "sum_of_threads": lambda value: sum(self.of_all(value)),
            "max_of_threads": lambda value: max(self.of_all(value)),
        }
        for name, module in list(sys.modules.items()):
            if name.startswith("gpuacs.engine.") and name != "gpuacs.engine.language":
                for primitive in primitives.keys() & vars(module).keys():
                    monkeypatch.setattr(module, primitive, primitives[primitive])

    def barrier(self):
        frame, calls = sys._getframe(1), []
        while frame:
            calls.append((frame.f_code.co_name, frame.f_lineno))
            frame = frame.f_back
        greenlet.getcurrent().parent.switch(tuple(calls))

    def of_all(self, value):
        mine = self.passed.setdefault(self.current, [])
        mine.append(value)
        self.barrier()
        return [theirs[len(mine) - 1] for theirs in self.passed.values()]

    def launch(self, world, steps):
        threads = {i: greenlet.greenlet(lambda: loop.advance(world, steps)) for i in self.order}
        while True:
            reached = set()
            for self.current, thread in threads.items():
                reached.add(thread.switch())
            assert len(reached) == 1, "threads wait at different barriers"
            if reached == {None}:
                return

    def finish(self, worlds):
        for world in worlds:
            while not world.done:
                self.launch(world, steps=7)


def samples(requests=16):
    """So few requests make no long queue, so here any queue is searched by its index."""
    worlds = sample_worlds(requests=requests, parts=ALL)
    for world in worlds:
        if world.index_settings.long_queue != NEVER:
            world.index_settings = replace(world.index_settings, long_queue=2)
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
    reference, worlds = ReferenceBatch.of(samples()), samples()
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    with Profile(subcalls=False, builtins=False) as profile:
        cpu.run(worlds)
    assert reference.difference(Batch.pack(worlds)) is None
    called = {entry.code for entry in profile.getstats()}
    idle = [hook for hook in HOOKS if hook.part in SAMPLED and hook.__code__ not in called]
    assert [symbol_of(hook) for hook in idle] == [symbol_of(loop.missing_part)]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize(("threads", "chosen"), [(3, list), (33, one_for_each_part)])
def test_any_number_of_threads_gives_the_compiled_result(monkeypatch, threads, chosen, backwards):
    reference, worlds = ReferenceBatch.of(chosen(samples())), chosen(samples())
    Block(monkeypatch, threads, backwards).finish(worlds)
    assert reference.difference(Batch.pack(worlds)) is None


def test_threads_that_score_afresh_agree_with_one_that_mends_its_last_scores(monkeypatch):
    def ahp_world():
        return sample_worlds(k=8, requests=120)[:1]

    reference, worlds = ReferenceBatch.of(ahp_world()), ahp_world()
    Block(monkeypatch, 2, backwards=False).launch(worlds[0], steps=10**6)
    assert reference.difference(Batch.pack(worlds)) is None
