"""What a log knows beyond sizes and runtimes: holds, components, attempts and its own edges."""

import json

import numpy as np
import polars as pl
import pytest

from gpuacs import InputError
from gpuacs.inputs.queue_order import requests_of
from gpuacs.scale import CORE, SECOND
from tests.formats.samples import GIB, frames, read, replay, seconds, waits

T0 = 1_709_542_800


def log(*jobs):
    """An export of (id, submit, start, end, other cells), in seconds after T0."""
    rows = []
    for name, submit, start, end, *more in jobs:
        row = {"JobID": name, "Submit": submit, "Start": start, "End": end, "State": "COMPLETED"}
        row |= {"NCPUS": 4, "Timelimit": 60} | dict(*more)
        times = {"Submit", "Eligible", "Start", "End"} & row.keys()
        rows.append(row | {k: "Unknown" if row[k] is None else T0 + row[k] for k in times})
    titles = list(dict.fromkeys(key for row in rows for key in row))
    lines = [titles, *([row.get(title, "") for title in titles] for row in rows)]
    return "".join("|".join(map(str, line)) + "\n" for line in lines)


def test_what_a_job_asked_for_and_got_is_kept(file):
    cells = {
        "Cluster": "east",
        "Constraints": "rome|milan",
        "NNodes": 2,
        "NodeList": "n[1-2]",
        "Reservation": "course",
        "ReqTRES": "gres/gpu:a100=2,gres/gpu=2",
        "Eligible": 20,
        "SubmitLine": "sbatch -N 2 --exclusive --nice=5 -a 1-9%3 -b now+20 fit.sh --nice=7",
    }
    trace = read(file(log(("7_1", 0, 30, 40, cells))))
    assert trace.epoch == T0 * SECOND
    assert trace.frames.requests[:, 5:].row(0, named=True) == {
        "cluster": "east",
        "nodes": 2,
        "node_list": "n[1-2]",
        "state": "COMPLETED",
        "reservation": "course",
        "constraint": "rome|milan",
        "gpu_model": "a100",
        "nice": 5,
        "exclusive": True,
        "array": "7",
        "array_limit": 3,
        "eligible": 20 * SECOND,
        "recorded_start": 30 * SECOND,
    }
    seen = requests_of(trace.workload)
    assert seen["eligible"][0] == 20 and not {"recorded_start", "state"} & set(seen.columns)


def test_a_hold_moves_with_its_arrival(file):
    path = file(log((1, 0, 0, 9, {"Eligible": 0}), (2, 100, 190, 200, {"Eligible": 150})))
    workload = frames(path, load_factor=2).arrays
    assert (workload.eligible / SECOND).tolist() == [0, 100]
    assert (workload.recorded_start / SECOND).tolist() == [0, 140]
    assert frames(path, independent_jobs=True).arrays.eligible is None


@pytest.mark.parametrize(
    ("line", "others", "keeps_eligible"),
    [
        ("sbatch --dependency=afterany:1:2 a.sh", ["1", "2"], False),
        ("sbatch -p gpu -d 2 a.sh", ["2"], False),
        ("sbatch --parsable -dafterok:1 a.sh", ["1"], False),
        ("sbatch --wrap=ls -d 2 --dependency afterok:1", ["1"], False),
        ("sbatch -d singleton a.sh", ["2"], False),
        ("sbatch -d afterok:1:99 a.sh", ["1"], True),
        ("sbatch -d afterok:1?afterok:99 a.sh", [], True),
        ("sbatch --hold -d 1 a.sh", ["1"], True),
        ("sbatch a.sh -d 1", [], True),
        ("sbatch -d nonsense:1 a.sh", [], True),
    ],
)
def test_a_dependency_that_is_wholly_known_replaces_eligible(file, line, others, keeps_eligible):
    last = 3, 5, 20, 30, {"JobName": "b", "Eligible": 20, "SubmitLine": line}
    found = frames(file(log((1, 0, 0, 9, {"JobName": "a"}), (2, 0, 0, 20, {"JobName": "b"}), last)))
    assert [wait[:2] for wait in waits(found)] == [("3", other) for other in others]
    assert ("eligible" in found.requests) == keeps_eligible


