"""Shares and models of GPUs, places, transfers, and the public traces of GPU clusters."""

import json

import pytest

from gpuacs import InputError, simulate
from gpuacs.scale import CORE
from gpuacs.workload.schema import of_containers, resources_of
from tests.formats.samples import GIB, WORKLOADS, frames, read, replay, seconds

PODS = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec,qos,creation_time,deletion_time,scheduled_time\n"  # noqa: E501
ONE_GPU = {"topology": "pool", "server": {"cpu": 16, "ram": "100GB", "gpu": 1}}
OURS = """requests:
  - runtime: 5
    walltime: 5
    network_share: 0.3
    containers:
      - {name: a, gpu: 0.25, gpu_model: [T4, A10], server: 3, resources: {mig: 2}}
      - {name: b, gpu: 2}
    links: [{source: a, target: b, volume: 6GB}, {source: b, target: a, bandwidth: 1Mbps}]
  - {runtime: 5, containers: [{}]}
"""
TABLE = """id,container,submit,runtime,walltime,gpu,gpu_model,server,resource:mig,network_share
0,a,0,5,5,0.25,T4|A10,3,2,0.3
0,b,,,,2,,,,
1,c0,0,5,,0,,,,
"""


@pytest.mark.parametrize("text", [OURS, TABLE], ids=["ours", "table"])
def test_shares_models_places_and_resources_outlast_shaping(file, text):
    found = frames(file(text), copies=2, interval=1, network_share=0.5).arrays
    assert (found.gpu.tolist(), found.gpu_share.tolist()) == ([0, 2, 0] * 2, [250, 0, 0] * 2)
    assert of_containers(found, "gpu_model").to_list() == ["T4|A10", None, None] * 2
    assert of_containers(found, "server").to_list() == ["3", None, None] * 2
    assert resources_of(found)["mig"].tolist() == [2, 0, 0] * 2
    assert found.network_share.tolist() == [0.3, 0.5] * 2
    assert found.has_limit.tolist() == [True, False] * 2
    assert not frames(file(text), exact_walltimes=True).arrays.has_limit.any()
    plain = frames(file(text), whole_gpus=True, sizes_only=True).arrays
    assert plain.gpu.tolist() == [1, 2, 0] and plain.gpu_share is None
    assert not resources_of(plain) and of_containers(plain, "server") is None


def test_a_link_may_be_a_transfer(file):
    assert frames(file(OURS)).arrays.link_volume.tolist() == [6 * 10**9, -1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (OURS.replace("gpu: 2", "gpu: 1.5"), r"f:7: .*gpu: 1.5 is neither a whole number of GPUs"),
        (OURS.replace("6GB", "-6GB"), r"f:8: .*volume: .*negative"),
        (OURS.replace("mig: 2", "mig: x"), r"f:6: .*resources.mig: "),
        (TABLE.replace(",2,,", ",1.5,,"), r'f:3: column "gpu": "1.5" is neither'),
        ("pod,submit,runtime,cpu,server\np,0,1,1,a\np,,,1,b", 'f:3: column "server": "b" differs'),
        (TABLE.replace("0.3", "30"), r'f:2: column "network_share": "30" is not a share'),
    ],
    ids=lambda value: value[:4],
)
def test_a_faulty_amount_is_refused(file, text, message):
    with pytest.raises(InputError, match=message):
        read(file(text))


def test_four_quarters_share_one_gpu(file):
    path = file(PODS + "".join(f"p{n},1000,1024,1,250,,LS,0,100,0\n" for n in range(4)))
    assert replay(path, ONE_GPU).requests["start"].to_list() == [0] * 4
    assert replay(path, ONE_GPU, whole_gpus=True).requests["start"].to_list() == [0, 100, 200, 300]


