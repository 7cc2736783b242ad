"""The audit finds what has been changed in a run of neighbours."""

from dataclasses import replace

import polars as pl
import pytest

from tests.audit.damage import changed, complaints
from tests.cases import job
from tests.engine.neighbours.cases import classed, cloud, crowded, files_of, servers


@pytest.fixture(scope="module")
def runs():
    matrix = {"a": {"a": 0.5, "b": 0}, "b": {"a": 1, "b": 1}}
    jobs = [classed("A", 0, 100), classed("B", 0, 50), classed("C", 0, 50, "b")]
    moving = [job("A", 0, 1000, cpu=6, ram="8GB"), job("B", 10, 100, cpu=4), job("C", 20, 9, cpu=8)]
    results = {"crowd": crowded(servers(2, cpu=8), jobs, matrix)}
    results |= {migration: cloud(moving, migration) for migration in ("none", "pod", "vm")}
    return {name: files_of(result) for name, result in results.items()}


@pytest.mark.parametrize(
    ("run", "table", "row", "column", "value", "check", "words"),
    [
        ("crowd", "requests", 0, "finish", 150.000001, "work", "its work is done at 150 s"),
        ("crowd", "requests", 0, "finish", 99.0, "times", "runs from 0 s to 99 s"),
        ("crowd", "containers", 2, "server", 0, "clashes", 'puts "b" beside "a" on server 0'),
        ("crowd", "containers", 2, "class", "z", "classes", "has no speeds"),
        ("crowd", "interference", 0, "speed", 0.6, "work", "its work is done at"),
        ("crowd", "interference", 0, "beside", "b", "classes", "is listed twice"),
        ("none", "containers", 0, "cpu_usage", 5.0, "work", "its work is done at"),
        ("none", "containers", 0, "cpu_usage", 7.0, "nodes", "uses 7 cores, above its maximum"),
        ("none", "containers", 1, "node", 0, "servers", "node 0, at 10 s: has too little CPU"),
        ("none", "containers", 1, "node", 9, "nodes", "does not exist"),
        ("none", "containers", 1, "server", 1, "moves", "its node is on another"),
        ("none", "nodes", 2, "server", 0, "servers", "too little CPU for its nodes"),
        ("none", "nodes", 0, "tenant", 1, "moves", "another tenant's"),
        ("none", "timeline", 0, "packing", 0.9, "timeline", "packing is 0.9"),
        ("pod", "migrations", 0, "pause", 119.0, "work", "its work is done at"),
        ("pod", "migrations", 0, "source_node", 1, "moves", "a pod that is not there"),
        ("pod", "migrations", 0, "target_server", 0, "moves", "not to the host of its target"),
        ("pod", "migrations", 0, "time", 11.0, "moves", "not at the start that it is for"),
        ("pod", "migrations", 0, "request", "Z", "nodes", "never started"),
        ("pod", "requests", 0, "finish_order", 0, "nodes", "finishes before it starts"),
        ("vm", "migrations", 0, "cpu", 5.0, "moves", "not what it lists"),
        ("vm", "migrations", 0, "target_server", 0, "moves", "overloads server 0"),
        ("vm", "migrations", 0, "kind", "cold", "nodes", "neither vm nor pod"),
    ],
)
def test_a_changed_cell_is_found(runs, run, table, row, column, value, check, words):
    cell = pl.when(pl.int_range(pl.len()) == row).then(pl.lit(value)).otherwise(column)
    files = changed(runs[run], table, lambda rows: rows.with_columns(cell.alias(column)))
    assert words in " ".join(complaints(files)[check])


@pytest.mark.parametrize("run", ["pod", "vm"])
def test_a_lost_move_is_found(runs, run):
    assert "work" in complaints(changed(runs[run], "migrations", lambda rows: rows.slice(1)))


@pytest.mark.parametrize(
    ("run", "metric"),
    [
        ("crowd", "mean_affinity"),
        ("crowd", "throughput"),
        ("pod", "steady_packing"),
        ("pod", "migration_failures"),
        ("vm", "energy_kwh"),
    ],
)
def test_a_changed_metric_is_found(runs, run, metric):
    summary = runs[run].summary | {metric: runs[run].summary[metric] + 0.01}
    assert list(complaints(replace(runs[run], summary=summary))) == ["summary"]
