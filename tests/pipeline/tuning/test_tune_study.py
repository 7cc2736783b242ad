"""What a tune section may say, and the values that its ranges give."""

import re
from collections import Counter
from random import Random

import pytest

from gpuacs import InputError
from gpuacs.scenario.layers import layer_of_options
from gpuacs.text import yaml12
from pipeline.study.model import read_study
from pipeline.tuning.search import read_search


def space_of(search, *settings, base=None):
    study = {"base": base, "tune": {"maximize": "utility", "search": yaml12.load(search)}}
    return read_search(study, layer_of_options(settings)).space


@pytest.mark.parametrize(
    ("search", "expected"),
    [
        ("datacenter.k: [4, 12]", [4, 8, 12]),
        ("datacenter: {k: {low: 4, high: 14, step: 4}}", [4, 8, 12]),
        ("workload.containers: [2, 4]", [2, 3, 4]),
        ("scheduler.weights.cpu: [0, 1]", [0, 0.5, 1]),
        ("workload.deadline_factor: {low: 1.1, high: 1.3, step: 0.1}", [1.1, 1.2, 1.3]),
        ("scheduler.weights.ram: {low: 0.01, high: 100, log: yes}", [0.01, 1, 100]),
        ("datacenter.bandwidth: {low: 1Mbps, high: 1Tbps, log: true}", ["1Mbps", "1Gbps", "1Tbps"]),
        ("datacenter.server.ram: {low: 1GiB, high: 3GiB, step: 1GiB}", ["1GiB", "2GiB", "3GiB"]),
        ("datacenter.server.cpu: [500m, 2]", [0.5, 1.25, 2]),
        ("workload.arrival_window: [1min, 3min]", [60, 120, 180]),
    ],
)
def test_a_range_has_these_ends_and_this_middle(search, expected):
    space = space_of(search)
    values = [space.values([share]) for share in (0, 0.5, 1)]
    assert [value for each in values for value in each.values()] == expected
    assert len(set(map(space.scenario, values))) == 3


@pytest.mark.parametrize(
    "search",
    [
        "datacenter.server.cpu: [4, 340]",
        "datacenter.server.cpu: {low: 4000m, high: 340, log: true}",
        "datacenter.server[0].cpu: [4, 340]",
        "datacenter.server[0].gpu: [4, 340]",
        "datacenter.server[0].count: [4, 340]",
        "virtualization.node.cpu: [4, 20]",
    ],
)
def test_a_machine_gets_whole_cores_gpus_and_servers(search):
    kinds = {"datacenter.server": [{"cpu": 8, "count": 2}, {"cpu": 16}]}
    cloud = {"virtualization": {}, "workload.links": "none"}
    space = space_of(search, base=kinds if "[0]" in search else cloud if "node" in search else None)
    values = [value for n in range(98) for value in space.values([n / 97]).values()]
    assert ({type(value) for value in values}, values[0]) == ({int}, 4)


def test_every_even_radix_is_as_likely():
    space = space_of("datacenter.k: [4, 10]")
    drawn = Counter(space.values([(n + 0.5) / 100])["datacenter.k"] for n in range(100))
    assert drawn == {4: 25, 6: 25, 8: 25, 10: 25}


def test_weights_add_up_to_one_and_cover_the_simplex_evenly():
    space, random = space_of("scheduler.weights: simplex"), Random(1)
    drawn = [space.values([random.random() for _ in range(4)]) for _ in range(2000)]
    weights = [each["scheduler.weights"] for each in drawn]
    assert all(sum(each.values()) == pytest.approx(1, abs=1e-12) for each in weights)
    # The corner where one of four shares is over a half has (1/2)^3 of the volume.
    assert sum(each["ram"] > 0.5 for each in weights) / 2000 == pytest.approx(1 / 8, abs=0.02)


def test_items_of_a_list_are_searched_and_the_rest_of_it_stays():
    base = {"datacenter": {"topology": "tree", "fanout": [2, 3, 4]}}
    space = space_of("datacenter.fanout[0]: [5, 6]\ndatacenter.fanout[2]: [7, 8]", base=base)
    assert space.scenario(space.values([0, 1])).datacenter.fanout == (5, 3, 8)


