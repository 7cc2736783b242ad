"""Searches whose runs are done in this process, for tests that are not about Ray or MLflow."""

from contextlib import contextmanager
from unittest import mock

from gpuacs.scenario.layers import layer_of_options
from pipeline.execution.runner import BatchRunner
from pipeline.sweeping import Sweep
from pipeline.tuning.search import read_search
from pipeline.tuning.tuner import opened

CROWDED = {"datacenter.k": 4, "scheduler.dispatch": "immediate"} | {
    "workload": {"requests": 60, "arrival_window": 30, "bandwidth": ["1Mbps", "100Mbps"]}
}
WEIGHTS = {
    "name": "weights",
    "base": CROWDED,
    "tune": {
        "maximize": "acceptance_ratio",
        "search": {"scheduler.weights": "simplex"},
        "trials": 14,
        "batch": 5,
        "confirm": 3,
    },
    "repetitions": 2,
}


@contextmanager
def in_process(alter=lambda scenario, outcome: outcome):
    """Gives the list of the scenarios that have been run."""
    done = []

    def complete(executor, run_index, watch, has_more=False):
        worker = BatchRunner(executor.inputs, None, False, 0, executor.study.percents)
        try:
            for run in run_index.missing().tolist():
                (outcome,), _ = worker.run([scenario := run_index.study.scenario(run)])
                run_index.pending.append((run, alter(scenario, outcome)))
                done.append(scenario)
        finally:
            run_index.commit()

    with (
        mock.patch("pipeline.execution.executor.Executor.run_missing", complete),
        mock.patch("pipeline.sweeping.Tracker"),
    ):
        yield done


def searched(study, folder, *settings, watch=None):
    search = read_search(study, layer_of_options(settings))
    sweep = Sweep.plan(search.examples, folder, None, None, "sqlite:///unused.db", "cpu")
    with opened(search, sweep) as tuner:
        tuner.explore(watch)
        result, verdict, _ = tuner.confirm()
    return result, " ".join(verdict.sentences())


def untimed(table):
    return table.drop("^engine_seconds.*$").rows()
