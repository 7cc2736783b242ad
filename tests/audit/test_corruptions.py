"""Each way of corrupting a real result is caught by the right check, in the right words."""

from dataclasses import replace
from math import inf, nan

import polars as pl
import pytest

from gpuacs.audit.checks import audit_files
from gpuacs.audit.files import COLUMNS, REAL, SHARES
from tests.audit.damage import changed, complaints, edited

SHOP, SIDE, HUGE, NEXT = ({"request": name} for name in ("shop", "side", "huge", "next"))
CACHE, TO_DB, TO_CACHE = {"container": "cache"}, {"target": "db"}, {"target": "cache"}
METRICS = [
    *("requests", "accepted", "rejected", "killed", "acceptance_ratio", "work_ratio", "makespan"),
    *(f"{name}_delay" for name in ("mean", "p50", "p90", "p95", "p99", "max", "total")),
    *("mean_bounded_slowdown", "p90_total_time", "utility", "link_utility", "energy_kwh", *SHARES),
    *("mean_total_time", "preemptions", "gpu_footprint"),
]

# By check: the table, the rows, their new values, and words that must be said.
EDITS = {
    "values": [
        ("requests", SIDE, {"status": "done"}, 'request "side": status is "done", which is none'),
        ("requests", HUGE, {"reason": "whim"}, 'reason is "whim", which is none of too_large'),
        ("requests", SIDE, {"submit": None}, 'request "side": submit is missing'),
        ("containers", CACHE, {"cpu": 2.0004}, "cpu is 2.0004, not a whole number of millicores"),
        ("containers", CACHE, {"gpu": -1}, 'container "cache": gpu is -1, which is impossible'),
        ("links", TO_DB, {"path": [0, None, 1]}, "[0, null, 1], which is not a list of nodes"),
        ("links", TO_DB, {"path": [0, 2**40, 1]}, "which is not a list of nodes"),
        ("servers", {"server": 3}, {"peak_watts": None}, "server 3: has only some of its watts"),
    ],
    "names": [
        ("requests", SIDE, SHOP, 'request "shop": is listed twice'),
        ("containers", SIDE, {"request": "ghost"}, '"ghost", container "a": its request is not'),
        ("containers", SIDE, {"request": "ghost"}, 'request "side": has no containers'),
        ("containers", CACHE, {"container": "web"}, 'container "web": is listed twice'),
        ("containers", CACHE, {"server": 16}, "is on server 16, which does not exist"),
        ("links", SIDE, {"request": "ghost"}, '"ghost", link "a" to "b": its request is not'),
        ("links", SIDE, {"target": "db"}, "its target is not a container of the request"),
        ("links", SIDE, {"source": "db"}, "its source is not a container of the request"),
        ("servers", {"server": 3}, {"server": 4}, "server 4: is in row 3"),
        ("network", {"source": 1}, {"source": 16, "target": 0}, "link 16-0: is listed twice"),
        ("network", {"source": 1}, {"target": 1}, "link 1-1: joins a node to itself"),
    ],
    "outcomes": [
        ("requests", HUGE, {"finish": 8}, '"huge", at 3 s: is rejected, but has finish 8 s'),
        ("requests", HUGE, {"reason": None}, "is rejected, but its reason is missing"),
        ("requests", SIDE, {"rejected_at": 2}, "is accepted, but has rejected_at 2 s"),
        ("requests", SIDE, {"order": None}, '"side", at 2 s: is accepted, but its order is'),
        ("containers", HUGE, {"server": 5}, '"a", at 3 s: is rejected, but has server 5'),
        ("containers", HUGE, {"cpu": 9}, "is rejected, but has cpu 9 cores"),
        ("containers", CACHE, {"server": None}, "is accepted, but its server is missing"),
        ("links", HUGE, {"path": []}, "is rejected, but has path []"),
        ("links", HUGE, {"bandwidth_mbps": 1}, "is rejected, but has bandwidth_mbps 1 Mbps"),
        ("links", SIDE, {"path": None}, "is accepted, but its path is missing"),
    ],
    "attempts": [
        ("attempts", SIDE, {"request": "ghost"}, '"ghost", attempt 1: its request is not listed'),
        ("attempts", SIDE, HUGE, '"huge", attempt 1: its request is rejected'),
        ("attempts", SIDE, HUGE, '"side": is accepted, but has no attempt'),
        ("attempts", SIDE, SHOP, "is not its request's first and only one"),
        ("attempts", NEXT, SHOP, "is not in the order of the requests"),
        ("attempts", SIDE, {"attempt": 2}, "attempt 2: is not its request's first and only one"),
        ("attempts", SIDE, {"start": 2.000001}, "starts at 2.000001 s, but its request at 2 s"),
        ("attempts", SIDE, {"end": 6.999999}, "ends at 6.999999 s, but its request at 7 s"),
        ("attempts", SIDE, {"cause": "failed"}, 'the cause "failed", but its request is "killed"'),
    ],
    "times": [
        ("requests", SIDE, {"submit": 2.000001}, "starts at 2 s, before its submit at 2.000001 s"),
        ("requests", SHOP, {"deadline": 9.999999}, '"shop": starts at 0 s, too late for a'),
        ("requests", SIDE, {"finish": 11}, "runs from 2 s to 11 s, with a runtime of 9 s"),
        ("requests", SIDE, {"finish": 6.999999}, "runs from 2 s to 6.999999 s"),
        ("requests", SIDE, {"finish": 1}, "runs from 2 s to 1 s"),
        ("requests", SIDE, {"status": "completed"}, '"side": completes at 7 s, with a runtime'),
        ("requests", SHOP, {"status": "killed"}, '"shop": is killed at 10 s, with a runtime'),
        ("requests", HUGE, {"rejected_at": 2}, "is rejected at 2 s, before its submit at 3 s"),
        ("requests", HUGE, {"rejected_at": 4}, "too large at 4 s, not on arrival at 3 s"),
        ("requests", HUGE, {"rejected_at": 5, "reason": "deadline"}, "still waits at 5 s, too"),
        ("requests", HUGE, {"deadline": None, "reason": "deadline"}, "deadline, but has none"),
        ("requests", SIDE, {"order": 0}, '"side", at 2 s: shares order 0 with request "shop"'),
        ("requests", NEXT, {"order": 3}, "has order 3, but only 3 started"),
        ("requests", SHOP, {"order": 5}, 'but starts before request "next"'),
    ],
    "pods": [
        ("containers", CACHE, {"server": 7}, '"front", at 0 s: is split between servers 0 and 7'),
    ],
    "grants": [
        ("containers", CACHE, {"cpu": 0.999}, "0.999 cores, outside its range of 1 cores to 2"),
        ("containers", CACHE, {"cpu": 2.001}, '"cache", at 0 s: is granted 2.001 cores, outside'),
        ("containers", CACHE, {"ram_gb": 1e-9}, "is granted 0.000000001 GB, outside"),
        ("containers", HUGE, {"cpu_max": 8}, "runs backwards, from 9 cores to 8 cores"),
        ("links", TO_DB, {"bandwidth_mbps": 1.999999}, '"db", at 0 s: is granted 1.999999 Mbps'),
        ("links", SIDE, {"bandwidth_mbps": 1.000001}, "is granted 1.000001 Mbps, outside"),
        ("links", TO_CACHE, {"bandwidth_mbps": 4}, "within one server, but gets 4 Mbps of its 5"),
    ],
    "paths": [
        ("links", SIDE, {"path": []}, '"b", at 2 s: has no path from server 2 to server 3'),
        ("links", SIDE, {"path": [2, 16, 3]}, "goes from 2 to 16, which no physical link joins"),
        ("links", SIDE, {"path": [2, 17, 99, 3]}, "goes from 99 to 3, which no physical link"),
        ("links", SIDE, {"path": [0, 16, 1]}, "does not lead from server 2 to server 3"),
        ("links", SIDE, {"path": [3, 17, 2]}, "does not lead from server 2 to server 3"),
        ("links", SIDE, {"path": [2]}, "does not lead from server 2 to server 3"),
        ("links", SIDE, {"path": [2, 17, 24, 17, 3]}, "[2, 17, 24, 17, 3] visits a node twice"),
        ("links", TO_CACHE, {"path": [0]}, "needs no network, but has the path [0]"),
        ("links", SIDE, {"path": [2, 17, 3, 17, 3]}, "passes through server 3, which does not"),
    ],
    "servers": [
        ("servers", {"server": 0}, {"cpu": 3.999}, "server 0, at 10 s: holds 4 cores of its 3.999"),
        ("servers", {"server": 1}, {"ram_gb": 7.999999999}, "server 1, at 0 s: holds 8 GB of its"),
        ("containers", CACHE, {"gpu": 1}, "server 0, at 0 s: holds 2 GPUs of its 1 GPUs"),
        ("containers", SIDE, {"server": 1}, 'holds 12 cores of its 4 cores once request "side"'),
        ("requests", SHOP, {"finish": 10.000001}, "server 1, at 10 s: holds 8 cores of its 4"),
    ],
    "network": [
        ("network", {"source": 1}, {"bandwidth_mbps": 9.999999}, "link 1-16, at 0 s: holds 10"),
        ("links", SIDE, {"path": [1, 16, 0]}, "link 0-16, at 2 s: holds 11 Mbps of its 10 Mbps"),
        ("requests", SHOP, {"finish": 10.000001}, 'of its 10 Mbps once request "next" starts'),
    ],
    "summary": [
        ("servers", {"server": 9}, {"empty_watts": 11}, "the summary's energy_kwh is"),
        ("servers", {"server": 2}, {"peak_watts": 301}, "the summary's energy_kwh is"),
        ("containers", CACHE, {"cpu": 1.9}, "the summary's utility is 1.0, but the tables give"),
    ],
    "timeline": [
        ("timeline", {"time": 2}, {"running": 3}, "at 2 s: running is 3.0, but the tables give 2"),
        ("timeline", {"time": 20}, {"queued": 1}, "at 20 s: queued is 1.0, but the tables give 0"),
        ("timeline", {"time": 20}, {"time": 21}, "covers 0 s to 21 s, but the tables cover 0 s to"),
        ("timeline", {"time": 3}, {"time": 1}, "at 1 s: is not after the row before it"),
        *(("timeline", {"time": 7}, {name: 0.01}, f"at 7 s: {name} is 0.01") for name in SHARES),
        *(("timeline", {"time": 7}, {name: None}, f"at 7 s: {name} is null") for name in SHARES),
    ],
}


