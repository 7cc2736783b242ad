"""Python as people write it gives the same score, kept as source and compiled."""

import math
from dataclasses import dataclass
from enum import Enum, IntEnum
from functools import partial
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
import pytest

import gpuacs
from gpuacs.build.plugin import OwnFunction, Plugin
from gpuacs.engine.placement.own.views import Pod, Server
from gpuacs.policies import files
from gpuacs.policies.capture import capture
from tests.cases import fat_tree, job, simulate, values


class Aim(Enum):
    SPREAD = "spread"
    PACK = "pack"


class Size(IntEnum):
    LARGE = 2


class Weights(NamedTuple):
    cpu: float
    ram: float = 3.0


@dataclass
class Settings:
    factor: float


def times(factor):
    return lambda value: factor * value


AIM, WEIGHTS, SETTINGS, STEPS = Aim.PACK, Weights(2.0), Settings(4.0), [1, 2.5]
TWICE, THRICE, HALF = times(2), times(3), partial(lambda by, value: value / by, 2)
TABLE = np.zeros(16)


def terms(one):
    records = (AIM == Aim.PACK) + one * Size.LARGE + WEIGHTS.cpu * WEIGHTS.ram + SETTINGS.factor
    lists = STEPS[one] + [0.25, 0.5][one] + max([one, 2])
    functions = TWICE(one) + THRICE(one) + HALF(4 * one)
    maths = 2**-one + pow(2, -one) + 0.5**one + math.log(4 * one, 2) + float(one > 0)
    numpy = np.clip(one, 2, 3) + np.floor(-one / 2) + np.ceil(one / 2) + np.sign(-3 * one)
    return records + lists + functions + maths + numpy  # 13 + 5 + 7 + 4.5 + 1


def score(server, pod, wanted, stride=0.0):
    TABLE[int(stride) * server.number]
    return server.number == 7 and terms(pod.request_pods) == wanted


SCORE = partial(score, wanted=30.5)


def placed(**parameters):
    result = simulate(fat_tree(4), [job("A", 0, 1, cpu=1)], placement=SCORE, parameters=parameters)
    return values(result.containers, "server", "A")


def test_records_lists_closures_partials_and_powers_keep_their_meaning():
    assert (placed(), placed(wanted=30)) == ([7], [0])


def test_an_index_past_a_table_is_an_error():
    with pytest.raises(gpuacs.InputError, match=r"test_dialect.py:\d+: IndexError"):
        placed(stride=1e10)


def test_its_stored_source_is_the_same_policy(tmp_path):
    code = capture(SCORE, "placement")
    (tmp_path / code.file_name).write_text(code.source)
    assert files.load(tmp_path / code.file_name, code.name, "placement") == code


def test_as_plain_python_a_fault_is_told_with_its_line():
    line = score.__code__.co_firstlineno + 1
    policy, server, pod = SimpleNamespace(parameters=(0, 1)), Server(*[99] * 20), Pod(*[1] * 14)
    with pytest.raises(gpuacs.InputError, match=f"test_dialect.py:{line}: IndexError"):
        Plugin(OwnFunction(capture(SCORE, "placement"))).score(policy, server, pod)


def test_a_server_without_room_is_not_scored(monkeypatch):
    monkeypatch.setenv("NUMBA_DISABLE_JIT", "1")
    jobs = [job(name, time, 9, cpu=3) for time, name in enumerate("AB")]
    result = simulate(
        fat_tree(2, cpu=4), jobs, placement=lambda s, p: math.sqrt(s.free_cpu - p.cpu_min)
    )
    assert result.containers["server"].to_list() == [0, 1]
