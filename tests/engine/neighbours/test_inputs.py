"""Matrices, classes and usage as users give them, and what is refused."""

import json
import pickle

import numpy as np
import polars as pl
import pytest

from gpuacs import InputError, simulate
from gpuacs.formats.workloads.matrix import read
from gpuacs.inputs import Inputs
from gpuacs.scenario.layers import layer_of_options, resolve
from gpuacs.scenario.sources import as_scenario
from gpuacs.workload.fitted import FITS, generate
from tests.cases import job, pair, pool, write_workload
from tests.engine.neighbours.cases import audited, classed, crowded, run, servers

SPEEDS = {"a": {"a": 0.5, "b": 1.0}, "b": {"a": 0.125, "b": 0.0}}
UNLINKED = {"workload": {"links": "none", "requests": 10}}


def hash_of(settings):
    scenario = as_scenario(settings)
    return Inputs.read([scenario]).hash_of(scenario)


@pytest.mark.parametrize(
    "text",
    [
        ",a,b\na,0.5,1\nb,0.125,0\n",
        "\ufeffSpeeds\r\n\r\nclass;b;a\r\nb;0;0,125\r\n;;\r\na;1,000;0,5\r\n",
        '"x"\t"a"\t"b"\t\n"a"\t50%\t100 %\t\n"b"\t12.5%\t0\t\n',
        ",A,Class,B,Remarks\n,0.5,a,1,checked\n,0.125,b,0,\n",
        json.dumps(SPEEDS),
        "# measured\na: {a: 0.5, b: 1}\nb:\n  a: 0.125\n  b: 0\n",
    ],
)
def test_a_matrix_counts_by_its_content_however_it_is_saved(tmp_path, text):
    (path := tmp_path / "speeds").write_bytes(text.encode())
    assert read(path, None).rows() == SPEEDS
    assert hash_of({"interference.matrix": path}) == hash_of({"interference.matrix": SPEEDS})
    assert hash_of({"interference.matrix": path}) != hash_of({"interference": {}})


@pytest.mark.parametrize(
    ("text", "error"),
    [
        (",a,b\na,1,1\nb,-0.5,1\n", 'speeds:3: column "a": "-0.5" is not a speed'),
        (",a,b\na,1,\nb,1,1\n", 'speeds:2: column "b": "" is not a speed'),
        (",a\na,50\n", '"50" is not a speed'),
        (",a\na,nan\n", '"nan" is not a speed'),
        (",a,b\na,1,1\n", 'has a column but no row for "b"'),
        (",a\na,1\nb,1\n", 'has no speed for "a" beside "b"'),
        (",a\na,1\na,1\n", 'speeds:3: "a" has an earlier row too'),
        (",a,a\na,1,1\n", "names a class twice"),
        (",a,b\na,1\nb,1,1\n", "speeds:2: the table has 3 columns, but this row has 2"),
        ("a:\n  a: -1\n", "speeds:2: a.a: -1 is not a speed"),
        ("a:\n  a:\n", 'has no speed for "a" beside "a"'),
        ('// measured\n{"a": {"a": 1}}', "speeds:2: is not valid YAML"),
        ("words\n", "is not a matrix"),
        ("," + ",".join(map(str, range(1025))), "more than the limit of 1,024 classes"),
    ],
)
def test_a_faulty_matrix_names_its_fault(tmp_path, text, error):
    (tmp_path / "speeds").write_text(text)
    with pytest.raises(InputError, match=error):
        read(tmp_path / "speeds", None)


def test_a_matrix_travels_with_the_inputs(tmp_path):
    (tmp_path / "speeds.csv").write_text(",a\na,0.5\n")
    (tmp_path / "scenario.yaml").write_text("interference: {matrix: speeds.csv}")
    scenario = as_scenario(tmp_path / "scenario.yaml")
    sent = pickle.dumps((scenario, Inputs.read([scenario])))
    (tmp_path / "speeds.csv").unlink()
    scenario, inputs = pickle.loads(sent)
    assert inputs.matrix(scenario.interference).rows() == {"a": {"a": 0.5}}


def test_gavels_file_has_the_built_in_speeds(data):
    path = data / "affinity/gavel_simulation_throughputs.json"
    rows = read(path, None).rows()
    assert len(rows) == 26
    assert round(rows["A3C"]["A3C"], 2) == 0.51
    slow = read(path, "k80").rows()["ResNet-18 (batch size 16)"]["ResNet-18 (batch size 32)"]
    assert slow == 2.539979567443098 / 4.795294551566172
    small = {"datacenter.k": 4, "workload": {"requests": 200, "containers": 1}}
    assert audited(small | {"interference.matrix": path}).summary["accepted"] == 200
    with pytest.raises(InputError, match=r'has no GPU "v10"\. Did you mean "v100"'):
        read(path, "v10")


