"""Random sites, each with some chosen features."""

from random import Random

from tests.reference.slurm.site import (
    Association,
    Closure,
    Job,
    Limit,
    Node,
    Parameters,
    Partition,
    Site,
    Switch,
    Weights,
)

FEATURES = (
    *("priority", "classic", "shared", "weights", "tree", "partitions", "limits", "closures"),
    *("holds", "preemption", "timers", "depths", "ahead"),
)
NODES = 12


def span(rng, least):
    first = rng.randint(0, NODES - least)
    return frozenset(range(first, rng.randint(first + least, NODES)))


def drawn_associations(rng):
    found = [root := Association(None, 1)]
    for _ in range(3):
        found.append(Association(rng.choice(found), rng.randint(1, 3)))
    for parent in [*found, *rng.choices(found, k=3)]:
        shares = rng.choice([1, 1, 2, 3, 0, 1 if parent is root else None])
        found.append(above := Association(parent, shares, is_user=True))
        usage = rng.choice([0, 0, rng.random() * 500])
        while above:
            above.usage, above = above.usage + usage, above.parent
    return found


def drawn_weights(rng, features):
    if features.isdisjoint({"priority", "classic"}):
        return Weights()
    return Weights(
        age=rng.choice([0, 1000, 5000]),
        fair_share=rng.choice([1000, 10_000]),
        max_age=rng.choice([100, 1000]),
        period=rng.choice([20, 60]),
        half_life=rng.choice([0, 100, 1000]),
        fair_tree="classic" not in features,
        dampening=rng.choice([1, 2]),
        accrues_always=rng.random() < 0.3,
        resets=rng.choice([(), (), (130,)]),
    )


def drawn_parameters(rng, features):
    choices = {}
    if "timers" in features:
        choices |= {
            "batch_sched_delay": [0, 3, 10],
            "sched_interval": [15, 60],
            "bf_interval": [0, 3, 10, 30],
            "bf_window": [120, 300, 86400],
            "bf_resolution": [1, 10, 60],
            "bf_window_linear": [0, 0, 20],
            "overtime": [0, 30, 60],
        }
    if "depths" in features:
        depths = ("partition_job_depth", "sched_max_job_start", "bf_max_job_user")
        depths += ("bf_max_job_part", "bf_max_job_start", "bf_job_part_count_reserve")
        choices |= {name: [0, 0, 0, 1, 3] for name in depths} | {
            "default_queue_depth": [1, 100],
            "bf_max_job_test": [3, 6, 500],
            "assoc_limit_stop": [False, False, True],
            "bf_min_age_reserve": [0, 0, 40],
            "bf_min_prio_reserve": [0, 0, 600],
        }
    return Parameters(**{name: rng.choice(values) for name, values in choices.items()})


def drawn_switches(rng):
    sizes = rng.choice([(4, 12), (3, 12), (2, 6, 12), (3, 6, 12), (3, 6)])
    return [
        Switch(level, frozenset(range(first, first + size)))
        for level, size in enumerate(sizes)
        for first in range(0, NODES, size)
    ]


def drawn_partitions(rng, features):
    if features.isdisjoint({"partitions", "preemption"}):
        return [Partition(frozenset(range(NODES)))]
    sets = [frozenset(range(NODES)), span(rng, 4), span(rng, 4)]
    if rng.random() < 0.3:
        sets = [frozenset(range(7)), frozenset(range(7, NODES)), frozenset(range(2, 7))]
    return [Partition(nodes, rng.randint(0, 2)) for nodes in sets]


def drawn_limits(rng, users, features):
    """The limits of each user: one of its own, and perhaps one that it shares."""
    ahead = Limit("cpu", 2500, is_ahead=True)
    shared = rng.choice(
        [Limit("cpu", 16), Limit("nodes", 6), ahead if "ahead" in features else Limit("gpu", 8)]
    )
    own = [("jobs", 1), ("jobs", 2), ("gpu", 3), ("ram", 20)]
    return {user: [Limit(*rng.choice(own))] + [shared] * rng.randint(0, 1) for user in users}


def drawn_job(rng, site, features, submit):
    limit, is_shared = rng.choice([30, 60, 60, 120, 300]), "shared" in features
    job = Job(
        number=len(site.jobs),
        submit=submit,
        limit=limit,
        runtime=rng.randint(1, min(limit, 80))
        if rng.random() < 0.8
        else limit + rng.randint(0, 70),
        nodes=rng.choice([1, 1, 1, 2, 2, 3, 4, 5, 8]),
        cpu=rng.choice([1, 2, 4]) if is_shared else 4,
        ram=rng.choice([1, 1, 3, 6]) if is_shared else 1,
        gpu=rng.choice([0, 0, 0, 1, 2]) if is_shared else 0,
        partition=rng.choice(site.partitions),
        user=rng.choice([each for each in site.associations if each.is_user]),
        bonus=rng.choice([0, 0, 500.5, 2000]) if site.weights.fair_share else 0,
        is_exclusive=is_shared and rng.random() < 0.15,
    )
    if "holds" in features and rng.random() < 0.2:
        job.eligible = submit + rng.randint(1, 90)
    if "holds" in features and site.jobs and rng.random() < 0.3:
        others = rng.sample(site.jobs, min(len(site.jobs), rng.randint(1, 2)))
        job.after = [(rng.choice(["after", "afterany", "afterok"]), other) for other in others]
    if site.closures and rng.random() < 0.1:
        job.closure = rng.choice(site.closures)
    if site.preempts:
        job.when_preempted = rng.choice(["none", "requeue", "requeue", "cancel"])
        job.exempt = rng.choice([0, 0, 0, 25])
    return job


def sample(seed, features, jobs=24):
    rng, features = Random(seed), set(features)
    kinds = (
        [Node(4, 8, 2), Node(4, 8, 0), Node(8, 8, 2)] if "shared" in features else [Node(4, 8, 0)]
    )
    weights = [1, 1, 2, 3] if "weights" in features else [0]
    site = Site(
        nodes=[rng.choice(kinds)._replace(weight=rng.choice(weights)) for _ in range(NODES)],
        jobs=[],
        partitions=drawn_partitions(rng, features),
        associations=drawn_associations(rng),
        weights=drawn_weights(rng, features),
        parameters=drawn_parameters(rng, features),
        switches=drawn_switches(rng) if "tree" in features else [],
        preempts="preemption" in features,
        youngest_first=rng.random() < 0.3,
        requeue_delay=rng.choice([0, 40]),
        epoch=rng.randrange(600),
    )
    for start in rng.sample(range(300), 2 * ("closures" in features)):
        end = start + rng.randint(20, 150)
        site.closures.append(Closure(start, end, span(rng, 2), drains=rng.random() < 0.7))
    limits = drawn_limits(rng, site.associations, features) if "limits" in features else {}
    for submit in sorted([0, *rng.choices(range(200), k=jobs - 1)]):
        site.jobs.append(job := drawn_job(rng, site, features, submit))
        job.limits = limits.get(job.user, [])
    return site
