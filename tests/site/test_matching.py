"""Pods meet only servers with their GPU model, their resources or their name."""

import polars as pl
import pytest

from gpuacs import InputError, Scenario, simulate
from gpuacs.inputs import Inputs
from gpuacs.scenario.layers import layer_of_options, resolve
from gpuacs.scenario.sources import scenario_layer
from gpuacs.simulation.preparation import Preparer

NODES = """sn,cpu_milli,memory_mib,gpu,model
a,8000,1024,1,T4
b,8000,1024,2,V100
c,8000,1024,0,
"""
PODS = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec\n"
KINDS = [{"cpu": 8, "count": 1}, {"cpu": 8, "resources": {"fpga": 3}}]


def problem(settings):
    scenario = resolve([scenario_layer(settings)])
    return Preparer(Inputs.read([scenario])).problem(scenario)[0]


def fill(file, *models, nodes=NODES):
    pods = PODS + "".join(f"p{n},1000,1,1,500,{each}\n" for n, each in enumerate(models))
    workload = {"trace": file(pods), "fill": "as_listed"}
    return {
        "datacenter.file": file(nodes),
        "workload": workload,
        "scheduler.placement": "first_fit",
    }


def test_a_pod_gets_a_model_that_it_accepts_or_is_rejected_by_name(file, caplog):
    result = simulate(fill(file, "V100", "", "A10|T4", "H100", "T4"))
    assert result.containers["server"].to_list() == [1, 0, 0, None, None]
    assert result.requests["reason"][3] == "no_match"
    assert result.scenario.scheduler.dispatch == "immediate"
    assert 'GPU models no server has are rejected: "H100" (1)' in caplog.text


def test_models_are_ignored_if_no_server_states_one(file, caplog):
    nodes = NODES.replace("T4", "").replace("V100", "")
    assert simulate(fill(file, "H100", nodes=nodes)).summary["accepted"] == 1
    assert "no server states its gpu_model" in caplog.text


def test_the_typical_pods_are_the_list_before_a_fill_or_another_list(file):
    settings = fill(file, "V100", "", "T4|V100")
    settings["workload"]["fill"] = 3
    filled = problem(settings)
    assert filled.is_fill and filled.workload.requests == 18  # halves of a GPU, for 3 × 3 GPUs
    assert filled.typical.set_of.tolist() == [2, 0, 1]
    assert filled.typical.sets.astype(int).tolist() == [[1, 1, 1], [1, 1, 0], [0, 1, 0]]
    other = problem(settings | {"scheduler.typical": file(PODS + "q,2000,1,2,1000,\n")}).typical
    assert (other.cpu.tolist(), other.gpus.tolist(), other.each.tolist()) == ([2000], [2], [1000])


def table(datacenter, **columns):
    trace = pl.DataFrame({"submit": 0, "runtime": 60, "cpu": 1} | columns)
    return simulate({"datacenter": datacenter, "workload.trace": trace})


def test_further_resources_are_counted(caplog):
    asked = {"resource:fpga": [2, 2, 1, 4, 0], "resource:tpu": [0, 0, 0, 0, 1]}
    result = table({"k": 2, "server": KINDS}, **asked)
    assert result.requests["start"].to_list() == [0, 60, 0, None, None]
    assert result.containers["server"].drop_nulls().to_list() == [1, 1, 1]
    assert 'a resource which no server has are rejected: "tpu" (1)' in caplog.text


def test_a_container_is_fixed_by_a_servers_name_or_number(file):
    nodes = {"file": file(NODES)}
    assert table(nodes, server=["c", "1", "c"]).containers["server"].to_list() == [2, 1, 2]
    with pytest.raises(InputError, match='the server "3" is not in the data centre'):
        table(nodes, server=["3"])


def test_a_list_of_nodes_is_given_watts_and_cut_down(file):
    power = {"idle": 100, "peak": 300, "gpu_idle": 20, "gpu_peak": {"T4": 70, "default": 250}}
    base = {"datacenter": {"file": file(NODES), "server.power": power, "scale": 2}}
    built = problem(base | {"workload.requests": 1}).physical
    assert built.gpu_models == ("T4", "T4", "V100", "V100", None, None)
    assert built.gpu_watts[::2].tolist() == [[20, 70], [20, 250], [0, 0]]
    assert built.watts.tolist() == [[100, 300, 100]] * 6
    scenario = resolve([scenario_layer(base), layer_of_options([f"datacenter.file={file(NODES)}"])])
    assert scenario.datacenter.own_power.idle == 100
    assert Scenario(**scenario.settings()) == scenario
    del power["gpu_peak"]["default"]
    with pytest.raises(InputError, match='gpu_peak: has no watts for the model "V100"'):
        simulate(base)


def test_a_graph_keeps_its_servers_equipment():
    node = {"id": "a", "cpu": 1, "gpu": 1, "gpu_model": "T4", "resources": {"fpga": 2}}
    node["power"] = {"idle": 1, "peak": 2, "gpu_idle": 3, "gpu_peak": 4}
    scenario = Scenario(datacenter={"graph": {"nodes": [node], "edges": []}})
    built = Inputs().datacenter(Scenario(**scenario.settings()).layout)
    assert (built.gpu_models, built.gpu_watts.tolist()) == (("T4",), [[3, 4]])
    assert built.resources["fpga"].tolist() == [2]


def test_the_spot_list_has_no_memory_to_run_short_of(file):
    nodes = "gpu_model,gpu_capacity_num,cpu_num,node_name\nA10,4,192,0\n"
    result = simulate(fill(file, "A10", nodes=nodes))
    assert (result.summary["accepted"], result.servers["cpu"].to_list()) == (1, [192])


def test_sharing_and_powering_down_reach_the_problem_whatever_the_network(file):
    common = {"sharing": "max_min", "power_down": {"after": "10min", "wake": 2}}
    base = scenario_layer({"datacenter": common | {"k": 2}, "workload.requests": 1})
    for change in ("datacenter.topology=tree", f"datacenter.file={file(NODES)}"):
        built = problem(resolve([base, layer_of_options([change])]))
        assert built.shares_cables
        assert (built.power_down.after, built.power_down.wake) == (600 * 10**6, 2 * 10**6)