def test_the_result_is_sound_before_it_is_corrupted(files):
    assert [finding.count for finding in audit_files(files).findings] == [0] * len(EDITS)


@pytest.mark.parametrize(
    ("check", "table", "where", "values", "words"),
    [
        pytest.param(check, *edit, id=f"{check}-{edit[2]}")
        for check, edits in EDITS.items()
        for edit in edits
    ],
)
def test_a_wrong_cell_is_caught(files, check, table, where, values, words):
    assert words in "\n".join(complaints(edited(files, table, where, **values))[check])


@pytest.mark.parametrize("value", [nan, inf, -1.0, 1e300])
def test_an_impossible_number_is_caught_in_every_column(files, value):
    reals = {t: [name for name, kind in c.items() if kind == REAL] for t, c in COLUMNS.items()}
    for table, names in reals.items():
        filled = [pl.lit(value).alias(name) for name in names]
        files = changed(files, table, lambda rows, filled=filled: rows.with_columns(filled))
    cells = sum(files.tables[table].height * len(names) for table, names in reals.items())
    first, *others = audit_files(files).findings
    assert first.count == cells
    assert {finding.count for finding in others} == {None}


@pytest.mark.parametrize("table", COLUMNS)
def test_a_column_of_nulls_is_caught(files, table):
    for name, kind in COLUMNS[table].items():
        emptied = pl.lit(None, kind).alias(name)
        found = complaints(changed(files, table, lambda rows, e=emptied: rows.with_columns(e)))
        assert bool(found) == (name != "deadline"), name


