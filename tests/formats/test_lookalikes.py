"""Files that could pass for something else: another format, another unit, a smaller job."""

import json
import re

import pytest

from gpuacs import InputError
from tests.formats.samples import (
    DATACENTERS,
    WORKLOADS,
    facts,
    frames,
    replay,
    sizes,
    times,
)

SHOP, NOON = WORKLOADS["kubernetes"], "2024-03-14T12:00:00"
POOL = {"server": {"cpu": 10**4, "ram": "1PB", "gpu": 99}}


def test_a_table_with_some_of_slurms_names_keeps_its_own_columns(file):
    result = replay(file("job_id,submit,elapsed,ncpus,mem_gb,gpus\n7.pbs,0,100,4,8,1\n"), POOL)
    assert (times(result), sizes(result)) == ([("7.pbs", 0, 100, 100)], [(4, 8e9, 1)])


def test_sacct_names_the_columns_that_were_added_to_it(file):
    found = facts(file(f"JobID,Submit,Elapsed,AllocCPUS,GPUs\n1,{NOON},00:09,4,1\n"))
    assert found["format"] == "sacct"
    assert "columns that are not sacct's, and not read: GPUs" in found["assumed"]


def test_a_job_that_was_running_in_one_export_is_taken_from_the_next(file):
    rows = [
        "Cluster|JobID|Submit|Start|Elapsed|NCPUS|State",
        f"a|1|{NOON}|{NOON}|00:10|1|RUNNING",
        *[f"a|1|{NOON}|{NOON}|00:50|1|COMPLETED"] * 2,
        f"b|1|{NOON}|{NOON}|00:20|1|COMPLETED",
    ]
    path = file("\n".join(rows))
    assert times(replay(path)) == [("1", 0, 50, 50), ("1#2", 0, 20, 20)]
    assert facts(path)["skipped"] == {"that had not ended": 1, "that repeat an earlier row": 1}


def test_waiting_arrays_and_invalid_times_are_skipped_without_a_state(file):
    jobs = (("1_[1-99]", "00:00:00"), ("2_[1,3,...", "00:00:00"), ("3", "INVALID"), ("4", "00:05"))
    rows = "".join(f"{job}|{NOON}|{elapsed}|4\n" for job, elapsed in jobs)
    found = facts(file(f"JobID|Submit|Elapsed|NCPUS\n{rows}"))
    assert (found["used"], found["skipped"]) == (1, {"that never started": 2, "with no runtime": 1})


@pytest.mark.parametrize(
    ("cells", "cores", "gpus"),
    [
        ({"NCPUS": "1.46K", "AllocTRES": "cpu=1500"}, 1500, 0),
        ({"NCPUS": "1.200"}, 1200, 0),
        ({"NCPUS": "1,200"}, 1200, 0),
        ({"AllocGRES": "gpu:5", "ReqGRES": "gpu:1"}, 4, 5),
        ({"ReqGRES": "gpu"}, 4, 3),
        ({"ReqGRES": "gpu:v100,gpu:t4:2,nic:7"}, 4, 9),
        ({"ReqGRES": "PER_NODE:gpu:2"}, 4, 6),
        ({"ReqGRES": "PER_JOB:gpu:2"}, 4, 2),
    ],
)
def test_the_size_of_a_job_on_three_nodes(file, cells, cores, gpus):
    cells = {"JobID": "1", "Submit": NOON, "Elapsed": "00:09", "NCPUS": "4", "NNodes": "3"} | cells
    path = file(f"{'|'.join(cells)}\n{'|'.join(cells.values())}\n")
    assert sizes(replay(path, POOL)) == [(cores, 0, gpus)]


@pytest.mark.parametrize(
    ("key", "title", "seconds"),
    [
        ("runtime", "latency_ms", 0.002),
        ("runtime", "latencyMs", 0.002),
        ("runtime", "Took (mins)", 120),
        ("runtime", "items", 2),
        ("runtime_h", "shortest_min", 7200),
        (None, "Runtime (hrs)", 7200),
        (None, "runtime (µs)", 2e-6),
    ],
)
def test_a_unit_in_a_columns_name_counts_unless_the_map_gives_one(file, key, title, seconds):
    result = replay(file(f"submit,{title},cpu\n0,2,1\n"), columns={key: title} if key else None)
    assert result.requests["runtime"].to_list() == [seconds]