def test_a_throttle_is_learnt_from_the_tasks_that_still_wait(file):
    waiting = "7_[2-9%2]", 0, None, None, {"State": "PENDING"}
    found = frames(file(log(("7_1", 0, 5, 9, {"Eligible": 5}), waiting, (8, 0, 0, 9))))
    assert found.requests["array_limit"].to_list() == [2, None] and "eligible" not in found.requests


def test_ids_count_within_their_cluster(file):
    east, west = {"Cluster": "east"}, {"Cluster": "west"}
    jobs = (
        ("1_0", 0, 0, 9, east),
        ("1_0", 0, 9, 19, west),
        (2, 1, 19, 29, west | {"SubmitLine": "sbatch -d 1 a"}),
    )
    found = frames(file(log(*jobs)))
    assert found.requests["array"].to_list() == ["1", "1#2", None]
    assert waits(found) == [("2", "1_0#2", "end", 0)]


def test_a_heterogeneous_job_is_one_request_with_a_pod_for_each_component(file):
    path = file(
        log(
            ("2+1", 5, 60, 90, {"Partition": "gpu", "NNodes": 1, "NCPUS": 8, "Timelimit": 90}),
            (1, 0, 0, 60, {"Partition": "cpu", "NNodes": 1}),
            ("2+0", 5, 60, 70, {"Partition": "cpu", "NNodes": 2}),
        )
    )
    found = frames(path)
    assert found.requests.select("name", "partition", "nodes").rows() == [
        ("1", "cpu", 1),
        ("2", "cpu", 3),
    ]
    assert (seconds(found, "runtime"), seconds(found, "walltime")) == ([60, 30], [3600, 5400])
    assert found.containers.select(
        "request", "pod", "pod_name", "cpu_min", "partition", "nodes"
    ).rows() == [
        (0, 0, "p0", 4 * CORE, "cpu", 1),
        (1, 0, "2+0", 4 * CORE, "cpu", 2),
        (1, 1, "2+1", 8 * CORE, "gpu", 1),
    ]
    assert frames(path, independent_jobs=True).requests["name"].to_list() == ["1", "2+1", "2+0"]


def test_a_wide_component_is_split_like_a_job(file):
    path = file(log((1, 0, 0, 9), ("2+0", 5, 9, 19), ("2+1", 5, 9, 19, {"NCPUS": 6})))
    result = replay(path, {"k": 4, "server.cpu": 3}, split="ring")
    assert result.containers["cpu_min"].to_list() == [2, 2, 2, 2, 3, 3]
    assert result.links.select("source", "target").rows()[1:] == [
        ("2+0-0", "2+0-1"),
        ("2+1-0", "2+1-1"),
    ]
    assert result.requests["start"].to_list() == [0, 5]


@pytest.mark.parametrize("resubmitted", [0, 50])
def test_a_requeued_job_runs_again_after_its_attempt_and_its_dependents_after_both(
    file, resubmitted
):
    found = frames(
        file(
            log(
                (1, 0, 10, 50, {"State": "REQUEUED"}),
                (2, 5, 300, 310, {"SubmitLine": "sbatch -d afterok:1 b"}),
                (1, resubmitted, 200, 300),
                (2, 9000, 9000, 9001),  # the ids have wrapped around
            )
        )
    )
    assert (seconds(found, "submit"), seconds(found, "runtime")) == (
        [0, 5, 50, 9000],
        [40, 10, 100, 1],
    )
    assert waits(found) == [("2", "1#2", "success", 0), ("1#2", "1", "end", 0)]


def test_a_running_job_holds_its_cores_until_the_export(file):
    path = file(log((1, 0, 10, None, {"State": "RUNNING"}), (2, 50, 50, 500)))
    assert seconds(frames(path), "runtime") == [490, 450] and read(path).machine.cores == 8
    assert len(frames(path, independent_jobs=True)) == 1


def test_only_survivors_from_before_the_export_are_held(file):
    later = [(n, 10 * n, 10 * n, 10 * n + 5) for n in range(1000, 1040)]
    found = frames(file(log((10, 0, 700, 20000), (500, 5000, 10100, 10200), *later)))
    assert seconds(found, "not_before")[:4] == [700, 10005, 10000, None]
    on_an_empty_machine = log((998, 0, 0, 20000), (999, 5000, 10100, 10200), *later)
    assert "not_before" not in frames(file(on_an_empty_machine)).requests


