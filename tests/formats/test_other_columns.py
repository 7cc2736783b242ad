"""Labels and other columns, on their way from a file to the results."""

import pickle
from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from gpuacs import InputError, simulate
from gpuacs.audit.checks import audit
from gpuacs.formats.workloads import batsim
from gpuacs.inputs import Inputs
from gpuacs.results import tables
from gpuacs.scenario.sources import as_scenario
from pipeline.report.writing import write_report
from tests.formats.samples import WORKLOADS, digest, replay

LABELS = ["user", "account", "partition", "qos", "priority"]


def after_ours(table, last="order"):
    return {each.name: each.to_list() for each in table[:, table.columns.index(last) + 1 :]}


def test_a_new_column_needs_only_its_reader(file, monkeypatch):
    path, read = file(WORKLOADS["batsim"]), batsim.read
    plain = digest(path)

    def read_colours(source, options):
        reading = read(source, options)
        return replace(reading, frames=reading.frames.updated(requests={"colour": ["red", "blue"]}))

    monkeypatch.setattr(batsim, "read", read_colours)
    shaping = {"first": 2, "copies": 2, "load_factor": 2, "exact_walltimes": True, "grow": False}
    workload = {"trace": path, "deadline_factor": 99, "split": "ring"} | shaping
    site = {"k": 2, "server.cpu": 4}
    scheduler = {"queue": pl.col("colour") != "blue", "dispatch": "strict"}
    result = simulate({"datacenter": site, "workload": workload, "scheduler": scheduler})
    assert result.requests.sort("order").select("request", "colour").rows() == [
        ("first#1", "red"),
        ("2#1", "blue"),
        ("2#2", "blue"),
        ("first#2", "red"),
    ]
    assert len(result.containers) == 6 and digest(path) != plain


def test_a_csv_files_other_columns_follow_their_rows_as_text(file):
    text = """id,submit,runtime,cpu,Ticket,User,Priority
        b,9,1,1,007,nan,-2
        skipped,,1,1,1,x,0
        a,0,1,1,,07,5"""
    assert after_ours(replay(file(text)).requests) == {
        "Ticket": [None, "007"],
        "user": ["07", "nan"],
        "priority": [5, -2],
    }


def test_a_frames_other_columns_keep_their_types():
    others = pl.DataFrame(
        {
            "due": [date(2024, 3, 1), None],
            "cost": pl.Series([1.5, 2], dtype=pl.Float32),
            "tags": [["a"], []],
            "owner": [{"team": 1}, {"team": 2}],
            "tier": pl.Series(["gold", "tin"], dtype=pl.Enum(["tin", "gold"])),
            "priority": [0.5, 1.0],
        }
    )
    for more in ({}, {"id": pl.Series(["a", "b"]), "container": pl.lit("main")}):
        requests = replay(
            others.with_columns(submit=0, runtime=1, cpu=1, **more), copies=2
        ).requests
        assert_frame_equal(requests.select(others.columns), pl.concat([others] * 2))


def test_other_columns_do_not_settle_how_numbers_are_written(file):
    with pytest.raises(InputError, match=r"workload\.decimal"):
        replay(file("submit;runtime;cpu;version\n0;1,234;1;1.5"))


def test_a_copied_column_does_not_change_the_hash_but_a_label_does(file):
    one, remarked, moved = (
        digest(file(f"submit,runtime,cpu,user,note\n0,1,1,{row}")) for row in ("a,x", "a,y", "b,x")
    )
    assert one == remarked != moved


@pytest.mark.parametrize("part_rows", [1, tables.CHUNK_ROWS])
def test_clashing_names_lose_nothing_and_the_result_opens(file, tmp_path, monkeypatch, part_rows):
    monkeypatch.setattr(tables, "CHUNK_ROWS", part_rows)
    titles = "status,input_status,start,vms,profile_runtime,note,note,*,^.*$,"
    rows = (f"{name},0,5,1,a,b,c,d,e,f,g,h,i,j" for name in "xyz")
    result = replay(file("\n".join([f"id,submit,runtime,cpu,{titles}", *rows])), {"k": 2})
    assert result.requests["status"].to_list() == ["completed"] * 3
    assert {name: cells[0] for name, cells in after_ours(result.requests).items()} == {
        "input_input_status": "a",
        "input_status": "b",
        "input_start": "c",
        "input_vms": "d",
        "input_profile_runtime": "e",
        "note": "f",
        "note_2": "g",
        "*": "h",
        "^.*$": "i",
    }
    result.save(folder := tmp_path / "out")
    assert pl.read_parquet(folder / "requests.parquet").rows() == result.requests.rows()
    assert audit(folder).violations == 0
    write_report(folder)


