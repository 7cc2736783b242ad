"""How a GPU's actor takes its runs, tried with the CPU as the device."""

import pytest

from gpuacs import Scenario, simulate
from gpuacs.backends import cpu
from gpuacs.backends.batch import Batch, Region
from gpuacs.inputs import Inputs
from gpuacs.results.distributions import percentiles
from gpuacs.results.metrics import measure
from gpuacs.simulation.execution import in_batches, overlapped
from gpuacs.simulation.preparation import Preparer
from tests.backends.scenarios import KINDS

SERVER = {"power": {"idle": 100, "peak": 300}}
SCENARIOS = [
    Scenario(seed=seed, datacenter={"k": 4, "server": SERVER}, workload={"requests": 2000})
    for seed in range(7)
]


def prepared():
    return map(Preparer(Inputs()), SCENARIOS)


def test_batches_keep_within_their_bytes():
    one = sum(map(len, Batch.pack([next(prepared()).world]).regions))
    assert [len(batch) for batch in in_batches(prepared(), 3 * one)] == [3, 3, 1]
    assert [len(batch) for batch in in_batches(prepared(), 1)] == [1] * 7


def test_overlapped_batches_come_back_whole_and_in_order():
    done = overlapped(in_batches(prepared(), 3_000_000), "cpu", None)
    assert [measure(run)["energy_kwh"] for run, _ in done] == [
        simulate(scenario).summary["energy_kwh"] for scenario in SCENARIOS
    ]


@pytest.mark.parametrize("kind", KINDS)
def test_one_region_holds_all_that_the_metrics_need(kind):
    run, whole = map(Preparer(Inputs()), [KINDS[kind]] * 2)
    batch = Batch.pack([run.world])
    cpu.run_batch(batch)
    batch.unpack([run.world], [Region.MEASURED])
    cpu.run([whole.world])
    assert not run.world.allocations.path.any()
    assert not run.world.allocations.crossed.any()
    assert measure(run) == measure(whole)
    assert repr(percentiles(run)) == repr(percentiles(whole))


def test_those_runs_migrate_and_are_killed():
    summary = simulate(KINDS["overrun_kill"]).summary
    assert summary["killed"] > 0
    assert len(simulate(KINDS["virtualization"]).migrations) > 0