@pytest.mark.parametrize(
    ("settings", "error"),
    [
        (
            {"interference.matrix": {"a": {"a": -0.5}}},
            "interference.matrix.a.a: -0.5 is not a speed",
        ),
        ({"interference.matrix": "gavel_v10"}, 'Did you mean "gavel_v100"'),
        ({"interference.gpu": "k80"}, "the matrix is not a file"),
        ({"interference": {}, "workload.classes": ["lm", "bert"]}, 'the class "bert" is not in'),
        ({"workload.classes": ["lm"]}, "no effect without speeds"),
        ({"scheduler.placement": "affinity"}, "placement: affinity needs the speeds of classes"),
        (
            {"scheduler": {"placement": "random", "groups": "mcl"}},
            "groups cannot be .* with random:",
        ),
        ({"virtualization": {}}, "cannot be combined with links.*set workload.links to none"),
        (UNLINKED | {"virtualization": {}, "scheduler.groups": "mcl"}, "a tenant cannot see"),
        ({"scheduler.overrun": "kil"}, 'scheduler.overrun: .*Did you mean "kill"'),
        (
            UNLINKED | {"virtualization.node.cpu": 25},
            "node.cpu: a node of 25 cores is larger than any host",
        ),
        (
            UNLINKED | {"virtualization.node.ram": "1TB"},
            "node.ram: a node of 1,000GB is larger than any",
        ),
        (
            UNLINKED | {"virtualization.nodes": 260},
            "need 1,300 nodes, but the hosts carry only 1,296",
        ),
        (UNLINKED | {"virtualization.ratio": 0.5}, "virtualization.ratio"),
        ({"workload.links": "none", "virtualization.use": 0.5}, "Give it more servers"),
    ],
)
def test_what_has_no_meaning_is_refused_before_anything_runs(settings, error):
    with pytest.raises(InputError, match=error):
        Inputs.read([as_scenario(settings)])


def test_what_a_file_lacks_or_has_too_much_of_is_refused():
    with pytest.raises(InputError, match=r'workload.json: the class "b" is not in interference'):
        crowded(pool(), [classed("A", 0, 1, "b")])
    with pytest.raises(InputError, match="no container has a class"):
        crowded(pool(), [job("A", 0, 1)])
    with pytest.raises(InputError, match="virtualization cannot be combined with links"):
        run(servers(8), [pair("A", 0, 1, "1Mbps")], virtualization={})
    with pytest.raises(InputError, match="usage: is more than the container's cpu, 1"):
        run(servers(8), [job("A", 0, 1, cpu=1, usage=2)], virtualization={})


def test_layers_merge_the_sections_and_switch_them_on_and_off():
    def resolved(*options):
        return resolve(layer_of_options([each]) for each in ("workload.links=none", *options))

    layered = resolved(
        "virtualization={ratio: 5, node: {cpu: 8}}",
        "virtualization.node.ram=1GB",
        "virtualization={}",
    )
    assert (layered.virtualization.ratio, layered.virtualization.node.cpu) == (5, 8)
    assert as_scenario(layered.settings()) == layered
    assert resolved("interference={}", "workload.classes=lm", "interference=null") == resolved()


def test_classes_follow_copies_and_splits_and_are_drawn_for_the_rest(tmp_path):
    trace = write_workload(tmp_path, [classed("A", 0, 5, "lm", cpu=4), job("B", 1, 5, cpu=1)])
    workload = trace | {"copies": 2, "split": True, "classes": ["a3c"]}
    result = audited({"datacenter": servers(8, cpu=2), "workload": workload, "interference": {}})
    assert result.containers["class"].to_list() == ["lm"] * 4 + ["a3c"] * 2


def test_drawing_classes_changes_nothing_else():
    plain = {"workload.requests": 500, "scheduler.placement": "worst_fit"}
    ordinary, result = simulate(plain), simulate(plain | {"interference": {}})
    assert result.containers["cpu_max"].equals(ordinary.containers["cpu_max"])
    assert result.containers["class"].n_unique() == 5


def test_opendc_tasks_demand_their_mean_usage(tmp_path):
    tasks = {"id": [7, 8], "submission_time": [5, 0], "duration": [4000] * 2, "cpu_count": [4, 2]}
    tasks |= {"cpu_capacity": [8000.0, 4000.0], "mem_capacity": [1024] * 2}
    pl.DataFrame(tasks).write_parquet(tmp_path / "tasks.parquet")
    plain = {"datacenter": servers(8), "workload.trace": tmp_path}
    before = hash_of(plain), hash_of(plain | {"virtualization": {}})
    fragments = {"id": [7, 7], "duration": [1000, 3000], "cpu_usage": [8000.0, 0.0]}
    pl.DataFrame(fragments).write_parquet(tmp_path / "fragments.parquet")
    assert audited(plain | {"virtualization": {}}).containers["cpu_usage"].to_list() == [2, 1]
    assert hash_of(plain) == before[0]
    assert hash_of(plain | {"virtualization": {}}) != before[1]


def test_hosts_are_sized_for_a_use():
    jobs = [job(f"j{n}", 0, 100, cpu=1) for n in range(34)]
    result = run(servers(9, cpu=8), jobs, virtualization={"use": 0.85, "ratio": 3, "tenants": 2})
    assert (result.servers.height, result.nodes.height) == (5, 10)  # halfway from 5 to 15


@pytest.mark.parametrize(
    ("name", "table_1"),
    [
        ("bitbrains_synthetic", [28, 5, 3.27, 4.04, 11.75, 32.6]),
        ("azure_synthetic", [2, 6, 2.48, 2.28, 5.8, 10.16]),
        ("google_synthetic", [0.0375, 0.083, 1, 0, 0.17, 0.2]),
    ],
)
def test_the_generators_have_the_means_and_deviations_of_the_paper(name, table_1):
    workload = generate(FITS[name], 400_000, 1)
    columns = workload.runtime / 86_400e6, workload.cpu_max / 1e3, workload.ram_max / 1e9
    assert [f(each) for each in columns for f in (np.mean, np.std)] == pytest.approx(table_1, 0.03)
    assert (workload.submit + workload.runtime).max() <= FITS[name].span * 86_400e6


def test_a_table_is_told_that_its_class_column_is_only_copied(tmp_path):
    (tmp_path / "jobs.csv").write_text("id,submit,runtime,cpu,Class\na,0,1,1,lm\n")
    with pytest.raises(InputError, match="class column is only copied"):
        Inputs.read([as_scenario({"workload.trace": tmp_path / "jobs.csv", "interference": {}})])
