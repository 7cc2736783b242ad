"""Elastic jobs: the time of a large batch, and JSA's distance from the optimum."""

import statistics
from collections.abc import Iterator
from functools import partial

from benchmarks.measure import ResultLine, at_most, in_turns, timed
from gpuacs import simulate


def batch() -> Iterator[ResultLine]:
    """Time a batch of elastic jobs under each dispatch, from the settings to the summary."""
    simulate("elastic")
    for dispatch in ("jsa", "oktopus_edf", "oktopus", "psp"):
        workload = {"generator": "elastic", "requests": 2500}
        run = partial(simulate, {"workload": workload, "scheduler.dispatch": dispatch})
        (seconds,) = in_turns(5, partial(timed, run))
        what = f"2,500 elastic jobs on 1,600 servers, {dispatch}"
        yield at_most(what, seconds, " s", 1 if dispatch == "jsa" else None)


def optimum() -> Iterator[ResultLine]:
    """Compare each dispatch's reward with the optimum, on batches small enough to solve."""
    from tests.engine.elastic.cases import POLICIES, run_product, tiny_batch
    from tests.reference.clusters import Tree
    from tests.reference.optimum import best_reward

    batches = [tiny_batch(seed) for seed in range(100)]
    best = [best_reward(Tree(*s), jobs) / sum(job.reward for job in jobs) for s, jobs in batches]
    for dispatch, priority in POLICIES:
        if dispatch == "psp":  # it reserves nothing, so this optimum does not bound it
            continue
        earned = [
            run_product(*each, dispatch, priority).summary["reward_ratio"] for each in batches
        ]
        shares = [own / most for own, most in zip(earned, best, strict=True)]
        yield ResultLine(
            f"Share of the optimum, {dispatch} {priority or ''}",
            f"mean {statistics.fmean(shares):.1%}, least {min(shares):.1%}, "
            f"optimal in {sum(share > 1 - 1e-9 for share in shares)} of {len(shares)}",
        )
