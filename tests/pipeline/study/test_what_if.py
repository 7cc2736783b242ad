"""Labels for a grid's values, and which of a site's changes are compared with each other."""

import pytest

from gpuacs import InputError
from pipeline.store.tables import labels
from pipeline.study.conditions import conditions
from pipeline.study.model import read_study

SCALES = {"datacenter.scale": {"named": {"today": 1, "20% more": 1.2}}}
WEIGHTS = {"slurm.parameters.PriorityWeightAge": [0, 5000]}


def compared(**study):
    found = conditions(read_study({"base": "slurm-site"} | study, []))
    return [each.configurations for each in found]


def test_a_label_stands_for_its_value_in_names_patterns_and_tables():
    policies = {"scheduler": {"named": {"plain": {"queue": "fcfs"}, 2: {"queue": "spf"}}}}
    grid = {"datacenter": {"k": {"named": {"small": 4, "twice as wide": 8}}}} | policies
    study = read_study({"grid": grid, "exclude": ["small, 2"]}, [])
    assert labels(study).drop("variant").rows() == [
        ("k=small, scheduler=plain", "small", "plain"),
        ("k=twice as wide, scheduler=plain", "twice as wide", "plain"),
        ("k=twice as wide, scheduler=2", "twice as wide", "2"),
    ]
    settings = [(c.scenario.datacenter.k, c.scenario.scheduler.queue) for c in study.configurations]
    assert settings == [(4, "fcfs"), (8, "fcfs"), (8, "spf")]


@pytest.mark.parametrize(
    ("named", "cause"),
    [
        ([4, 8], "needs a mapping from labels to values"),
        ({"small, cheap": 4}, "no comma"),
        ({"two\nlines": 4}, "one line"),
        ({"odd": 5}, "even"),
    ],
)
def test_bad_labels_are_refused(named, cause):
    with pytest.raises(InputError, match=cause):
        read_study({"grid": {"datacenter.k": {"named": named}}}, [])


def test_more_nodes_are_compared_with_today_unless_each_size_has_its_own_baseline():
    assert [*map(len, compared(grid=SCALES | WEIGHTS))] == [2, 2]
    assert [*map(len, compared(grid=SCALES | WEIGHTS, baseline="0"))] == [2, 2]
    assert [*map(len, compared(grid=SCALES | WEIGHTS, baseline="today, 0"))] == [4]
    assert compared(grid=SCALES, baseline="today") == [["scale=today", "scale=20% more"]]
    variants = {"today": {}, "limit": {"workload.walltime_limit": "4h"}}
    variants |= {"age": {"slurm.parameters.PriorityWeightAge": 9}, "part": {"workload.first": 9}}
    assert compared(variants=variants) == [["today", "limit", "age"], ["part"]]


def test_powering_down_is_a_policy_and_las_is_ranked_on_the_total_time():
    grid = {"datacenter.power_down": [None, {"after": 60, "wake": 5}]}
    study = read_study({"grid": grid | {"scheduler.queue": ["fcfs", "las"]}}, [])
    assert (len(conditions(study)), study.report.metric) == (1, "mean_total_time")
