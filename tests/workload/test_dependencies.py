"""Dependencies, and the shaping that keeps or makes them."""

import numpy as np
import polars as pl
import pytest

from gpuacs import InputError
from gpuacs.scale import SECOND
from gpuacs.scenario.sources import as_scenario
from gpuacs.scenario.workload import TraceSettings
from tests.formats.samples import frames, seconds, waits

DAY = 86400
EARLIER = """id;submit;runtime;walltime;cpu;state;array;job_name;dependency
ok;0;5;9;1;COMPLETED;;fit;
late;0;10;9;1;COMPLETED;;;
bad;0;5;9;1;FAILED;;fit;
7_1;0;5;9;1;COMPLETED;7;;
7_2;0;5;9;1;FAILED;7;;
"""


def depending(file, dependency, **keys):
    return frames(file(f"{EARLIER}8_1;1;5;9;1;;8;fit;{dependency}\n"), **keys)


@pytest.mark.parametrize(
    ("dependency", "expected"),
    [
        ("ok", [("ok", "end", 0)]),
        ("after:ok+2:bad", [("ok", "start", 120), ("bad", "start", 0)]),
        ("afterok:ok,afternotok:bad", [("ok", "success", 0), ("bad", "end", 0)]),
        ("afterok:late", [("late", "end", 0)]),
        ("afterany:7", [("7_1", "end", 0), ("7_2", "end", 0)]),
        ("afternotok:7", [("7_1", "end", 0), ("7_2", "end", 0)]),
        ("aftercorr:7", [("7_1", "success", 0)]),
        ("singleton", [("ok", "end", 0), ("bad", "end", 0)]),
        ("afterok:bad?afterok:ok?after:late", [("ok", "success", 0), ("late", "start", 0)]),
        ("afterok:gone", []),
        ("afterok:gone?afterok:ok", []),
        ("afterok:bad", None),
        ("afterok:7", None),
        ("afternotok:ok,afterany:bad", None),
    ],
)
def test_each_kind_of_dependency(file, dependency, expected):
    found = depending(file, dependency)
    assert [wait[1:] for wait in waits(found)] == (expected or [])
    if given := found.arrays.dependencies:
        assert given.needs_one[-1] == ("?" in dependency)
    assert bool(given and given.is_impossible[-1]) == (expected is None)


@pytest.mark.parametrize(
    ("dependency", "message"),
    [
        ("afterokk:ok", 'f:7: column "dependency": .* Did you mean "afterok"'),
        ("afterok:ok,after:ok?after:bad", "f:7: .*mixes"),
        ("afterok:", "f:7: .*is not a dependency"),
        ("afterany:8", 'f: has a cycle of dependencies: "8_1" waits for "8_1"'),
    ],
)
def test_a_faulty_dependency_is_refused(file, dependency, message):
    with pytest.raises(InputError, match=message):
        depending(file, dependency)


def test_a_copy_depends_on_its_own_copy(file):
    assert waits(depending(file, "after:ok+1,aftercorr:7", copies=2, interval=100)) == [
        (f"8_1#{n}", f"{other}#{n}", *event)
        for n in (1, 2)
        for other, *event in (("ok", "start", 60), ("7_1", "success", 0))
    ]
    assert waits(depending(file, "afterok:bad", window=[1, None])) == []


def test_a_walltime_limit_makes_chains(file):
    text = """id,submit,runtime,walltime,cpu,dependency
        long,0,250,400,1,
        next,1,50,400,1,afterok:long
        killed,2,900,150,1,"""
    found = frames(file(text), walltime_limit=100)
    times = (seconds(found, name) for name in ("submit", "runtime", "walltime"))
    assert list(zip(found.requests["name"], *times, strict=True)) == [
        ("long", 0, 100, 100),
        ("next", 1, 50, 100),
        ("killed", 2, 100, 100),
        ("long/2", 100, 100, 100),
        ("killed/2", 102, 800, 50),
        ("long/3", 200, 50, 100),
    ]
    assert [wait[:2] for wait in waits(found)] == [
        ("next", "long/3"),
        ("long/2", "long"),
        ("killed/2", "killed"),
        ("long/3", "long/2"),
    ]


@pytest.mark.parametrize(("share", "walltime"), [(0, 100), (0.25, 150), (1, 300), (2, 500)])
def test_estimates_keep_a_share_of_the_overestimate(file, share, walltime):
    found = frames(file("runtime,walltime,cpu\n100,300,1\n70,60,1"), estimates=share)
    assert seconds(found, "walltime") == [walltime, 60]


def test_a_job_follows_the_first_route_that_it_matches(file):
    text = """submit,runtime,cpu,nodes,user,partition
        0,1800,4,2,al,batch
        0,1801,4,2,al,batch
        0,60,4,3,bo,batch
        0,60,9,1,bo,gpu
        0,60,4,,cy,"""
    debug = {"partition": "debug", "from": "batch", "max_walltime": "30min", "max_nodes": 2}
    route = [debug, {"partition": "own", "users": ["al"]}, {"partition": "small", "max_cpu": 4}]
    found = frames(path := file(text), route=route)
    assert found.requests["partition"].to_list() == ["debug", "own", "small", "gpu", "small"]
    settings = TraceSettings(trace=path, route=route)
    assert TraceSettings(**settings.model_dump(mode="json")) in {settings}
    with pytest.raises(ValueError, match="route: has a rule with qos, but the trace has no column"):
        frames(path, route=[{"partition": "a", "qos": "low"}])
    with pytest.raises(InputError, match=r'route\[0\].max_node: .* Did you mean "max_nodes"'):
        as_scenario({"workload": {"trace": path, "route": [{"partition": "a", "max_node": 1}]}})


def test_resampling_moves_each_users_jobs_together_by_whole_weeks():
    submit = np.arange(0, 20 * 7 * DAY + 1, DAY // 2)
    jobs = pl.DataFrame({"submit": submit, "start": submit, "runtime": submit + 1, "cpu": 1})
    number = pl.int_range(pl.len())
    jobs = jobs.with_columns(user=number % 4, dependency=pl.format("afterany:{}", number - 4))
    one, again, other = (frames(jobs, seed, resample="weeks") for seed in (1, 1, 2))
    assert one.digest() == again.digest() != other.digest()
    assert "recorded_start" not in one.requests and one.requests["submit"].is_sorted()
    assert sorted(seconds(one, "runtime")) == (submit[:-1] + 1).tolist()
    moved = (pl.col("submit") - pl.col("runtime") + SECOND) % (20 * 7 * DAY * SECOND)
    shifts = one.requests.select("user", weeks=moved / (7 * DAY * SECOND)).unique()
    assert len(shifts) == 4 and (shifts["weeks"] % 1 == 0).all()
    given = one.arrays.dependencies
    assert (given.other < given.request).all() and len(given.other) >= len(one) - 8
    with pytest.raises(ValueError, match="names no users"):
        frames(jobs.drop("user"), resample="weeks")
    with pytest.raises(ValueError, match="two weeks or more"):
        frames(jobs, resample="weeks", first=20)
