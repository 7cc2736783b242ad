"""Runs with a site's rules, interruptions, and shared GPUs or links pass, and damage is found."""

from dataclasses import replace
from functools import cache

import polars as pl
import pytest
from polars import col

from gpuacs.audit.checks import audit_files
from tests.audit.damage import changed, complaints, files_of
from tests.audit.operations import OPERATIONS, operated_run
from tests.reference.slurm.samples import sample
from tests.slurm.modelled import simulated

MIXTURES = [
    ("failures", "energy", "interference"),
    ("network_failures", "preemption", "shared_gpus"),
    ("las", "power_down", "failures"),
    ("max_min", "shared_gpus", "energy"),
    ("max_min", "power_down", "interference"),
    OPERATIONS,
]


@pytest.mark.parametrize("features", MIXTURES, ids="+".join)
def test_each_mixture_passes(features):
    for seed in range(2):
        assert complaints(files_of(operated_run(features, seed))) == {}, seed


@cache
def sound(kind):
    if kind == "site":
        features = ["preemption", "limits", "ahead", "closures", "holds", "shared"]
        return files_of(simulated(sample(3, features, jobs=40), "slurm"))
    return files_of(operated_run([kind], 0))


DAMAGE = [
    ("site", "requests", {"eligible": 10**4}, "times", "is held by eligible"),
    ("site", "requests", {"overtime": 1}, "progress", "is killed after"),
    ("site", "requests", {"ran_in": pl.lit("p1")}, "partition", "outside its partition"),
    ("site", "requests", {"whole_nodes": True}, "partition", "which one request has whole"),
    (
        "site",
        "containers",
        {"server": col("server").first().over("request")},
        "partition",
        "its pods",
    ),
    ("site", "server_sets", {"servers": col("servers").list.head(1)}, "partition", "may not use"),
    ("site", "limits", {"most": col("most") - 1}, "limits", "past its"),
    ("site", "limits", {"most_ahead": 29}, "limits", "× seconds"),
    ("site", "closures", {"start": 0, "end": 10**4}, "closures", "keeps from it"),
    ("failures", "attempts", {"kept": col("length") + 1}, "progress", "more than it worked"),
    ("failures", "attempts", {"kept": 0}, "progress", "completes with 0 s"),
    ("failures", "attempts", {"booked": 0}, "attempts", "before the last one ends"),
    ("failures", "allocations", {"cpu": 3}, "attempts", "outside its range"),
    ("failures", "allocations", {"server": 0}, "servers", "holds"),
    ("failures", "outages", {"up": col("up") + 100}, "outages", "while that is down"),
    ("failures", "outages", {"down": col("down") + 1e-6}, "outages", "nothing of its own"),
    ("network_failures", "outages", {"up": None}, "outages", "has a path over"),
    ("energy", "energy_series", {"value": col("value") + 1}, "summary", "carbon_kg"),
    ("power_down", "servers", {"asleep": col("asleep") + 1}, "summary", "energy_kwh"),
    (
        "shared_gpus",
        "containers",
        {"devices": col("devices").list.eval(pl.element() * 0)},
        "devices",
        "GPU 0",
    ),
    ("max_min", "network", {"bandwidth_mbps": 120}, "flows", "its fair share is"),
    ("max_min", "network", {"forward_mbps": 101}, "flows", "past its"),
    ("max_min", "links", {"volume": col("volume") + 10**5}, "flows", "before it has sent"),
    ("max_min", "requests", {"runtime": col("runtime") / 2}, "flows", "after its work is done"),
]


@pytest.mark.parametrize(
    ("kind", "table", "values", "check", "words"),
    DAMAGE,
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_a_wrong_column_is_found(kind, table, values, check, words):
    kinds = dict(sound(kind).tables[table].schema) | dict.fromkeys(
        values.keys() & {"eligible"}, float
    )
    damaged = changed(sound(kind), table, lambda rows: rows.with_columns(**values).cast(kinds))
    assert words in " ".join(complaints(damaged).get(check, []))


@pytest.mark.parametrize(
    "name", ["preemptions", "interruptions", "goodput", "redone_share", "idle_share", "down_share"]
)
def test_a_wrong_metric_is_found(name):
    files = sound("failures")
    wrong = replace(files, summary=files.summary | {name: files.summary[name] + 1e-6})
    assert name in complaints(wrong)["summary"][0]


def test_a_check_that_the_tables_do_not_allow_is_skipped_with_its_reason():
    findings = audit_files(files_of(operated_run(["max_min", "failures"], 0))).findings
    (skipped,) = (each for each in findings if each.count is None)
    assert skipped.check == "flows"
    assert "unchecked, since the paths before" in skipped.claim