def test_an_option_fixes_a_searched_key():
    space = space_of("datacenter.k: [4, 8]\nworkload.pods: [1, 2]", "datacenter.k=6")
    assert (space.sizes, space.scenario(space.values([0])).datacenter.k) == ([0], 6)
    with pytest.raises(InputError, match="leaves nothing to search"):
        space_of("datacenter.k: [4, 8]", "datacenter.k=6")
    with pytest.raises(InputError, match=r"is part of scheduler\.weights, which is searched"):
        space_of("scheduler.weights: simplex", "scheduler.weights.cpu=1")


def refusal(folder, text):
    (folder / "s.yaml").write_text(text)
    with pytest.raises(InputError) as error:
        read_search(folder / "s.yaml", [])
    return str(error.value).removeprefix(str(folder / "s.yaml"))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("workload.requets: [4, 8]", 'workload.requets: unknown key. Did you mean "requests"?'),
        ("datacenter.k: [4, 200]", "datacenter.k: 200 is not between 2 and 128"),
        ("datacenter.k: {low: 4, high: 8, step: 1}", "datacenter.k: .*even"),
        ("datacenter.k: [8, 4]", "the low end comes first"),
        ("datacenter.k: [4, 6, 8]", r"is not \[low, high\]. To choose among values"),
        ("datacenter.k: 4", "A fixed value goes under base"),
        ("datacenter.k: {low: 4, hihg: 8}", 'hihg: unknown key. Did you mean "high"?'),
        ("datacenter.k: {low: 4}", "has no high end"),
        ("datacenter.k: {low: 4, high: 8, step: 0}", "step: must be above 0"),
        ("datacenter.k: simplex", "needs the names of its shares"),
        ("datacenter.bandwidth: [1, 10]", "needs a unit"),
        ("datacenter.bandwidth: [1Mbps, 1GB]", "nor amounts of one kind"),
        ("datacenter.fanout[0]: [1, 2]", "is not an item that the base has"),
        ("workload.arrival_window: [5m, 10m]", '"5m" is ambiguous'),
        ("workload.arrival_window: {low: 60, high: 600, step: 1000m}", "is ambiguous"),
        ("scheduler.weights.cpu: {low: 0, high: 1, log: true}", "needs a low end above 0"),
        ("scheduler.queue: [fcfs, spf]", "To choose among values"),
        ("scheduler.queue: {choice: [fcfs, sfp]}", '"sfp" is not a queue order'),
        ("scheduler.queue: {choice: [fcfs, fcfs]}", "more than once"),
        ("workload: {pods: [1, 3]}", "is searched already"),
        ("seed: [1, 9]", "every trial meets the same seeds"),
    ],
)
def test_a_bad_range_is_refused_with_its_line_and_cause(tmp_path, line, message):
    text = f"tune:\n  maximize: utility\n  search:\n    workload.pods: [1, 2]\n    {line}"
    assert re.match(f":5: .*{message}", refusal(tmp_path, text))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("  minimize: mean_dleay", 'tune.minimize: "mean_dleay" is not .* "mean_delay"'),
        ("  minimize: [utility]", "is an objective already"),
        ("  minimize: scheduler.queue", "is not a metric, or a searched number"),
        ("  constraints: {acceptance_ratio: {min: 99}}", "For 99%, write 0.99"),
        ("  constraints: {acceptance_ratio: 0.99}", "needs a mapping with min, max or both"),
        ("  constraints: {mean_delay: {min: 2min, max: 5}}", "has a min above its max"),
        ("  constraints: {server: {max: 5}}", 'Did you mean "servers"'),
        ("  trials: 10001", "tune.trials: 10001 is not between 1 and 10,000"),
        ("  trails: 5", 'Did you mean "trials"'),
        ("  repetitions: 5", "belongs beside tune"),
        ("grid: {datacenter.k: [4]}", "grid: is a key of a sweep"),
    ],
)
def test_a_bad_goal_is_refused_with_its_line_and_cause(tmp_path, line, message):
    search = "  search: {scheduler.queue: {choice: [fcfs, spf]}}"
    assert re.match(
        f":4: .*{message}", refusal(tmp_path, f"tune:\n  maximize: utility\n{search}\n{line}")
    )


def test_each_command_sends_the_others_studies_to_it():
    with pytest.raises(InputError, match=r"tune-weights.yaml:\d: tune: .* with gpuacs tune"):
        read_study("tune-weights", [])
    with pytest.raises(InputError, match=r"has no tune section.* with gpuacs sweep"):
        read_search("quickstart", [])
