import re

import pytest

import gpuacs
from gpuacs import InputError
from gpuacs.scenario.layers import layer_of_options
from gpuacs.scenario.sources import shipped
from pipeline.study.conditions import conditions
from pipeline.study.labels import brief
from pipeline.study.model import StudyFile, read_study
from pipeline.tracking.records import parameters
from pipeline.tuning.search import read_search

STUDY = {
    "base": {"seed": 5, "datacenter": {"k": 4}, "scheduler": {"queue": "edf"}},
    "variants": {"a": {"scheduler.queue": "spf", "datacenter.k": 6}, "b": None},
    "grid": {"datacenter": {"k": [8, 10]}, "workload.cpu": [[1, 2]]},
    "repetitions": 2,
}


def test_settings_apply_as_base_then_variant_then_grid():
    study = read_study(STUDY, [])
    assert [
        (c.name, c.scenario.scheduler.queue, c.scenario.datacenter.k) for c in study.configurations
    ] == [
        ("a, k=8, cpu=[1, 2]", "spf", 8),
        ("a, k=10, cpu=[1, 2]", "spf", 10),
        ("b, k=8, cpu=[1, 2]", "edf", 8),
        ("b, k=10, cpu=[1, 2]", "edf", 10),
    ]
    assert [study.configurations[3].repetition(r).seed for r in range(2)] == [5, 6]


def test_an_option_comes_last_and_leaves_its_axis_one_value():
    study = read_study(STUDY, layer_of_options(["datacenter.k=2", "repetitions=7"]))
    assert [(c.grid["datacenter.k"], c.scenario.datacenter.k) for c in study.configurations] == [
        (2, 2)
    ] * 2
    assert study.runs == 14


@pytest.mark.parametrize("section", ["base", "variants", "grid"])
def test_another_trace_keeps_an_axis_of_deadlines(tmp_path, section):
    for name in ("old", "new"):
        (tmp_path / f"{name}.csv").write_text("submit,runtime,cpu\n0,1,1\n")
    traced, grid = {"workload.trace": tmp_path / "old.csv"}, {"workload.deadline_factor": [1, 2]}
    given = {"base": traced, "variants": {"a": traced}}
    given["grid"] = grid | {"workload.trace": [tmp_path / "old.csv"]}
    options = layer_of_options([f"workload.trace={tmp_path / 'new.csv'}"])
    study = read_study({"grid": grid} | {section: given[section]}, options)
    assert [c.scenario.workload.deadline_factor for c in study.configurations] == [(1, 1), (2, 2)]


def test_an_axis_that_an_option_outdates_is_dropped_with_a_warning(caplog):
    study = read_study(STUDY, layer_of_options(["datacenter.topology=pool"]))
    assert [c.name for c in study.configurations] == ["a, cpu=[1, 2]", "b, cpu=[1, 2]"]
    assert "the grid's datacenter.k with no effect" in caplog.text


def test_a_name_is_any_one_line():
    name = "10\u00a0% more \U0001f469\u200d\U0001f4bb"
    assert read_study({"name": name}, []).name == name
    for end in "\n\x1b\u2028":
        with pytest.raises(InputError, match="needs one line"):
            read_study({"name": f"a{end}b"}, [])


def test_a_study_written_out_gives_the_same_scenarios():
    study = read_study(STUDY, [])
    again = read_study(study.settings(), [])
    assert [(c.name, c.scenario) for c in again.configurations] == [
        (c.name, c.scenario) for c in study.configurations
    ]


@pytest.mark.parametrize("name", shipped("study"))
def test_every_shipped_study_is_valid(name):
    is_search = "tune" in StudyFile.read(name, []).given
    assert (read_search(name, []).examples if is_search else read_study(name, [])).name == name


def test_the_scalability_study_spreads_one_request_over_the_servers():
    cells = {each.name: each.scenario for each in read_study("scalability", []).configurations}
    for k, containers, servers in ((4, 262_144, 16), (16, 4096, 1024), (16, 256, 256)):
        result = gpuacs.simulate(cells[f"placement=topsis, k={k}, containers={containers}"])
        assert (result.summary["requests"], result.summary["accepted"]) == (1, 1)
        assert result.containers["server"].n_unique() == servers


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            "grid:\n  scheduler.placement:\n    - ahp\n    - topsys",
            ':4: scheduler.placement: "topsys" is not a placement. Did you mean "topsis"?',
        ),
        ("variants:\n  a: {}\n  b: {datacenter.kk: 4}", ":3: datacenter.kk: unknown key"),
        ("grid:\n  datacenter.k: 4", ":2: grid.datacenter.k: 4 is not a list"),
        ("grid:\n  datacenter.k: [4, 4]", ':2: grid.datacenter.k: lists "4" more than once'),
        ("grid:\n  seed: [1, 2]", ":2: grid.seed: seeds are swept by repetitions"),
        ("name: x\nrepetitions: 0", ":2: repetitions: 0 is not between 1"),
        ("name: x\nrepetition: 2", ':2: repetition: unknown key. Did you mean "repetitions"?'),
        ("name: x\nworkload: {}", ":2: workload: is a key of a scenario"),
        ("name: x\nbase: none.yaml", ":2: base: "),
        ("time_limit: 5m", ':1: time_limit: "5m" is ambiguous'),
        ("repetitions: 1000000\nvariants: {a: {}, b: {}}", ":1: the study has 2,000,000 runs"),
    ],
)
def test_a_bad_study_is_refused_with_its_place_and_cause(tmp_path, text, message):
    (tmp_path / "s.yaml").write_text(text)
    with pytest.raises(InputError, match=re.escape(f"s.yaml{message}")):
        read_study(tmp_path / "s.yaml", [])


def test_a_bad_trace_line_stops_a_sweep_before_anything_starts(cli, tmp_path):
    (tmp_path / "log.swf").write_text("; MaxProcs: 4\n1 2 3\n")
    (tmp_path / "s.yaml").write_text("variants: {good: {}, bad: {workload.trace: log.swf}}")
    assert "log.swf:2: has 3 columns" in cli("sweep", "s.yaml", status=2).stderr
    assert len(list(tmp_path.iterdir())) == 2


def test_a_dry_run_lists_the_configurations_in_any_locale_and_writes_nothing(cli, tmp_path):
    printed = cli("sweep", "quickstart", "--dry-run", PYTHONIOENCODING="ascii").stdout
    assert "6 configurations ? 10 repetitions = 60 runs" in printed
    assert "placement=topsis" in printed
    assert not list(tmp_path.iterdir())


def test_labels_and_parameters_leave_out_settings_that_are_not_in_use(tmp_path):
    (log := tmp_path / "log.csv").write_text("submit,runtime,cpu\n0,1,1\n")
    variants = {name: {"workload.trace": log} for name in "ab"} | {"c": {}, "d": {}}
    study = read_study({"variants": variants}, [])
    assert conditions(study)[0].label == f"trace={brief(str(log))}"
    logged = parameters(study.configurations[0], 1)
    assert logged["workload.load_factor"] == "1.0"
    assert "null" not in logged.values()
