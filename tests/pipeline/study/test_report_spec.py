"""A study's metric, baseline and published values, and the names that they refer to."""

import re

import networkx as nx
import pytest

from gpuacs import InputError
from gpuacs.scenario.layers import layer_of_options
from pipeline.study.labels import brief, parts
from pipeline.study.model import read_study
from pipeline.tracking.records import parameters

GRID = "variants: {a: {}, b: {}}\ngrid: {scheduler.queue: [fcfs, spf]}\n"
PUBLISHED = "published:\n  source: a paper\n  values:\n"
STUDY = (
    f"{GRID}baseline: fcfs\n{PUBLISHED}"
    "    a, fcfs: {utility: 0.5}\n    queue=spf, b: {mean_delay: 7, utility: 1}\n"
)


@pytest.fixture
def read(tmp_path):
    def read_text(text, *options):
        (tmp_path / "s.yaml").write_text(text)
        return read_study(tmp_path / "s.yaml", layer_of_options(options))

    return read_text


def test_published_values_find_their_configurations_and_survive_being_written_out(read):
    study = read(STUDY)
    assert study.report.published.values == {
        "a, queue=fcfs": {"utility": 0.5},
        "b, queue=spf": {"mean_delay": 7, "utility": 1},
    }
    assert read_study(study.settings(), []).report == study.report


def test_a_narrowed_grid_keeps_what_still_applies(read):
    report = read(STUDY, "scheduler.queue=spf").report
    assert (list(report.published.values), report.baseline) == (["b, queue=spf"], None)
    assert read(STUDY, "scheduler.queue=edf").report.published is None
    report = read(STUDY, "scheduler.queue=edf", "baseline=edf, b", "metric=utility").report
    assert (report.baseline, report.metric) == ("edf, b", "utility")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("metric: utilty", ':3: metric: "utilty" is not a metric. Did you mean "utility"?'),
        ("baseline: a, fcsf", ':3: baseline: "fcsf" is in no configuration\'s name. Did you mean'),
        ("baseline: a, b", ':3: baseline: no configuration has all of "a, b"'),
        ("baseline: {queue: spf}", ":3: baseline: needs a configuration's name"),
        ("exclude: a", ":3: exclude: needs a list"),
        ("exclude: [a, zz]", ':3: exclude[1]: "zz" is in no configuration\'s name. Choose from: a'),
        ("exclude: [fcfs]", ":3: exclude: leaves no configuration to run"),
        ("published: [1]", ":3: published: needs a mapping with the keys source and values"),
        ("published: {sorce: x}", ':3: published.sorce: unknown key. Did you mean "source"?'),
        ("published: {values: {}}", ":3: published.source: needs text"),
        (PUBLISHED + "    a: {utility: 1}", ":6: published.values.a: fits more than one"),
        (PUBLISHED + "    a, spf: 0.5", ":6: published.values.a, spf: needs a mapping from metric"),
        (PUBLISHED + "    a, spf: {utility: 97.5}", "For 97.5%, write 0.975."),
        (PUBLISHED + "    a, spf: {makespan: -1}", "makespan: -1 is not between"),
        (PUBLISHED + "    a, spf: {utility: 1}\n    spf, a: {utility: 1}", "for the second time"),
    ],
)
def test_a_bad_report_is_refused_with_its_place_and_cause(read, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(GRID + text, "scheduler.queue=fcfs")


def test_excluded_configurations_do_not_run_unless_an_option_restores_them(read):
    text = f"{STUDY}exclude: ['b, spf', 'a, fcfs']"
    assert [each.name for each in read(text).configurations] == ["a, queue=spf", "b, queue=fcfs"]
    assert read(text, "exclude=[]") == read(STUDY)


def test_keys_that_share_an_axis_move_together(read):
    def sizes(*options):
        study = read("grid:\n  workload.requests, workload.arrival_window: [5, 9]", *options)
        return [(c.name, c.scenario.workload.arrival_window) for c in study.configurations]

    assert sizes() == [("requests=5", 5), ("requests=9", 9)]
    assert sizes("workload.requests=7") == [("requests=7", 7)]


def test_a_name_splits_only_at_its_own_commas():
    assert parts("a, cpu=[1, 2], w={x: 1, y: 2}") == ["a", "cpu=[1, 2]", "w={x: 1, y: 2}"]


def test_long_values_get_short_names_that_still_differ():
    choices = [{"choice": ["1Mbps"] * 99 + [middle] + ["1Mbps"] * 99} for middle in ("2Mbps", 0)]
    study = read_study({"grid": {"workload.bandwidth": [*choices]}}, [])
    assert [len(each.name) <= 70 for each in study.configurations] == [True, True]
    assert max(map(len, parameters(study.configurations[0], 1).values())) <= 250
    assert brief(nx.path_graph(4)) != brief(nx.star_graph(3))
