"""The audit finds each kind of damage to a result of elastic jobs."""

from dataclasses import replace

import polars as pl
import pytest

from tests.audit.damage import changed, complaints, edited, files_of
from tests.cases import simulate
from tests.engine.elastic.cases import job, tree

A, B = {"request": "a"}, {"request": "b"}


def result_of(dispatch):
    """a is on servers 0 and 1, and b on 1 and 2. Both get 50Mbps, and run for 20 s."""
    profile = {25: 40, 50: 20, 100: 10}
    jobs = [job("a", 4, profile, deadline=20), job("b", 4, profile, deadline=40)]
    jobs += [job("late", 4, profile, deadline=25, reward=0.1), job("huge", 10, profile)]
    return files_of(simulate(tree([3], 3), jobs, dispatch=dispatch))


@pytest.fixture(scope="module")
def reserved():
    return result_of("jsa")


@pytest.fixture(scope="module")
def shared():
    return result_of("psp")


def test_both_are_sound(reserved, shared):
    assert complaints(reserved) == complaints(shared) == {}


@pytest.mark.parametrize(
    ("table", "where", "values", "check", "words"),
    [
        ("servers", {"server": 0}, {"cpu": 2}, "servers", "holds 3 cores of its 2"),
        ("network", {"source": 1}, {"bandwidth_mbps": 99.999999}, "network", "holds 100 Mbps"),
        ("network", {"source": 1}, {"target": 2}, "tree", "is not the link above node 1"),
        ("links", A | {"source": "0"}, {"bandwidth_mbps": 49}, "clusters", "make 50 Mbps"),
        ("links", A | {"source": "0"}, {"path": [2, 3]}, "clusters", "but needs nothing"),
        ("containers", A | {"container": "c0"}, {"server": 1}, "clusters", "make 100 Mbps"),
        ("containers", A, {"cpu": 0.5}, "jobs", "not one slot"),
        ("requests", A, {"vms": 5}, "jobs", "has 5 VMs, but 4 are listed"),
        ("requests", A, {"bandwidth_mbps": 30}, "jobs", "none of its options"),
        ("requests", A, {"bandwidth_mbps": None}, "jobs", "bandwidth_mbps is missing"),
        ("requests", A, {"profile_runtime": [40, 21, 10]}, "jobs", "not the time of its option"),
        ("requests", A, {"profile_runtime": [40, 20, 30]}, "values", "not monotone"),
        ("requests", A, {"profile_runtime": [40, float("nan"), 10]}, "values", "impossible"),
        ("requests", A, {"profile_runtime": []}, "values", "one time for each"),
        ("requests", A, {"deadline": 19}, "times", "too late"),
        ("requests", A, {"reward": 2}, "summary", "reward_ratio"),
        ("requests", A, {"reserves": False}, "jobs", "or the reverse"),
        ("requests", {"request": "late"}, {"deadline": 99}, "jobs", "but needs only"),
    ],
)
def test_damage_to_reservations_is_found(reserved, table, where, values, check, words):
    assert words in " ".join(complaints(edited(reserved, table, where, **values))[check])


def test_a_reservation_that_is_left_out_is_found(reserved):
    found = complaints(changed(reserved, "links", lambda links: links.slice(1)))
    assert "reserves nothing, but needs 50 Mbps" in found["clusters"][0]


def test_a_sharing_job_that_ends_a_microsecond_early_is_found(shared):
    early = dict.fromkeys(("finish", "walltime", "runtime"), 19.999999)
    found = complaints(edited(shared, "requests", B, **early))
    assert any("its shares do its work by 20 s" in each for each in found["shares"])


def test_shares_beyond_a_links_bandwidth_are_found(shared):
    halved = changed(
        shared, "network", lambda rows: rows.with_columns(pl.col("bandwidth_mbps") / 2)
    )
    assert "its shares give 25 Mbps" in " ".join(complaints(halved)["shares"])


def test_the_new_metrics_must_be_stated(shared):
    summary = {name: value for name, value in shared.summary.items() if name != "deadline_misses"}
    assert (
        "deadline_misses is missing" in complaints(replace(shared, summary=summary))["summary"][0]
    )
