"""Runs that share a layout give the totals that each gives alone."""

import numpy as np
import pytest

from gpuacs import InputError, Scenario, simulate
from gpuacs.inputs import Inputs
from gpuacs.results.metrics import by_name, measure
from gpuacs.scenario.sources import as_scenario
from gpuacs.simulation.preparation import Preparer
from gpuacs.simulation.series import SeriesRunner, in_series, pack
from tests.backends.scenarios import KINDS
from tests.cases import container, request, write_workload

SMALL = {"datacenter.k": 4, "workload.requests": 200, "workload.arrival_window": 100}
GENERATED = {
    "plain": {},
    "timed": {"workload.deadline_factor": [1, 2], "workload.runtime_factor": [0.5, 1.5]},
    "pods of one": {"workload.pods": 4, "workload.bandwidth": ["1Mbps", "90Mbps"]},
    "gpus": {"workload.gpu": [0, 2], "datacenter.server.gpu": 9, "scheduler.queue": "sdaf"},
    "random": {"scheduler.placement": "random"},
    "one may grow": {"workload": {"requests": 1, "containers": 1, "cpu": [1, 1.001], "ram": "1GB"}},
    "none": {"workload.requests": 0},
}


def seeded(scenario, seeds=range(1, 6)):
    return [scenario.model_copy(update={"seed": seed}) for seed in seeds]


def totals_of(scenarios):
    preparer = Preparer(Inputs.read(scenarios))
    return list(SeriesRunner(preparer, None, lambda _: None).on_core(scenarios))


def check_against_single_runs(scenarios):
    for scenario, totals in zip(scenarios, totals_of(scenarios), strict=True):
        summary = simulate(scenario).summary
        assert by_name(measure(totals.rows)[0]).items() <= summary.items()
        assert (totals.hashes, totals.is_finished) == ([summary["input_hash"]], [True])


@pytest.mark.parametrize("name", GENERATED)
def test_the_seeds_of_a_generator_share_one_template(name):
    settings = {"datacenter.k": 4} if "workload" in GENERATED[name] else SMALL
    scenarios = seeded(as_scenario(settings | GENERATED[name]))
    assert len(pack(Preparer(Inputs()), scenarios, np.inf).batch.templates) == 1
    check_against_single_runs(scenarios)


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_run_gives_its_own_totals(kind):
    check_against_single_runs(seeded(KINDS[kind], [3, 4]))


@pytest.mark.parametrize(
    ("shaping", "series"), [({}, 1), ({"deadline_factor": [1, 3]}, 5), ({"classes": ["lm"]}, 5)]
)
def test_a_trace_is_shared_unless_the_seed_changes_it(tmp_path, shaping, series):
    jobs = [request(f"r{n}", n, 9, [container("c", cpu=9 + n % 9)]) for n in range(30)]
    scenario = Scenario(
        datacenter={"k": 2},
        workload=write_workload(tmp_path, jobs) | shaping,
        scheduler={"placement": "random"},
        interference={} if "classes" in shaping else None,
    )
    scenarios = seeded(scenario)
    assert len(list(in_series(scenarios))) == series
    check_against_single_runs(scenarios)


def test_a_run_that_lacks_room_starts_again_with_more(monkeypatch):
    monkeypatch.setattr("gpuacs.build.world.FIRST_GUESS_STEPS", 8)
    check_against_single_runs(seeded(as_scenario(SMALL | {"scheduler.dispatch": "reserve"})))


def test_an_error_of_the_engine_is_raised_for_its_run():
    def nan(server, pod):
        return np.nan

    with pytest.raises(InputError, match="scoring server 0 for pod 0"):
        totals_of(seeded(as_scenario(SMALL | {"scheduler.placement": nan})))


def test_packing_stops_at_the_hosts_bytes():
    scenarios = seeded(as_scenario(SMALL | {"interference": {}}))
    one = len(pack(Preparer(Inputs.read(scenarios)), scenarios, 1).batch.shared)
    packed = pack(Preparer(Inputs.read(scenarios)), scenarios, 2.1 * one)
    assert packed.scenarios == scenarios[:3]
    assert len(packed.hashes) == len(packed.batch) == 3


def test_a_run_that_starts_again_is_stored_under_the_order_that_it_then_got(monkeypatch, tmp_path):
    (tmp_path / "signs").write_text("+")
    (tmp_path / "o.py").write_text(
        "from pathlib import Path\n"
        "def order(requests):\n"
        f"    signs = (path := Path({str(tmp_path / 'signs')!r})).read_text()\n"
        "    path.write_text('-')\n"
        "    return requests['walltime'] * int(signs + '1')\n"
    )
    monkeypatch.setattr("gpuacs.build.world.FIRST_GUESS_STEPS", 8)
    scheduler = {"dispatch": "reserve", "queue": f"{tmp_path / 'o.py'}:order"}
    check_against_single_runs([as_scenario(SMALL | {"scheduler": scheduler})])
