import pickle
import re

import pytest

from gpuacs import InputError, Scenario
from gpuacs.scenario.sources import as_scenario
from tests.datacenter.building import with_options

JOB = "1 0 -1 10 4 -1 -1 4 20 -1 1 1 1 1 1 1 -1 -1\n"


@pytest.fixture
def log(tmp_path):
    (tmp_path / "log.swf").write_text(f"; MaxNodes: 8\n; MaxProcs: 64\n{JOB}")
    return tmp_path / "log.swf"


def test_the_shipped_default_lists_the_defaults():
    assert as_scenario("default") == Scenario()


def test_equal_amounts_make_equal_scenarios():
    one = Scenario(datacenter={"server": {"cpu": "24000m", "ram": "256000 MB"}, "k": 12.0})
    assert one == Scenario() == pickle.loads(pickle.dumps(one)) == Scenario(**one.settings())


def test_a_number_in_quotes_is_that_number():
    quoted = Scenario(seed="7", scheduler={"weights": {"cpu": "0.5"}})
    assert quoted == Scenario(seed=7, scheduler={"weights": {"cpu": 0.5}})


def test_mappings_merge_but_weights_and_choices_are_replaced():
    base = {
        "datacenter": {"server": {"cpu": 8}},
        "scheduler": {"weights": {"cpu": 1, "ram": 1}},
        "workload": {"bandwidth": {"choice": ["1Mbps"]}},
    }
    scenario = with_options(
        base,
        "datacenter={server: {gpu: 2}}",
        "scheduler.weights={ram: 3}",
        "workload.bandwidth=2Mbps",
    )
    assert (scenario.datacenter.server.cpu, scenario.datacenter.server.gpu) == (8, 2)
    assert dict(scenario.scheduler.weights) == {
        "cpu": 0,
        "ram": 3,
        "fragmentation": 0,
        "bandwidth": 0,
    }
    assert scenario.workload.bandwidth == ("2Mbps", "2Mbps")


def test_setting_one_weight_keeps_the_others():
    weights = with_options(
        {"scheduler.weights": "flat"}, "scheduler.weights.cpu=1"
    ).scheduler.weights
    assert dict(weights) == {"cpu": 1, "ram": 0.25, "fragmentation": 0.25, "bandwidth": 0.25}


def test_a_new_source_or_topology_drops_what_no_longer_applies(log):
    traced = with_options("default", f"workload.trace={log}", "datacenter.topology=pool")
    assert traced.workload == Scenario(workload={"trace": log}).workload
    assert set(traced.settings()["datacenter"]) == {"topology", "server"}
    assert with_options(traced, "workload.generator=containers").workload == Scenario().workload


def test_a_log_runs_on_its_own_machine_unless_a_network_is_given(log):
    trace = {"workload": {"trace": log}}
    own = Scenario(**trace).datacenter
    assert (own.topology, own.server.cpu) == ("pool", 64)
    assert with_options(trace, "datacenter.server.cpu=128").datacenter.server.cpu == 128
    assert (
        with_options(trace, "datacenter.k=4").datacenter == Scenario(datacenter={"k": 4}).datacenter
    )
    log.write_text(JOB)
    with pytest.raises(InputError, match=r"states no machine size.*datacenter\.server\.cpu"):
        Scenario(**trace)


def test_a_path_is_relative_to_its_file(log):
    (log.parent / "sub").mkdir()
    (log.parent / "sub" / "s.yaml").write_text("workload: {trace: ../log.swf}\nscheduler:\n")
    assert as_scenario(log.parent / "sub" / "s.yaml").workload.trace == str(log)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "seed: 1\nscheduler:\n  placement: topsys",
            ':3: scheduler.placement: "topsys" is not a placement. Did you mean "topsis"?',
        ),
        ("seed: 1\nschedular: {}", ':2: schedular: unknown key. Did you mean "scheduler"?'),
        ("datacenter:\n  server:\n    ram: 256", ':3: datacenter.server.ram: "256" needs a unit'),
        ("seed: 1\ndatacenter.k: 7", ":2: datacenter.k: 7 is odd"),
        ("datacenter: {k: 1000}", ":1: datacenter.k: 1000 is not between 2 and 128"),
        ("datacenter:\n  topology: pool\n  k: 4", ":3: datacenter.k: a pool is one server"),
        (
            "datacenter:\n  topology: fattree",
            ':2: datacenter.topology: "fattree" is not a topology',
        ),
        ("datacenter: 5", ":1: datacenter: 5 is not a mapping"),
        ("datacenter.server.power: {idle: 1}", ":1: datacenter.server.power.peak: is missing"),
        ("workload:\n  cpu: [2, 1]", ":2: workload.cpu: [2, 1] is out of order"),
        ("workload:\n  walltime: [0.5, 1]", ":2: workload.walltime: 0.5 is not a whole number"),
        ("workload:\n  requests: true", ":2: workload.requests: true is not a number"),
        ("workload:\n  containers: 100000", ":2: workload: would hold"),
        (
            "workload:\n  bandwidth:\n    choice:\n      - 1Mbps\n      - 2",
            ':5: workload.bandwidth.choice[1]: "2" needs a unit',
        ),
        ("workload:\n  trace: none.swf", ":2: workload.trace: "),
        (
            "scheduler:\n  weights:\n    cpu: 1\n    rum: 1",
            ":4: scheduler.weights.rum: unknown key",
        ),
        ("scheduler:\n  weights: {cpu: 0}", ":2: scheduler.weights: needs at least one weight"),
        ("datacenter.k: 4\ndatacenter: {k: 6}", ":2: datacenter.k: is set twice"),
        ("repetitions: 3", ":1: repetitions: is a key of a study"),
        ("\n", ": is empty"),
        ("- 1", ":1: [1] is not a mapping of settings"),
    ],
)
def test_a_bad_setting_is_refused_with_its_place_and_cause(tmp_path, text, message):
    (tmp_path / "s.yaml").write_text(text)
    with pytest.raises(InputError, match=re.escape(f"s.yaml{message}")):
        as_scenario(tmp_path / "s.yaml")


@pytest.mark.parametrize(
    ("name", "message"),
    [("network-bond", 'Did you mean "network-bound"'), ("quickstart", "is a study.*gpuacs sweep")],
)
def test_a_wrong_name_gets_advice(name, message):
    with pytest.raises(InputError, match=message):
        as_scenario(name)