def test_a_latency_sensitive_pod_preempts_a_best_effort_one(file):
    path = file(PODS + "be,1000,1024,1,1000,,BE,0,1000,0\nls,1000,1024,1,1000,,LS,10,110,10\n")
    scheduler = {"preemption": "requeue"}
    result = simulate({"datacenter": ONE_GPU, "workload.trace": path, "scheduler": scheduler})
    assert result.requests["start"].to_list() == [0, 10]


def test_alibabas_models_are_kept_as_they_are_written(file):
    found = frames(file(PODS + "a,1,1,1,1000,V100M16|V100M32|V100M32,LS,0,1,0\n"))
    assert found.containers["gpu_model"].to_list() == ["V100M16|V100M32|V100M32"]


@pytest.mark.parametrize(
    "text",
    [
        """job_id,user,vc,gpu_num,cpu_num,node_num,state,submit_time,start_time,end_time,duration
        1,a,b,1,1,1,FAILED,2020-04-01 00:00:00,2020-04-01 00:00:00,2020-04-01 00:00:01,1
        2,a,b,16,4,2,COMPLETED,2020-04-01 00:01:00,2020-04-01 00:01:10,2020-04-01 00:11:10,600""",
        """job_id,user,node_num,gpu_num,cpu_num,type,state,submit_time,duration,queue,gpu_time
        1,a,1,1,1,Eval,FAILED,2023-03-01 00:00:00+08:00,1,0,1.0
        2,a,2,16,4,Pretrain,COMPLETED,2023-03-01 00:01:00+08:00,600,10,9600.0""",
        """job_id,user,tenant,submit_time,num_chips,chip_type,num_nodes,duration_s,final_status
        1,a,b,0,1,,1,1.0,FAILED
        2,a,b,60000000,16,,2,600.0,COMPLETED""",
    ],
    ids=["Helios", "Acme", "a slice of Helios"],
)
def test_training_traces_need_no_column_map(file, text):
    found = frames(file(text))
    assert (seconds(found, "submit"), seconds(found, "runtime")) == ([0, 60], [1, 600])
    assert found.containers["gpu"].to_list() == [1, 16]
    assert found.requests.select("user", "nodes", "state").row(1) == ("a", 2, "COMPLETED")


def test_a_job_of_philly_runs_for_all_its_attempts(file):
    found = read(file(WORKLOADS["philly"]))
    assert (seconds(found.frames, "runtime"), seconds(found.frames, "recorded_start")) == (
        [3660],
        [60],
    )
    assert found.workload.gpu.tolist() == [3] and found.tally.skipped.total() == 1
    jobs = json.loads(WORKLOADS["philly"])
    jobs[1]["submitted_time"] = "soon"
    with pytest.raises(InputError, match=r'\[1\].submitted_time: "soon" is not a date'):
        read(file(json.dumps(jobs)))


def test_alibabas_instances_fill_the_trace_to_its_edges(file):
    found = frames(file(WORKLOADS["alibaba_2025"]))
    assert (seconds(found, "submit"), seconds(found, "runtime")) == ([0, 100], [900, 780])
    sizes = found.containers.select("cpu_min", "ram_min", "gpu", "app", "max_per_server").rows()
    assert sizes == [
        (12 * CORE, 120 * GIB, 1, "app_0/HN", 2),
        (64 * CORE, 320 * GIB, 0, "app_0/CN", None),
    ]


def test_an_app_keeps_to_its_cap_on_a_server(file):
    rows = [f"0,10,1,{app},{most}" for app, most in [("a", 2)] * 3 + [("b", "")] * 3]
    result = replay(file("\n".join(["submit,runtime,cpu,app,max_per_server", *rows])), ONE_GPU)
    assert result.requests["start"].to_list() == [0, 0, 10, 0, 0, 0]


def test_a_fill_rejects_the_pods_that_find_no_room(file):
    path = file("name,cpu_milli,memory_mib,num_gpu,gpu_milli\na,1000,1,1,300\n")
    result = replay(path, ONE_GPU, fill=1.3)
    assert result.requests["status"].to_list() == ["completed"] * 3 + ["rejected"]