def as_json(version):
    def number(value):
        if version == "24.05":
            return {"set": value is not None, "infinite": False, "number": value or 0}
        return value

    def job(raw, start, end, array=(0, None), het=(0, None), state="COMPLETED"):
        tres = [{"type": "cpu", "name": "", "count": 4}, {"type": "mem", "count": 2048}]
        tres.append({"type": "gres", "name": "gpu", "id": 1001, "count": 1})
        limits = {"max": {"running": {"tasks": 0}}}
        time = {"submission": T0, "eligible": T0, "end": T0 + end, "elapsed": end - start}
        return {
            "array": {"job_id": array[0], "task_id": number(array[1]), "limits": limits},
            "het": {"job_id": het[0], "job_offset": number(het[1])},
            "time": time | {"start": T0 + start * (version != "21.08"), "limit": number(60)},
            "job_id": raw,
            "priority": number(7),
            "reservation": {"id": 0, "name": 0 if version == "21.08" else ""},
            "state": {"current": [state] if version == "24.05" else state},
            "steps": [{"time": {"elapsed": 1}}],
            "tres": {"allocated": tres, "requested": []},
            "user": "ada",
        }

    jobs = [job(1, 0, 9, state="FAILED"), job(3, 9, 20, array=(2, 0))]
    return {"jobs": [*jobs, job(4, 20, 30, het=(4, 0)), job(5, 20, 30, het=(4, 1))]}


@pytest.mark.parametrize("version", ["21.08", "22.05", "24.05"])
def test_json_gives_the_same_workload_as_the_table(file, version):
    cells = {"User": "ada", "Priority": 7, "AllocTRES": "cpu=4,mem=2G,gres/gpu=1"}
    jobs = ("2_0", 0, 9, 20, cells), ("4+0", 0, 20, 30, cells), ("4+1", 0, 20, 30, cells)
    table = read(file(log((1, 0, 0, 9, cells | {"State": "FAILED"}), *jobs)))
    found = read(file(json.dumps(as_json(version), indent=1), "jobs.json"))
    assert (found.digest, found.machine, found.epoch) == (table.digest, (8, 2), table.epoch)
    assert found.workload.ram_min.tolist() == [2 * GIB] * 4


def test_faulty_json_is_refused_at_its_place(file):
    text = json.dumps(as_json("22.05"), indent=1)
    with pytest.raises(InputError, match=r"f:\d+: is not valid JSON"):
        read(file(text[:-9]))
    with pytest.raises(InputError, match=r"jobs\[1\]: time.elapsed: is not a whole number"):
        read(file(text.replace('"elapsed": 11', '"elapsed": "soon"')))


def test_swf_gives_its_starts_and_its_epoch(file):
    rest = "5 1 -1 -1 1 -1 -1 1 1 1 1 1 -1 1 0"
    trace = read(file(f"; UnixStartTime: {T0}\n1 10 7 {rest}\n2 20 -1 {rest}\n"))
    assert seconds(trace.frames, "recorded_start") == [17, None] and trace.epoch == T0 * SECOND
    assert trace.workload.dependencies is None and not trace.frames.requests["has_limit"].any()


def test_a_table_gives_the_same_columns(file):
    text = """id,submit,Eligible,start,runtime,gpu,Nodes,exclusive,GPU model,user
        a,2024-03-04 09:00,,2024-03-04 09:05,5,8,2.0,yes,t4,bo
        b,2024-03-04 09:01,2024-03-04 09:02,,5,1,,no,,"""
    trace = read(file(text))
    assert trace.frames.requests.select("nodes", "exclusive", "gpu_model").row(0) == (2, True, "t4")
    assert seconds(trace.frames, "recorded_start") == [300, None] and trace.epoch == T0 * SECOND
    assert np.array_equal(trace.workload.eligible, [0, 120 * SECOND])
    assert trace.workload.user.tolist() == [1, 0]
    unlike = pl.DataFrame({"submit": [0], "runtime": 1, "cpu": 1, "eligible": "maybe"})
    assert read(unlike).workload.eligible is None
