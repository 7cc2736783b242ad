"""Sweeps with a part left out, for tests that are about another part."""

import time
from contextlib import contextmanager
from unittest import mock

import polars as pl

from gpuacs.scenario.layers import layer_of_options
from pipeline.execution.runner import BatchRunner
from pipeline.study.model import read_study
from pipeline.sweeping import Sweep

TINY = {"datacenter.k": 4, "workload.requests": 50}


def planned(study, folder, *settings, backend="cpu", workers=None, uri="sqlite:///unused.db"):
    read = read_study(study, layer_of_options(settings))
    return Sweep.plan(read, folder, None, workers, uri, backend)


@contextmanager
def untracked(*arguments, **options):
    with (
        mock.patch("pipeline.sweeping.Tracker"),
        planned(*arguments, **options).opened() as session,
    ):
        yield session


def without_ray(session, most=None, alter=lambda scenario, outcome: outcome):
    """Do missing runs in this process, with a commit for each. Returns how many were missing."""
    study, missing = session.study, session.run_index.missing()
    worker = BatchRunner(session.sweep.inputs, study.time_limit, False, 0, study.percents)
    for run in missing[:most].tolist():
        (outcome,), _ = worker.run([study.scenario(run)])
        session.run_index.add([(run, alter(study.scenario(run), outcome))])
        session.run_index.commit()
    return len(missing)


def undisturbed(study, folder):
    with untracked(study, folder) as session:
        without_ray(session)
        return but_for_timings(session.run().runs)


def but_for_timings(runs):
    return runs.drop("engine_seconds").rows()


def stored(path):
    return pl.read_parquet(path.read_bytes())


def committed(folder):
    """The engine's time for each run in the parts. A run that is done again gets another."""
    try:
        parts = [stored(path) for path in sorted((folder / "parts").glob("runs-*.parquet"))]
    except FileNotFoundError:  # merged meanwhile
        return committed(folder)
    return {key: value for part in parts for key, value in part["run_id", "engine_seconds"].rows()}


def until(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found
