"""A made-up site that has a rule of every kind, for the sample runs."""

from dataclasses import replace

import numpy as np

from gpuacs.build.site import (
    NO_LIMIT,
    Closures,
    Limits,
    Multifactor,
    Partitions,
    Passes,
    Site,
    Switches,
)
from gpuacs.engine.codes import NONE, After, Counted, Term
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
