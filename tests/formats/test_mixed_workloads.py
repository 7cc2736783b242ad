"""Workload files that hold both elastic jobs and ordinary requests, as the engine's arrays."""

from gpuacs.inputs import Inputs
from gpuacs.inputs.queue_order import requests_of
from gpuacs.scale import CORE, MBPS, SECOND
from gpuacs.scenario.model import Layout
from gpuacs.scenario.topologies import FatTree
from gpuacs.scenario.workload import TraceSettings

MIXED = """requests:
  - {id: wide, submit: 2, walltime: 9, runtime: 4, containers: [{cpu: [30, 40]}]}
  - id: elastic
    submit: 1
    vms: 2
    reward: 5
    bandwidth: 2Mbps
    user: ada
    profile: [{bandwidth: 2Mbps, runtime: 6}, {bandwidth: 1Mbps, runtime: 8}]
  - id: pair
    runtime: 3
    containers: [{name: a, pod: p, class: lm}, {name: b, pod: p}]
    links: [{source: b, target: a, bandwidth: [1Mbps, 3Mbps]}]
  - {id: lone, submit: 2, vms: 1, profile: [{bandwidth: 7Mbps, runtime: 1}]}
"""


def arrays(path, **keys):
    settings, inputs = TraceSettings(trace=path, **keys), Inputs()
    inputs.add_trace(settings)
    return inputs.workload(settings, 1, (), Layout(FatTree(k=2)))


def test_every_request_has_a_row_in_the_profiles(file):
    workload = arrays(file(MIXED))
    profiles = workload.profiles
    assert list(workload.request_names) == ["pair", "elastic", "wide", "lone"]
    assert profiles.first_option.tolist() == [0, 0, 2, 2, 3]
    assert (profiles.reward.tolist(), profiles.nominal.tolist()) == ([1, 5, 1, 1], [0, 1, 0, 0])
    assert (profiles.bandwidth / MBPS).tolist() == [1, 2, 7]
    assert (profiles.time / SECOND).tolist() == [8, 6, 1]
    assert (workload.walltime / SECOND).tolist() == [3, 6, 9, 1]
    assert list(workload.container_names) == ["a", "b", "c0", "c1", "c0", "c0"]
    assert list(workload.pod_names) == ["p", "p0", "p1", "c0", "p0"]
    assert workload.pod.tolist() == [0, 0, 1, 2, 3, 4]
    assert (workload.class_names, workload.class_of.tolist()) == (("lm",), [0] + [-1] * 5)
    [users] = workload.other_columns["requests"]
    assert users.to_list() == [None, "ada", None, None]


def test_copies_keep_their_profiles_and_links(file):
    workload = arrays(file(MIXED), first=2, copies=2, interval=10, deadline_factor=2)
    assert list(workload.request_names) == ["pair#1", "elastic#1", "pair#2", "elastic#2"]
    assert workload.profiles.first_option.tolist() == [0, 0, 2, 2, 4]
    assert (workload.deadline / SECOND).tolist() == [6, 13, 16, 23]
    assert (workload.link_source.tolist(), workload.link_target.tolist()) == ([1, 5], [0, 4])


def test_exact_walltimes_grow_and_split_leave_elastic_jobs_alone(file):
    workload = arrays(file(MIXED), exact_walltimes=True, grow=False, split="ring")
    assert (workload.walltime / SECOND).tolist() == [3, 6, 4, 1]
    assert (workload.cpu_max / CORE).tolist() == [0, 0, 1, 1, 15, 15, 1]
    assert workload.first_link.tolist() == [0, 1, 1, 2, 2]
    assert (workload.profiles.time / SECOND).tolist() == [8, 6, 1]


def test_there_are_no_profiles_once_no_elastic_job_is_left(file):
    assert arrays(file(MIXED), first=1).profiles is None
    assert arrays(file(MIXED), first=0).requests == 0


def test_a_queue_order_sees_the_reward_vms_and_bandwidth_of_elastic_jobs(file):
    seen = requests_of(arrays(file(MIXED)))
    assert seen["request", "reward", "vms", "bandwidth_min_mbps", "bandwidth_max_mbps"].rows() == [
        ("pair", 1, None, 1, 3),
        ("elastic", 5, 2, 2 * 1, 2 * 2),
        ("wide", 1, None, 0, 0),
        ("lone", 1, 1, 7, 7),
    ]
    assert not {"reward", "vms"} & {*requests_of(arrays(file(MIXED), first=1)).columns}