def test_a_column_that_differs_within_a_request_goes_to_its_containers(file, tmp_path):
    text = """id,container,submit,runtime,cpu,user,team,class,host
        a,web,5,1,1,,red,x,s1
        b,big,0,1,30,bo,blue,y,s2
        a,db,5,1,1,al,red,z,"""
    result = replay(file(text), {"k": 2}, split=True)
    assert after_ours(result.requests) == {"user": ["bo", "al"], "team": ["blue", "red"]}
    assert after_ours(result.containers, "gpu") == {
        "input_class": ["y", "y", "x", "z"],
        "host": ["s2", "s2", "s1", None],
    }
    result.save(tmp_path / "out")
    assert audit(tmp_path / "out").violations == 0


def test_several_tables_may_have_different_other_columns(file):
    first = file("id,submit,runtime,cpu,Team,note\na,0,1,1,red,x\nb,1,1,1,blue,y")
    second = file("id,submit,runtime,cpu,user,team\nb,1,1,1,bo,blue\nc,2,1,1,cy,green")
    assert after_ours(replay([first, second]).requests) == {
        "Team": ["red", "blue", "green"],
        "note": ["x", "y", None],
        "user": [None, None, "cy"],
    }


def test_sacct_gives_its_labels_and_none_of_its_free_text(file):
    text = """JobID|JobName|Submit|Elapsed|NCPUS|User|Account|Partition|QOS|Priority|WorkDir
7_[1-2]|secret|2024-03-14T09:00:00|00:01:00|4|ada|007|gpu|high|4294901759|/home/secret
8|a|secret|2024-03-14T09:00:01|00:01:00|4|bo||cpu|normal||/home/secret
"""
    assert after_ours(replay(file(text), {"k": 2}).requests) == {
        "user": ["ada", "ada", "bo"],
        "account": ["007", "007", None],
        "partition": ["gpu", "gpu", "cpu"],
        "qos": ["high", "high", "normal"],
        "priority": [4294901759, 4294901759, None],
        "array": ["7", "7", None],
    }


def test_a_piece_of_free_text_does_not_pass_for_a_user(file):
    text = """JobID|Submit|Elapsed|NCPUS|JobName|User|Comment
1|2024-03-14T09:00:00|00:01:00|4|a|secret|ada|b
2|2024-03-14T09:00:00|00:01:00|4|a|bo|b
"""
    assert replay(file(text), {"k": 2}).requests["user"].to_list() == [None, "bo"]


def test_swf_gives_the_labels_that_it_has(file):
    text = """; MaxProcs: 4
2 9 0 1 1 -1 -1 1 1 -1 1 -1 13 14 15 -1 -1 -1
1 0 0 1 1 -1 -1 1 1 -1 1  0 23 24 25 -1 -1 -1
"""
    expected = {"user": ["0", None], "account": ["23", "13"], "qos": ["25", "15"]}
    assert after_ours(replay(file(text)).requests) == expected | {"recorded_start": [0, 9]}


def test_a_workload_file_gives_labels_and_checks_them(file):
    text = """requests:
      - {runtime: 1, containers: [{}], user: 007, account: a, partition: p, qos: q, priority: -3}
      - {runtime: 1, containers: [{}]}"""
    rows = replay(file(text)).requests.select(LABELS).rows()
    assert rows == [("007", "a", "p", "q", -3), (None,) * 5]
    with pytest.raises(InputError, match=r'f:2: requests\[0\].priority: "high" is not a whole'):
        replay(file(text.replace("-3", "high")))


def test_a_trace_becomes_arrays_once_in_each_process(file):
    scenario = as_scenario({"workload.trace": file(WORKLOADS["table"])})
    here = Inputs.read([scenario])
    there = pickle.loads(pickle.dumps(here))
    for inputs in (here, there):
        assert inputs.requests(scenario.workload, 1) is inputs.requests(scenario.workload, 2)
    assert np.array_equal(here.workload_of(scenario).submit, there.workload_of(scenario).submit)
