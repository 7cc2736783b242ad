"""The compiled model against brute force, a plain model and the exhaustive optimum."""

import math
from collections import Counter
from fractions import Fraction
from itertools import pairwise
from random import Random

import pytest

from gpuacs.engine.slowdown.link_shares import scaled_up
from tests.audit.damage import complaints, files_of
from tests.engine.elastic.cases import (
    POLICIES,
    clusters_of,
    run_model,
    run_product,
    sample,
    tiny_batch,
)
from tests.reference.clusters import Tree, every_cluster, greedy_fits, place, root_of
from tests.reference.elastic import time_at
from tests.reference.optimum import best_reward
from tests.reference.problem import ElasticJob


def test_placement_agrees_with_brute_force():
    """All jobs are tried at time 0 in order, each on what the earlier ones have left."""
    seen = Counter()
    for seed in range(150):
        random = Random(seed)
        fanout = random.choice([[2, 2], [3, 2], [2, 3], [5], [2, 1, 2]])
        slots = [random.randint(1, 4) for _ in range(math.prod(fanout))]
        shape = fanout, [random.randint(3, 12) for _ in fanout], slots
        sizes = [(random.randint(2, 9), random.randint(1, 5)) for _ in range(6)]
        jobs = [ElasticJob(str(n), 0, 1, vms, 1, [(b, 1)], 0) for n, (vms, b) in enumerate(sizes)]
        tree, held = Tree(*shape), []
        placed = clusters_of(run_product(shape, jobs, "oktopus"), tree)
        for name, (vms, bandwidth) in enumerate(sizes):
            possible = list(every_cluster(tree, held, vms, bandwidth))
            assert (str(name) in placed) == bool(possible), seed
            if not possible:
                seen["no bandwidth"] += any(every_cluster(tree, held, vms, 0))
                continue
            cluster = placed[str(name)]
            assert cluster in possible, seed
            assert root_of(tree, cluster) == min(root_of(tree, each) for each in possible), seed
            seen["placed"] += 1
            held.append((cluster, bandwidth))
    assert min(seen["placed"], seen["no bandwidth"]) >= 100


def test_placement_finds_the_clusters_that_greedy_filling_misses():
    random, missed = Random(1), 0
    while missed < 20:
        fanout, vms = random.choice([[3], [2, 2], [3, 2]]), random.randint(5, 12)
        slots = [random.choice([1, 2, vms - 2, vms - 1]) for _ in range(math.prod(fanout))]
        tree = Tree(*(shape := (fanout, [random.randint(1, 3) for _ in fanout], slots)))
        if not greedy_fits(tree, [], vms, 1) and place(tree, [], vms, 1):
            result = run_product(shape, [ElasticJob("0", 0, 1, vms, 1, [(1, 1)], 0)], "jsa")
            cluster = clusters_of(result, tree)["0"]
            assert sum(cluster.values()) == vms
            assert not tree.overloaded([(cluster, 1)])
            missed += 1


@pytest.mark.parametrize(("dispatch", "priority"), POLICIES)
def test_each_dispatch_agrees_with_the_plain_model(dispatch, priority):
    seen = Counter()
    first = 28 * POLICIES.index((dispatch, priority))
    for seed in range(first, first + 28):
        shape, jobs = sample(seed)
        result = run_product(shape, jobs, dispatch, priority)
        run = run_model(shape, jobs, dispatch, priority, result)
        if seed % (3 if dispatch == "psp" else 9) == 0:
            assert complaints(files_of(result)) == {}, seed
        seen.update(rejected.reason for rejected in run.rejected.values())
        seen["waited"] += sum(each.start > job.submit for job, each in run.started.items())
        seen["late"] += sum(job.time_left(each.finish) < 0 for job, each in run.started.items())
    assert min(seen["waited"], seen["deadline"], seen["too_large"]) > 0
    assert (seen["late"] > 0, seen["unplaceable"] > 0) == (dispatch == "psp", dispatch != "psp")


def test_rounding_never_ends_a_sharing_job_early_and_delays_it_very_little():
    for seed in range(3, 60, 4):  # these take over 10^13 µs
        shape, jobs = sample(seed)
        run = run_model(shape, jobs, "psp", None, run_product(shape, jobs, "psp"))
        for job, started in run.started.items():
            spans = pairwise([*run.executions[job].shares, (started.finish, None)])
            work = sum(
                Fraction(until - since) / time_at(job, share, Fraction)
                for (since, share), (until, _) in spans
            )
            assert 1 <= work < 1 + Fraction(1, 10**10)


def test_scaling_is_exact_past_64_bits():
    random = Random(1)
    for _ in range(2000):
        value, times, over = (random.randint(1, 2 ** random.randint(0, 62)) for _ in range(3))
        exact = math.ceil(Fraction(value * times, over))
        assert scaled_up(value, times, over) == min(exact, 2**62)


def test_jsa_never_beats_the_optimum():
    shares = []
    for shape, jobs in map(tiny_batch, range(3)):
        earned = run_product(shape, jobs, "jsa").summary["reward_ratio"]
        shares.append(earned * sum(job.reward for job in jobs) / best_reward(Tree(*shape), jobs))
    assert min(shares) < max(shares) == pytest.approx(1)


def test_the_optimum_passes_over_a_job_that_jsa_takes():
    """One server. The richest job shuts out two that are worth more together."""
    times = {"rich": (10, 3), "a": (5, 2), "b": (5, 2)}
    jobs = [ElasticJob(name, 0, 10, 1, reward, [(1, t)], 0) for name, (t, reward) in times.items()]
    assert best_reward(Tree([1], [1], [1]), jobs) == 4
    assert run_product(([1], [1], [1]), jobs, "jsa").summary["reward_ratio"] == 3 / 7
