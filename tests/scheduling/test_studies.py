"""Dispatches in Python in sweeps and searches, and the manual's own examples of policies."""

import inspect
import re

import pytest

import pipeline
from benchmarks.peers import dispatches
from gpuacs import InputError, simulate
from gpuacs.inputs import Inputs
from gpuacs.scenario.sources import as_scenario
from pipeline.execution.runner import BatchRunner
from tests.conftest import ROOT
from tests.pipeline.searching import in_process, searched

LATE = """
class Late:
    def __init__(self, lag=0.0):
        self.lag, self.calls = lag, 0

    def schedule(self, state):
        self.calls += 1
        assert self.calls <= 9, "a run has met another's state"
        for request in state.queue:
            if state.now >= request.submit + 1 / self.lag * self.lag**2:
                state.start(request)
            state.wake_at(request.submit + 1 / self.lag * self.lag**2)
"""


@pytest.fixture
def base(tmp_path):
    (file := tmp_path / "late.py").write_text(LATE)
    return {"datacenter.k": 4, "workload.requests": 3, "scheduler.dispatch": f"{file}:Late"}


def test_in_a_sweep_each_run_has_its_own_object_and_its_own_failure(base, tmp_path):
    study = {"base": base, "grid": {"scheduler.parameters.lag": [0, 2, 4]}, "repetitions": 2}
    with in_process():
        runs = pipeline.sweep(study, out=tmp_path / "out").runs
    assert runs["mean_delay"].to_list() == [None, None, 2, 2, 4, 4]
    assert re.search(r'(?s)^ZeroDivisionError.*late.py", line 10, in schedule', runs["error"][0])


def test_a_search_tunes_its_parameters(base, tmp_path):
    search = {"scheduler.parameters.lag": {"choice": [4, 1, 2]}}
    tune = {"minimize": "mean_delay", "search": search, "trials": 4, "confirm": 2}
    study = {"base": base | {"scheduler.parameters.lag": 8}, "tune": tune, "repetitions": 1}
    with in_process():
        result, _ = searched(study, tmp_path / "out")
    assert result.best.scheduler.parameters["lag"] == 1


def test_it_runs_on_a_core_where_others_would_take_a_gpu(base):
    scenario = as_scenario(base | {"scheduler.parameters.lag": 2})
    (outcome,), fault = BatchRunner(Inputs.read([scenario]), None, True, 0).run([scenario])
    assert (outcome.status, outcome.backend, fault) == ("ok", "cpu", None)
    with pytest.raises(InputError, match="a dispatch in Python runs on the CPU"):
        simulate(scenario, backend="gpu")


def test_a_time_limit_stops_it(base):
    scenario = as_scenario(base | {"scheduler.parameters.lag": 2})
    (outcome,), _ = BatchRunner(Inputs.read([scenario]), 1e-9, False, 0).run([scenario])
    assert outcome.status == "timeout"


def saved_as(page, name):
    text = (ROOT / "docs" / page).read_text("utf-8")
    return re.search(rf"`{name}`:\n\n```python\n(.*?)```", text, re.S)[1]


def test_the_manual_shows_the_dispatches_that_are_tested_and_timed():
    for each in (dispatches.greedy, dispatches.easy):
        assert inspect.getsource(each).partition("\n")[2] in saved_as(
            "schedulers.md", "dispatches.py"
        )


def test_the_guides_training_lowers_the_slowdown(data, tmp_path):
    (file := tmp_path / "train.py").write_text(text := saved_as("guides/policy.md", "train.py"))
    exec(compile(text, file, "exec"), names := {"__name__": "train"})
    log = data / "swf/lublin_256.swf"
    before, after = (names["learned"](names["train"](log, [0], 200, count)) for count in (0, 1))
    untrained, trained = names["slowdowns"](log, [before, after], [0], 200)
    assert trained < untrained
