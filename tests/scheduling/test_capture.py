"""A dispatch's classes, objects and state are written out whole, and are fresh in each run."""

import pickle

import pytest

import gpuacs
from gpuacs.policies import files
from gpuacs.policies.capture import capture

PROGRAM = '''
from __future__ import annotations
import abc, collections, enum, functools, heapq
from dataclasses import dataclass, field
from typing import NamedTuple
import numpy as np

class Mode(enum.Enum):
    FAST = 1

class Pair(NamedTuple):
    one: int
    other: int = 2
    def total(self):
        return self.one + self.other

@dataclass(order=True)
class Entry:
    key: float
    notes: list[str] = field(default_factory=list, compare=False)
    def __post_init__(self):
        self.notes.append("made")

class Base(abc.ABC):
    """Its text has
    two lines."""
    __slots__ = ("__hidden",)
    def __init__(self):
        self.__hidden = len("""a
b""")
    @property
    def hidden(self):
        return self.__hidden
    @hidden.setter
    def hidden(self, value):
        self.__hidden = value
    @abc.abstractmethod
    def schedule(self, state): ...

def counter():
    count = 0
    def more():
        nonlocal count
        count += 1
        return count
    return more

MORE, CALLS = counter(), collections.defaultdict(lambda: 10)

class Mine(Base):
    SCALE = np.array([2.0])
    def __init__(self, depth=1):
        super().__init__()
        self.heap, self.mode = [Entry(5)], Mode.FAST
    @staticmethod
    def twice(x):
        return 2 * x
    @classmethod
    def scale(cls):
        return float(cls.SCALE[0])
    @functools.cached_property
    def pair(self):
        return Pair(1)
    def schedule(self, state):
        heapq.heappush(self.heap, Entry(state))
        self.hidden += 1
        CALLS["all"] += 1
        sizes = self.twice(self.hidden), self.scale(), self.pair.total(), CALLS["all"], MORE()
        return self.heap[0].key, self.heap[0].notes, self.mode is Mode.FAST, *sizes

trained = Mine()
trained.heap = [Entry(0)]
'''


@pytest.mark.parametrize(("name", "least"), [("Mine", 1), ("trained", 0)])
def test_classes_and_their_objects_keep_their_meaning(tmp_path, name, least):
    (file := tmp_path / "mine.py").write_text(PROGRAM)
    code = pickle.loads(pickle.dumps(files.load(file, name, "dispatch")))
    assert code == files.load(file, name, "dispatch")
    (copy := tmp_path / code.file_name).write_text(code.source)
    stored = files.load(copy, code.name, "dispatch")
    assert (stored, stored.parameters) == (code, {"depth": 1} if name == "Mine" else {})
    for each in (code, code, stored):
        policy = each.traceable_value()
        policy = policy() if name == "Mine" else policy
        assert policy.schedule(1) == (least, ["made"], True, 8, 2.0, 3, 11, 1)


def test_an_edit_of_a_method_gives_other_code(tmp_path):
    codes = set()
    for text in (PROGRAM, PROGRAM + "# a comment", PROGRAM.replace("2 * x", "3 * x")):
        (file := tmp_path / "mine.py").write_text(text)
        codes.add(files.load(file, "Mine", "dispatch"))
    assert len(codes) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("class mine: pass", "has no function, or class with a method schedule, named mine"),
        ("def mine(): pass", "a dispatch function takes state"),
        ("ALL = (n for n in [1])\ndef mine(state): next(ALL)", "uses ALL, a generator that cannot"),
    ],
)
def test_what_is_no_dispatch_is_refused(tmp_path, text, message):
    (file := tmp_path / "mine.py").write_text(text)
    with pytest.raises(gpuacs.InputError, match=message):
        files.load(file, "mine", "dispatch")


@pytest.mark.parametrize("names", [{}, {"__name__": "__main__"}], ids=["exec", "prompt"])
def test_a_class_without_source_is_kept_too(names):
    exec(
        "class Base:\n    def __init__(self): self.calls = 4\n"
        "class Mine(Base):\n    def __init__(self): super().__init__()\n"
        "    def schedule(self, state): return self.calls + state\n",
        names,
    )
    assert capture(names["Mine"], "dispatch").traceable_value()().schedule(1) == 5
