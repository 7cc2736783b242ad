"""The engine makes the decisions that a real Slurm was recorded making."""

from statistics import mean

import pytest

from tests.slurm.recorded import OWN, recordings


@pytest.fixture
def runs(request):
    own = OWN / request.param
    case = own if own.exists() else request.getfixturevalue("data") / "slurm-real" / request.param
    assert len(recordings(case)) >= 2
    return recordings(case)


def cases(*names):
    return pytest.mark.parametrize("runs", names, indirect=True)


@cases("whole-nodes", "shared-nodes", "preempt-reserve", "gpu-memory")
def test_given_the_times_of_passes_and_ends_every_priority_is_exact(runs):
    pairs = [pair for run in runs for pair in run.replayed_priorities()]
    assert len(pairs) > 100
    assert [ours for _, ours in pairs] == [real for real, _ in pairs]


@cases("whole-nodes", "shared-nodes", "preempt-reserve", "gpu-memory")
def test_given_those_times_nine_starts_in_ten_are_right_to_the_second(runs):
    pairs = [pair for run in runs for pair in run.replayed_starts()["Start", "replayed"].rows()]
    assert mean(real == ours for real, ours in pairs) >= 0.9


@cases("whole-nodes", "shared-nodes", "preempt-reserve", "gpu-memory", "time-outs")
def test_running_freely_the_mean_wait_is_within_15_percent(runs):
    ours = mean(run.run_freely().summary["mean_delay"] for run in runs)
    assert ours == pytest.approx(mean(run.mean_wait for run in runs), rel=0.15)
