"""Stored settings give the stored run again, or say why they cannot."""

import json

import networkx as nx
import polars as pl
import pytest

import gpuacs
from gpuacs.scenario.layers import layer_of_options, resolve
from gpuacs.scenario.sources import scenario_layer
from tests.pipeline.store.folders import JOBS, LONGEST_FIRST, jobs_in, search_of, sweep, tune

POLICIES = """\
import polars as pl
from my_sign import SIGN

expression = SIGN * pl.col("walltime")
unnamed = lambda requests, weight=2.0, signs=(SIGN, {"a": abs}): signs[0] * requests["walltime"]
"""


@pytest.mark.parametrize("name", ["expression", "unnamed"])
def test_a_result_repeats_without_its_policys_files_and_in_another_place(tmp_path, name):
    (tmp_path / "mine.py").write_text(POLICIES)
    (tmp_path / "my_sign.py").write_text("SIGN = -1")
    scenario, out = jobs_in(tmp_path, f"{tmp_path / 'mine.py'}:{name}"), tmp_path / "out"
    result = gpuacs.simulate(scenario)
    _, runs = sweep({"base": scenario}, out / "sweep")
    tune(search_of(scenario), out / "tune")
    (tmp_path / "mine.py").unlink()
    result.save(out / "run")
    moved = out.rename(tmp_path / "moved")
    for settings in ("run/scenario.yaml", "tune/best.yaml"):
        again = gpuacs.simulate(moved / settings).summary
        assert again["total_delay"] == LONGEST_FIRST
        assert again["input_hash"] == result.summary["input_hash"]
    done, again = sweep(moved / "sweep/study.yaml", moved / "sweep")
    assert (done, again["run_id"].item()) == (0, runs["run_id"].item())


def test_a_placement_is_kept_too_and_an_edited_copy_is_refused(tmp_path):
    (tmp_path / "mine.py").write_text("def score(server, pod):\n    return server.number\n")
    placement = {"scheduler.placement": f"{tmp_path / 'mine.py'}:score", "datacenter": {"k": 2}}
    gpuacs.simulate(jobs_in(tmp_path) | placement).save(tmp_path / "out")
    (tmp_path / "mine.py").write_text("def score(server, pod):\n    return -server.number\n")
    assert set(gpuacs.simulate(tmp_path / "out/scenario.yaml").containers["server"]) == {1}
    (copy,) = (tmp_path / "out").glob("policy-*.py")
    copy.write_text(copy.read_text().replace("return ", "return -"))
    with pytest.raises(gpuacs.InputError, match=f"{copy.name} has changed since"):
        gpuacs.simulate(tmp_path / "out/scenario.yaml")


def test_a_frame_goes_along_from_result_to_result(tmp_path):
    gpuacs.simulate({"workload.trace": pl.read_csv(JOBS.encode())}).save(tmp_path / "first")
    gpuacs.simulate(tmp_path / "first/scenario.yaml").save(tmp_path / "second")
    (tmp_path / "first").rename(tmp_path / "gone")
    assert gpuacs.simulate(tmp_path / "second/scenario.yaml").summary["makespan"] == 40


def graph(nodes):
    return "\n".join(nx.generate_graphml(nx.path_graph(nodes)))


def pod(name):
    spec = {"containers": [{"name": "a", "resources": {"requests": {"cpu": 1}}}]}
    return json.dumps({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name}, "spec": spec})


FEW = {"workload.requests": 3, "datacenter.k": 2}
WIRED = {
    "workload.requests": 3,
    "datacenter": {"servers_per_node": 1, "default_bandwidth": "1Gbps"},
}
INPUTS = {
    "trace": ("workload.trace", "jobs.csv", JOBS, JOBS.replace("40", "41"), {}),
    "graph": ("datacenter.file", "site.graphml", graph(2), graph(3), WIRED),
    "matrix": ("interference.matrix", "speeds.csv", ",a\na,0.5\n", ",a\na,0.6\n", FEW),
}


@pytest.mark.parametrize(("key", "name", "text", "edited", "rest"), INPUTS.values(), ids=INPUTS)
def test_an_edited_input_is_refused_until_it_is_named_anew(tmp_path, key, name, text, edited, rest):
    (path := tmp_path / name).write_text(text)
    result = gpuacs.simulate(rest | {key: path})
    sweep({"base": rest | {key: path}}, tmp_path / "sweep")
    path.write_text(edited)
    result.save(tmp_path / "run")
    stored = tmp_path / "run/scenario.yaml"
    with pytest.raises(gpuacs.InputError, match=rf"scenario.yaml:\d+: {key}: .*{name} has changed"):
        gpuacs.simulate(stored)
    with pytest.raises(gpuacs.InputError, match=rf"study.yaml:\d+: {key}: .*{name} has changed"):
        sweep(tmp_path / "sweep/study.yaml", tmp_path / "again")
    anew = resolve([scenario_layer(stored), layer_of_options([f"{key}={path}"])])
    assert gpuacs.simulate(anew).summary["input_hash"] != result.summary["input_hash"]
    path.write_text(text)
    assert gpuacs.simulate(stored).summary["input_hash"] == result.summary["input_hash"]


def test_a_manifest_that_joins_or_leaves_a_folder_is_a_change(tmp_path):
    (app := tmp_path / "app").mkdir()
    for name in "ab":
        (app / f"{name}.json").write_text(pod(name))
    gpuacs.simulate({"workload.trace": app}).save(tmp_path / "out")
    (app / "notes.txt").write_text("not read")
    assert gpuacs.simulate(tmp_path / "out/scenario.yaml").containers.height == 2
    (app / "c.json").write_text(pod("c"))
    with pytest.raises(gpuacs.InputError, match=r"c\.json has changed"):
        gpuacs.simulate(tmp_path / "out/scenario.yaml")
    for name in "bc":
        (app / f"{name}.json").unlink()
    with pytest.raises(gpuacs.InputError, match=r"b\.json has changed"):
        gpuacs.simulate(tmp_path / "out/scenario.yaml")


def test_edited_settings_run_with_a_warning(tmp_path, caplog):
    gpuacs.simulate(FEW).save(tmp_path)
    stored = tmp_path / "scenario.yaml"
    stored.write_text(stored.read_text().replace("requests: 3", "requests: 2"))
    assert gpuacs.simulate(stored).summary["requests"] == 2
    assert "scenario.yaml was changed after it was stored" in caplog.text