@pytest.mark.parametrize("table", COLUMNS)
@pytest.mark.parametrize("kept", [0, -1], ids=["all", "the_last"])
def test_lost_rows_are_caught(files, table, kept):
    assert complaints(changed(files, table, lambda rows: rows.head(kept)))


def test_every_metric_is_checked(files):
    metrics = {name: files.summary[name] for name in METRICS}
    wrong = {name: value * (1 + 1e-7) + 1e-7 for name, value in metrics.items()}
    for summary in (wrong, {}, *(dict.fromkeys(metrics, x) for x in (None, nan, "1", True))):
        audit = audit_files(replace(files, summary=summary | {"features": []}))
        assert {f.check: f.count for f in audit.findings if f.count} == {"summary": len(metrics)}


def test_an_older_result_may_lack_only_the_metrics_that_came_later(files):
    later = {"work_ratio", "p50_delay", "p95_delay", "p99_delay"}
    old = {name: files.summary[name] for name in {*METRICS, "features"} - later - {"makespan"}}
    summary = old | {"upgraded_from": 4, "p95_delay": 1}
    assert [
        each.split()[2:5] for each in complaints(replace(files, summary=summary))["summary"]
    ] == [
        ["p95_delay", "is", "1,"],
        ["makespan", "is", "missing,"],
    ]


def test_a_metric_of_a_feature_that_the_run_lacks_must_be_null(files):
    summary = files.summary | {"throughput": 540}
    assert complaints(replace(files, summary=summary)) == {
        "summary": ["the summary's throughput is 540, but the tables give null"]
    }


def test_a_metric_with_nothing_to_measure_must_be_null(files):
    unpowered = dict.fromkeys(("idle_watts", "peak_watts", "empty_watts"))
    [words] = complaints(edited(files, "servers", {"gpu": 1}, **unpowered))["summary"]
    assert words.startswith("the summary's energy_kwh is 0.00")
    assert words.endswith("but the tables give null")


def test_a_path_may_pass_through_a_server_only_if_it_forwards(files):
    shortcut = pl.DataFrame({"source": [2, 3], "target": [9, 9], "bandwidth_mbps": [1.0, 1.0]})
    files = changed(files, "network", lambda rows: rows.vstack(shortcut))
    files = edited(files, "links", SIDE, path=[2, 9, 3])
    assert complaints(files)["paths"] == [
        'request "side", link "a" to "b", at 2 s: '
        "its path [2, 9, 3] passes through server 9, which does not forward"
    ]
    assert "paths" not in complaints(edited(files, "servers", {"server": 9}, forwards=True))
