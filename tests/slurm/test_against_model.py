"""Under a site's rules the engine makes the reference model's schedule, which passes the audit."""

from collections import Counter

import pytest

from tests.audit.damage import complaints, files_of
from tests.reference.slurm.dispatch import DISPATCHES
from tests.reference.slurm.run import Run
from tests.reference.slurm.samples import FEATURES, sample
from tests.slurm.modelled import schedule_of, schedule_of_model, simulated


def check(seed, features, dispatch):
    site = sample(seed, features)
    run, result = Run(site, DISPATCHES[dispatch]).to_end(), simulated(site, dispatch)
    assert schedule_of(result) == schedule_of_model(run), seed
    return run, result


@pytest.mark.parametrize(
    "features",
    [
        ("priority", "timers"),
        ("classic", "holds"),
        ("shared", "weights"),
        ("tree", "partitions"),
        ("tree", "weights", "shared"),
        ("priority", "depths", "timers"),
        ("limits", "ahead", "closures"),
        ("preemption", "shared", "priority"),
    ],
    ids="+".join,
)
def test_slurm_follows_the_model(features):
    for seed in range(6):
        check(seed, features, "slurm")


@pytest.mark.parametrize("dispatch", DISPATCHES)
def test_all_the_rules_together_follow_the_model_and_pass_the_audit(dispatch):
    # The other dispatches notice only at an event that a limit on the time ahead has eased.
    features, seen = set(FEATURES) - (set() if dispatch == "slurm" else {"ahead"}), Counter()
    for seed in range(6):
        run, result = check(seed, features, dispatch)
        seen.update([*+run.seen, *run.outcomes.values()])
        assert seed > 0 or complaints(files_of(result)) == {}
    for seed in range(3):
        run, result = check(seed, ["preemption", "holds"], dispatch)
        seen.update(+run.seen)
        assert complaints(files_of(result)) == {}
    assert seen.keys() >= {"limited", "requeue", "killed", "too_large", "limit", "dependency"}
    assert "backfilled" in seen or dispatch in ("greedy", "strict")
