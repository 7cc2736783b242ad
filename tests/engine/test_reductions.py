"""The engine's sort, sums, percentiles and random numbers, against NumPy's and Python's."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from gpuacs import Scenario
from gpuacs.backends import cpu
from gpuacs.build.memory import Slab, blank
from gpuacs.build.setup import new_reductions
from gpuacs.engine.codes import Stream
from gpuacs.engine.measure.statistics import percentile, sum_times
from gpuacs.engine.reductions import sort_keys, sum_terms
from gpuacs.engine.state.scratch import Scratch
from gpuacs.engine.world import World
from gpuacs.workload.generator import Random
from tests.cases import container, request
from tests.engine.problems import prepared, result_of


def world_for(count):
    world = blank(World, scratch=blank(Scratch, reductions=new_reductions(count, Slab())))
    return world, world.scratch.reductions


def samples():
    random = np.random.default_rng(1)
    for size in (*range(1, 40), 300):
        yield random.integers(0, 2 ** random.integers(1, 63), size)


def test_the_sort_is_stable_and_takes_keys_as_unsigned():
    for keys in (*samples(), np.array([-1, 5, -(2**63), 0, 5, 2**63 - 1, -1])):
        world, space = world_for(count := len(keys))
        space.keys[:count], space.items[:count] = keys, range(count)
        sort_keys(world, count)
        order = np.argsort(keys.view(np.uint64), kind="stable")
        assert np.array_equal(space.items[:count], order)
        assert np.array_equal(space.keys[:count], keys[order])


def test_percentiles_have_the_bits_of_numpys():
    for times in samples():
        world, space = world_for(count := len(times))
        space.keys[:count] = np.sort(times)
        found = [percentile(world, 0, count, percent) for percent in range(101)]
        assert found == np.percentile(times, range(101)).tolist()


def test_times_are_summed_with_one_rounding_and_terms_with_few():
    for times in samples():
        world, space = world_for(count := len(times))
        assert sum_times(world, times, count) == float(sum(times.tolist()))
        space.terms[:count] = times / 7
        assert sum_terms(world, count) == pytest.approx(math.fsum(times / 7), rel=1e-15)


@pytest.mark.parametrize("seed", [0, 7, 2**62])
def test_a_drawn_workload_has_the_bits_of_numpys_streams(seed):
    ranges = {"bandwidth": ["1Mbps", "9Gbps"], "gpu": [1, 3], "ram": ["1MB", "90TB"]}
    factors = {"deadline_factor": [1, 1.7], "runtime_factor": [0.3, 1.1]}
    recipe = Scenario(workload={"requests": 500, **ranges, **factors}).workload.recipe()
    drawn, random = cpu.generate(recipe, seed), Random(seed)
    submit = np.sort(random.integers(Stream.SUBMIT, 500, 1, 1000)) * 10**6
    walltime = random.integers(Stream.WALLTIME, 500, 1, 200) * 10**6
    expected = {
        "submit": submit,
        "walltime": walltime,
        "runtime": random.scaled(Stream.RUNTIME, walltime, (0.3, 1.1)),
        "deadline": submit + random.scaled(Stream.DEADLINE, walltime, (1, 1.7)),
        "gpu": random.integers(Stream.GPU, 2000, 1, 3),
    }
    for name, count, (low, high) in (
        ("cpu", 2000, recipe.cpu),
        ("ram", 2000, recipe.ram),
        ("link", 3000, recipe.bandwidth),
    ):
        least = random.integers(Stream[f"{name.upper()}_MIN"], count, low, high)
        most = random.integers(Stream[f"{name.upper()}_MAX"], count, least, high)
        expected |= {f"{name}_min": least, f"{name}_max": most}
    assert [name for name in expected if (getattr(drawn, name) != expected[name]).any()] == []
    assert cpu.generate(replace(recipe, requests=0), seed).requests == 0


def test_sizes_are_ordered_exactly_where_floats_cannot_tell_them_apart():
    cpu_total, ram_total, gpu_total = 999_999_999_999_989, 99_999_999_999_999_997, 999_983
    random = np.random.default_rng(2)
    sizes = [
        (10**14 + int(a), 10**16 + int(b), 1000, 10**10 + int(c))
        for a, b, c in random.integers(0, [2, 200, 2], (60, 3))
    ]
    jobs = [
        request(f"r{n}", 0, time, [container("c", cpu=f"{cpu}m", ram=f"{ram}B", gpu=gpu)])
        for n, (cpu, ram, gpu, time) in enumerate(sizes)
    ]
    server = {"cpu": f"{cpu_total}m", "ram": f"{ram_total}B", "gpu": gpu_total}
    pool = {"topology": "pool", "server": server}
    result_of(run := prepared({"datacenter": pool, "scheduler": {"queue": "saf_min"}}, jobs))
    keys = [
        (Fraction(cpu, cpu_total) + Fraction(ram, ram_total) + Fraction(gpu, gpu_total)) * time
        for cpu, ram, gpu, time in sizes
    ]
    assert run.world.queue.by_rank.tolist() == sorted(range(60), key=keys.__getitem__)
