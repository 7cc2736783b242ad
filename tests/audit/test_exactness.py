"""What just fits passes and one unit more does not, whatever the size of the numbers."""

from random import Random

import numpy as np
import polars as pl
import pytest

import gpuacs
from gpuacs.audit import capacity, schedule
from gpuacs.audit.amounts import CORES, GB, SECONDS, max_error
from gpuacs.audit.checks import audit_files
from tests.audit.damage import changed, complaints, edited, files_of
from tests.cases import fat_tree, job, pair, pool, simulate


@pytest.mark.parametrize("unit", [CORES, SECONDS, GB], ids=lambda unit: unit.step)
def test_whole_units_come_back_from_floats_within_the_stated_doubt(unit):
    rng = Random(1)
    whole = np.array([rng.getrandbits(bits) for bits in range(1, 62) for _ in range(500)])
    stored = pl.lit(pl.Series(whole / float(unit.steps)))
    recovered = pl.select(unit.whole(stored)).to_series().to_numpy()
    assert (abs(recovered - whole) <= max_error(recovered)).all()
    assert (recovered == whole)[whole < 2**51].all()
    assert not pl.select(unit.between_steps(stored).any()).item()


def test_amounts_that_fit_on_paper_but_not_as_floats_pass():
    files = files_of(simulate(pool(cpu=0.3), [job(name, 0, 1, cpu=0.1) for name in "ABC"]))
    assert files.tables["requests"]["start"].to_list() == [0, 0, 0]
    assert complaints(files) == {}


def test_one_byte_too_many_in_two_petabytes_is_caught():
    jobs = [job("A", 0, 1, ram=f"{10**15 + 1}B"), job("B", 0, 1, ram=f"{10**15 - 1}B")]
    files = files_of(simulate(pool(ram="2PB"), jobs))
    assert complaints(files) == {}
    more = dict.fromkeys(("ram_min_gb", "ram_max_gb", "ram_gb"), 1e6)
    assert complaints(edited(files, "containers", {"request": "B"}, **more))["servers"] == [
        'server 0, at 0 s: holds 2000000.000000001 GB of its 2000000 GB once request "B" starts'
    ]


def test_an_overlap_of_a_microsecond_is_caught_at_a_unix_time():
    jobs = [job(name, 1_700_000_000, 1.000001, cpu=4) for name in "AB"]
    files = files_of(simulate(pool(cpu=4), jobs))
    assert complaints(files) == {}
    early = {"start": 1_700_000_001, "finish": 1_700_000_002.000001}
    assert complaints(edited(files, "requests", {"request": "B"}, **early))["servers"] == [
        'server 0, at 1700000001 s: holds 8 cores of its 4 cores once request "B" starts'
    ]


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("longest", [5, 10**7], ids=["microseconds", "seconds"])
def test_times_and_amounts_too_large_for_a_float_raise_no_false_alarm(seed, longest):
    rng, origin, third = Random(seed), 9 * 10**16, 3 * 10**16 + 1
    jobs = []
    for index in range(12):
        submit, walltime = origin + rng.randint(0, 3 * longest), rng.randint(0, longest)
        times = {
            "runtime": f"{max(0, walltime + rng.randint(-1, 1))}us",
            "deadline": f"{submit + walltime + rng.choice([0, longest])}us",
        }
        bandwidth, ram = f"{third // 10 + 1}bps", f"{third + rng.randint(-9, 9)}B"
        jobs.append(pair(index, f"{submit}us", f"{walltime}us", bandwidth, ram=ram, **times))
    power = {"idle": 100, "peak": 300, "empty": 10}
    datacenter = fat_tree(2, f"{3 * (third // 10 + 1)}bps", ram=f"{3 * third}B", power=power)
    assert complaints(files_of(simulate(datacenter, jobs, placement="worst_fit"))) == {}


def test_a_request_of_no_duration_holds_its_resources_only_at_its_turn():
    jobs = [job("A", 0, 0, cpu=4), job("B", 0, 0, cpu=4), job("C", 0, 10, cpu=4)]
    files = files_of(simulate(pool(cpu=4), jobs))
    assert files.tables["requests"].select("start", "order").rows() == [(0, 0), (0, 1), (0, 2)]
    assert complaints(files) == {}
    swapped = changed(files, "requests", lambda rows: rows.with_columns(order=pl.Series([0, 2, 1])))
    assert complaints(swapped) == {
        "servers": ['server 0, at 0 s: holds 8 cores of its 4 cores once request "B" starts']
    }


@pytest.mark.parametrize(
    "jobs",
    [[], [job("A", 5, 1, cpu=9)], [job("A", 5, 0, cpu=1)], [job("A", 5, 1)]],
    ids=["no_requests", "none_accepted", "no_time", "no_amounts"],
)
@pytest.mark.parametrize(
    "datacenter", [pool(cpu=4, ram=0), fat_tree(2, cpu=4, power={"idle": 1, "peak": 2})]
)
def test_runs_with_nothing_to_measure_pass(datacenter, jobs):
    assert complaints(files_of(simulate(datacenter, jobs))) == {}


def test_working_in_parts_finds_the_same_violations(monkeypatch):
    files = files_of(gpuacs.simulate({"datacenter.k": 4, "workload.requests": 300}))
    halved = {"servers": pl.col("cpu") // 8, "network": pl.col("bandwidth_mbps") // 100}
    for table, column in halved.items():
        files = changed(files, table, lambda rows, column=column: rows.with_columns(column))
    at_once = {f.check: f.count for f in audit_files(files).findings}
    monkeypatch.setattr(capacity, "HOLDINGS_AT_ONCE", 250)
    monkeypatch.setattr(schedule, "LINKS_AT_ONCE", 100)
    assert {f.check: f.count for f in audit_files(files).findings} == at_once
    assert min(at_once["servers"], at_once["network"]) > 100
