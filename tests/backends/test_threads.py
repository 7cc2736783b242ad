"""The engine as a GPU block runs it, emulated: plain Python threads that meet at real barriers."""

import sys

import pytest

from gpuacs.backends.batch import Batch
from gpuacs.backends.comparison import Trial
from gpuacs.build.samples import sample_worlds
from gpuacs.engine import loop
from gpuacs.engine.features import CORE

greenlet = pytest.importorskip("greenlet")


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


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("threads", "backwards", "requests", "every"),
    [(1, False, 30, 1), (3, False, 24, 1), (3, True, 24, 1), (33, False, 16, 5), (33, True, 16, 5)],
)
def test_any_number_of_threads_gives_the_compiled_result(
    monkeypatch, threads, backwards, requests, every
):
    trial = Trial.of(sample_worlds(requests=requests, features=~CORE)[::every])
    worlds = sample_worlds(requests=requests, features=~CORE)[::every]
    block = Block(monkeypatch, threads, backwards)
    for world in worlds:
        while not world.done:
            block.launch(world, steps=7)
    assert trial.difference(Batch.pack(worlds)) is None


def test_threads_that_score_afresh_agree_with_one_that_mends_its_last_scores(monkeypatch):
    def ahp_world():
        return sample_worlds(k=8, requests=120)[:1]

    trial, worlds = Trial.of(ahp_world()), ahp_world()
    Block(monkeypatch, 2, backwards=False).launch(worlds[0], steps=10**6)
    assert trial.difference(Batch.pack(worlds)) is None