@pytest.mark.parametrize(
    "content",
    [
        "id,start,end,cpu\na,0,10,1\nb,3600,3610,1",
        "id,submit_hour,submit_time,runtime,cpu\na,7,0,10,1\nb,8,3600,10,1",
        "id,start_time,duration,cpu\na,0,10,1\nb,3600,10,1",
        "id,submit,walltime,cpu\na,0,10,1\n# one, two, three, four, five\nb,3600,10,1",
        'id , submit , runtime , cpu\n"a" , 0 , 10 , "1" \n"b" , 3600 , 10 , "1" ',
        "id,submit,runtime,cpu\na,Mon Jan  1 10:00:00 2024,10,1\nb,Mon Jan  1 11:00:00 2024,10,1",
    ],
)
def test_two_jobs_an_hour_apart(file, content):
    expected = frames(file("id,submit,runtime,cpu\na,0,10,1\nb,1h,10,1")).dropped("has_limit")
    assert frames(file(content)).dropped("has_limit").digest() == expected.digest()


def test_times_of_day_are_not_a_spreadsheets_days(file):
    result = replay(file("submit,runtime,cpu\n11:00:00,1,1\n12:00:00,1,1"))
    assert result.requests["submit"].to_list() == [11 * 3600, 12 * 3600]


def test_a_deadline_of_0_is_none_and_one_that_has_passed_is_noted(file, caplog):
    result = replay(file("submit,runtime,cpu,deadline\n100,1,1,0\n100,1,1,50\n100,1,1,500"))
    assert result.requests["deadline"].to_list() == [None, 50, 500]
    assert "has passed on arrival: 1" in caplog.text


def test_aliased_containers_are_counted_before_any_is_read(file):
    pods = (f"- {{kind: Pod, metadata: {{name: p{n}}}, spec: *s}}\n" for n in range(1001))
    unreadable = f"s: &s {{containers: [{'1,' * 1000}]}}"
    with pytest.raises(InputError, match="to 1,001,000 containers and links; the limit is"):
        replay(file(f"apiVersion: v1\nkind: List\n{unreadable}\nitems:\n{''.join(pods)}"))


def test_a_pods_containers_stay_together_without_an_id(file):
    result = replay(file("pod,container,runtime,cpu\np,a,1,1\nq,a,1,1\np,b,1,1"))
    assert result.containers.select("pod", "container").rows() == [
        ("p", "a"),
        ("p", "b"),
        ("q", "a"),
    ]
    assert result.requests["request"].to_list() == ["p", "q"]


def job(metadata, **rest):
    pod = {"containers": [{"name": "c", "resources": {"limits": {"cpu": 1}}}]}
    spec = {"template": {"spec": pod}}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec} | rest


def test_jobs_that_failed_or_belong_to_an_add_on_are_skipped(file):
    items = [
        *[job({"generateName": "night-"})] * 2,
        job({"name": "a"}, status={"conditions": [{"type": "Failed", "status": "True"}]}),
        job({"name": "b"}, apiVersion="batch.volcano.sh/v1alpha1", spec={"tasks": []}),
    ]
    found = facts(file(json.dumps({"apiVersion": "v1", "kind": "List", "items": items})))
    assert found["containers"] == 2
    assert found["skipped"] == {"with no replicas": 1, "that have ended": 1}


def test_an_opendc_host_may_give_its_memory_in_bytes(file):
    found = facts(file(DATACENTERS["opendc"].replace('"128 GiB"', "140457600000")))
    assert found["ram_gb"] == pytest.approx(3 * 140.4576)
    assert "read as bytes" in found["assumed"][0]


DATED = "submit,runtime,cpu\n2024-01-01 10:00{},1,1\n2024-01-01 11:00{},1,1"
FAULTS = [
    ("id;runtime;cpu\n1.1;1,500;1", '"1,500" may be a fraction or thousands'),
    (DATED.format("+02:00", ""), ':3: column "submit": "2024-01-01 11:00" has no time zone'),
    (DATED.format(" CET", " CET"), '"2024-01-01 10:00 CET" is not a date'),
    ("submit,runtime,cpu\n20240131,1,1\n20240201,1,1", "may be a date without its dashes"),
    ('{"jobs": [{"job_id": 1, "needs": [{"type": "cpu"}]}]}', "holds no jobs with times"),
    (SHOP.replace("replicas", "replica"), ':6: spec.replica: unknown key. Did you mean "replicas"'),
    (SHOP.replace("resources", "resource"), 'Did you mean "resources"?'),
    (SHOP.replace("  requests", "requests").replace("  limits", "limits"), "belongs under reso"),
    (SHOP.replace("memory: 8G", "Memory: 8G"), 'is not a resource. Did you mean "memory"?'),
]


@pytest.mark.parametrize(("content", "message"), FAULTS, ids=[message for _, message in FAULTS])
def test_what_would_be_misread_is_refused(file, content, message):
    with pytest.raises(InputError, match=re.escape(message)):
        replay(file(content))
