"""Sample runs with a site's rules, shared GPUs, shared cables and failures."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from gpuacs.backends.sample_kubernetes import with_terms
from gpuacs.build.cluster import PackedDatacenter
from gpuacs.build.conditions import Checkpoints, FailureRate, Failures, PowerDown
from gpuacs.build.problem import Problem, Scheduler
from gpuacs.build.requests import pack_requests
from gpuacs.build.site import (
    NO_LIMIT,
    Closures,
    Limits,
    Multifactor,
    Partitions,
    Passes,
    Preemption,
    Site,
    Switches,
)
from gpuacs.engine.codes import NONE, After, Counted, Reclaim, Term
from gpuacs.scale import SECOND
from gpuacs.workload.arrays import Dependencies, Workload, owners

USERS = 3


def with_rules(workload: Workload, servers: int, seed: int) -> tuple[Workload, Site]:
    """Give a workload users, priorities and dependencies, and return it with a site."""
    random, count = np.random.default_rng(seed), workload.requests
    user, partition = (random.integers(most, size=count, dtype=np.int32) for most in (USERS, 2))
    waiting, no = np.arange(5, count, 7, dtype=np.int32), np.zeros(count, bool)
    after, delay = (waiting % len(After)).astype(np.int8), np.full(len(waiting), SECOND)
    ruled = replace(
        workload,
        user=user,
        priority=random.integers(3, size=count),
        eligible=workload.submit + random.integers(3, size=count) * SECOND,
        dependencies=Dependencies(waiting, waiting - 3, after, delay, no, no),
    )
    everything, half = np.ones(servers, bool), np.arange(servers) < servers // 2
    sets, most = np.array([everything, half]), np.full((USERS, len(Counted)), NO_LIMIT)
    most[:, Counted.JOBS] = max(2, servers // 5)
    each_user, one = np.arange(USERS + 1, dtype=np.int32), np.array([10 * SECOND])
    return ruled, Site(
        partitions=Partitions(sets, partition, sets, partition[owners(workload.first_pod)]),
        switches=Switches(np.array([half, ~half, everything]), np.array([0, 0, 1], np.int32)),
        limits=Limits(
            ("user",) * USERS, most, np.full(most.shape, np.inf), user, each_user, each_user[:-1]
        ),
        closures=Closures(one, 3 * one, ~half[None], np.ones(1, bool)),
        multifactor=Multifactor(
            parent=np.array([NONE] + [0] * USERS, np.int32),
            shares=np.arange(USERS + 1) + 1,
            is_user=each_user > 0,
            association_of=user + 1,
            billing=random.random(count),
            terms=100 * random.random((count, len(Term))),
            age_weight=1000.0,
            fair_share_weight=1000.0,
            max_age=60 * SECOND,
            period=5 * SECOND,
            half_life=60 * SECOND,
        ),
        passes=Passes(bf_interval=2 * SECOND, bf_resolution=SECOND),
    )


def problems_with_features(
    packed: PackedDatacenter, plain: Workload, seed: int
) -> Iterator[Problem]:
    """Yield a few runs of each feature, on this data centre and with these requests."""

    def problem(workload: Workload, policies: str, **more: Any) -> Problem:
        dispatch, placement, queue, routing, preemption = policies.split()
        scheduler = Scheduler(placement, (2, 2, 1, 5), queue, dispatch, routing)
        scheduler = replace(scheduler, preemption=preemption, thresholds=(4.0, 20.0))
        return Problem(packed, workload, pack_requests(workload), scheduler, seed, **more)

    ruled, site = with_rules(plain, packed.cluster.servers, seed)
    yield problem(ruled, "slurm slurm multifactor widest requeue", site=site)
    assert site.multifactor
    site = replace(site, switches=None, multifactor=replace(site.multifactor, fair_tree=False))
    yield problem(ruled, "slurm topsis multifactor widest none", site=site)
    yield problem(ruled, "easy slurm priority widest cancel", site=site)
    yield problem(ruled, "reserve best_fit fcfs widest none", site=site)
    assert site.limits
    reclaim = np.full(USERS, Reclaim.OWN_LOWER, np.int8)
    halved, levels = replace(site.limits, most=site.limits.most // 2), np.arange(plain.requests) % 3
    exempt = Preemption(levels.astype(np.int32), exempt=np.full(plain.requests, SECOND))
    quotas = Site(limits=replace(halved, reclaim=reclaim), preemption=exempt)
    yield problem(ruled, "greedy ahp priority widest requeue", site=quotas)
    yield problem(ruled, "greedy best_fit las widest suspend", site=Site(limits=halved))

    share = np.arange(len(plain.gpu)) % 4 * 150 * (plain.gpu == 0)
    shared = replace(plain, gpu_share=share, other_columns={"requests": []})
    yield problem(shared, "immediate fgd fcfs widest none", is_fill=True)
    yield problem(shared, "easy gpu_lookahead fcfs widest none")
    yield problem(shared, "reserve gpu_packing fcfs widest none")
    yield problem(shared, "slurm slurm fcfs widest none")
    terms = with_terms(shared, packed.cluster.servers)
    yield problem(shared, "easy kube_scheduler fcfs widest none", **terms)

    volume = np.where(np.arange(len(plain.link_min)) % 2, NONE, 2 * 10**8)
    talking = replace(plain, link_volume=volume)
    rate = FailureRate(packed.cluster.servers * 20 * SECOND, 2 * SECOND)
    failures = Failures(rate, rate, rate, Checkpoints("young", SECOND // 4, SECOND, rate.mtbf // 9))
    yield problem(talking, "greedy locality fcfs dmodk none", shares_cables=True)
    yield problem(talking, "easy ahp fcfs ecmp none", shares_cables=True, failures=failures)
    yield problem(plain, "easy worst_fit fcfs widest none", power_down=PowerDown(SECOND, SECOND))
