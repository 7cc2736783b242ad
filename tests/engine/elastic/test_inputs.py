"""The settings, the generator, workload files with profiles, and SWIM traces."""

import re

import numpy as np
import pytest

import gpuacs
from gpuacs import InputError
from gpuacs.inputs import Inputs
from gpuacs.inputs.inspection import inspect
from gpuacs.scenario.layers import layer_of_options, resolve
from gpuacs.scenario.sources import as_scenario, scenario_layer
from tests import cases
from tests.engine.elastic.cases import job, tree
from tests.formats.samples import example

JSA = {"workload.generator": "elastic", "scheduler.dispatch": "jsa"}
NOT_A_TREE = "elastic jobs cannot be combined with a network that is not a tree"
MIB = 2**20
ROWS = [
    ("job0", 9, 9, 1762, 0, 14347),
    ("job1", 18, 9, 192 * MIB, 64 * MIB, 697),
    ("job2", 20, 2, 64 * MIB + 1, 64 * MIB + 1, 0),
    ("job3", 1022, 1002, 10**13, 0, 5840114),
]


def joined(separator, rows=ROWS, spell=str):
    lines = ([name, *map(spell, numbers)] for name, *numbers in rows)
    return "".join(separator.join(line) + "\n" for line in lines)


@pytest.fixture
def swim(tmp_path):
    (path := tmp_path / "trace.tsv").write_text(joined("\t"))
    return path


def with_options(source, *options):
    return resolve([scenario_layer(source), layer_of_options(options)])


def test_the_shipped_scenario_states_the_defaults():
    assert as_scenario("elastic") == as_scenario(JSA) == as_scenario(as_scenario(JSA).settings())


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"datacenter.topology": "dcell"}, f"datacenter.topology: {NOT_A_TREE}"),
        ({"datacenter.k": 8}, NOT_A_TREE),
        ({"datacenter.file": "net.graphml"}, NOT_A_TREE),
        ({"scheduler.groups": "mcl"}, "with locality, the default placement for elastic jobs:"),
        ({"virtualization": {}}, "virtualization cannot be combined with elastic jobs"),
        ({"scheduler.queue": "spf", "scheduler.priority": "reward"}, "Set only one of them"),
        ({"scheduler.dispatch": "psp", "scheduler.priority": "reward"}, "of jsa, not of psp"),
        ({"scheduler.dispatch": "psp", "datacenter.bandwidth": 0}, "psp cannot share 0"),
        ({"scheduler.dispatch": "octopus"}, 'Did you mean "oktopus"'),
        ({"workload.pods": 2}, "workload.pods: is a setting of the containers generator"),
        ({"workload.deadline_factor": [1, 3]}, "max_deadline_factor"),
        ({"workload.max_vms": 9}, "is for a SWIM trace"),
        ({"workload.bandwidth": "1bps"}, "workload.bandwidth: must lie between"),
        ({"workload.requests": 10**6, "workload.mean_vms": 99}, "the limit is 50,000,000"),
    ],
)
def test_a_setting_that_makes_no_sense_is_refused(settings, message):
    with pytest.raises(InputError, match=message):
        gpuacs.simulate(JSA | settings)


def test_a_new_generator_or_dispatch_drops_only_what_was_for_the_old_one():
    base = {"workload": {"requests": 9, "pods": 3, "bandwidth": {"choice": ["1Mbps"]}}}
    scenario = with_options(base, "workload.generator=elastic", "scheduler.dispatch=jsa")
    assert scenario == as_scenario(JSA | {"workload.requests": 9})
    shared = with_options("elastic", "scheduler.dispatch=psp")
    assert shared == as_scenario(JSA | {"scheduler.dispatch": "psp"})
    assert (shared.scheduler.queue, shared.scheduler.priority) == ("fcfs", None)


@pytest.mark.parametrize(
    ("options", "queue", "priority"),
    [
        ([], "reward_per_time_left", "reward_per_time_left"),
        (["priority=deadline"], "edf", "deadline"),
        (["priority=deadline", "queue=spf"], "spf", None),
        (["priority=deadline", "queue=reward"], "reward", "reward"),
        (["queue=spf", "priority=reward_per_work"], "reward_per_work", "reward_per_work"),
        (["dispatch=oktopus_edf"], "edf", None),
        (["queue=reward", "dispatch=easy"], "reward", None),
    ],
)
def test_the_later_of_priority_and_queue_gives_the_order(options, queue, priority):
    layers = [layer_of_options([f"scheduler.{each}"]) for each in options]
    scenario = resolve([scenario_layer("elastic"), *layers])
    assert (scenario.scheduler.queue, scenario.scheduler.priority) == (queue, priority)
    assert as_scenario(scenario.settings()) == scenario


@pytest.mark.parametrize("setting", [{"weights.cpu": 1}, {"routing": "shortest"}])
def test_weights_and_routing_do_not_move_jobs_under_locality(setting):
    small = JSA | {"datacenter.fanout": [4, 3, 2], "workload": {"requests": 30, "mean_vms": 8}}
    changed = small | {f"scheduler.{key}": value for key, value in setting.items()}
    assert gpuacs.simulate(changed).containers.equals(gpuacs.simulate(small).containers)


def test_the_generator_follows_its_recipe():
    settings = {"requests": 2000, "mean_vms": 15, "network_share": 0.5, "max_deadline_factor": 3}
    jobs = gpuacs.simulate(JSA | {"workload": settings}).requests
    bandwidths, times = (
        np.array(jobs[name].to_list()) for name in ("profile_bandwidth_mbps", "profile_runtime")
    )
    ratios, nominal = np.arange(1, 11) / 5, times[:, 4]
    assert bandwidths == pytest.approx(bandwidths[:, [4]] * ratios, abs=1e-5)
    assert times == pytest.approx(nominal[:, None] * (0.5 + 0.5 / ratios), abs=1e-6)
    for drawn, low, high in (
        (jobs["vms"].to_numpy(), 1, 29),
        (jobs["reward"].to_numpy(), 100, 1000),
        (jobs["deadline"].to_numpy() / nominal, 1, 3),
        (bandwidths[:, 4], 100, 400),
        (nominal, 30, 300),
    ):
        quartiles = np.quantile(drawn, np.linspace(0, 1, 5))
        assert quartiles == pytest.approx(np.linspace(low, high, 5), abs=(high - low) / 20)
        assert low <= quartiles[0] < quartiles[-1] <= high
    assert jobs["submit"].max() == 0


@pytest.mark.parametrize(
    ("requests", "message"),
    [
        ([job("a", 2, {})], r"requests[0].profile: needs one or more options"),
        ([job("a", 2, {1: 5, 2: 6})], "profile[1]: 6 s at 2Mbps is slower than 5 s at 1Mbps"),
        ([job("a", 2, {1: 5, "1.0": 4})], "1Mbps is in this profile twice"),
        ([job("a", 2, {1: 0})], "runtime: is 0"),
        ([job("a", 0, {1: 5})], "vms: 0 is not between 1 and 1,000,000"),
        ([job("a", None, {1: 5})], "has no vms"),
        ([job("a", 2, {1: 5}, reward=-1)], "reward: -1 is not between"),
        ([job("a", 2, {1: 5}, bandwidth="2Mbps")], "is not the bandwidth of any option"),
        ([job("a", 2, {1: 5}, walltime=5)], "walltime: is not for an elastic job"),
        (
            [job("a", 2, {1: 5}), cases.job("b", 0, 1) | {"reward": 3}],
            "reward: is for an elastic job",
        ),
    ],
)
def test_a_faulty_job_is_named(requests, message):
    with pytest.raises(InputError, match=re.escape(message)):
        cases.simulate(tree([2], 1), requests, dispatch="jsa")


@pytest.mark.parametrize("dispatch", [None, "immediate", "easy", "reserve", "oktopus"])
def test_elastic_jobs_default_to_the_tree_and_locality_under_any_dispatch(tmp_path, swim, dispatch):
    mixed = cases.write_workload(tmp_path, [job("a", 2, {1: 5}), cases.job("b", 0, 1, cpu=1)])
    for workload in (mixed, {"trace": swim}, {"generator": "elastic", "requests": 3}):
        scheduler = {"dispatch": dispatch} if dispatch else {}
        result = gpuacs.simulate({"workload": workload, "scheduler": scheduler})
        assert result.scenario.datacenter == as_scenario("elastic").datacenter
        assert result.scenario.scheduler.placement == "locality"
        assert result.scenario.scheduler.dispatch == (dispatch or "greedy")
        assert result.summary["rejected"] == 0


def test_a_file_of_elastic_jobs_can_be_shaped(tmp_path):
    jobs = [job("b", 1, {2: 3, 1: 7}, submit=5, reward=9), job("a", 2, {1: 5}), job("c", 1, {1: 1})]
    workload = cases.write_workload(tmp_path, jobs) | {"window": [1, None], "copies": 2}
    scenario = {"workload": workload, "scheduler.dispatch": "oktopus"}
    rows = gpuacs.simulate(scenario).requests.select("request", "reward", "profile_runtime").rows()
    assert rows == [("b#1", 9, [7, 3]), ("b#2", 9, [7, 3])]
    with pytest.raises(InputError, match=r"workload\.split: has no meaning"):
        gpuacs.simulate(scenario | {"workload.split": "ring"})


def test_a_swim_trace_gives_sizes_and_network_shares(swim):
    workload = {"trace": swim, "walltime": 100, "submit_times": True}
    jobs = gpuacs.simulate({"workload": workload, "scheduler.dispatch": "jsa"}).requests
    assert jobs["vms"].to_list() == [1, 3, 2, 100]
    assert jobs["submit"].to_list() == [9, 18, 20, 1022]
    # At a fifth of the bandwidth, the share f of 100 s takes five times as long.
    assert jobs["profile_runtime"].list.first().to_list() == [100, 200, 300, 100]


def test_a_swim_trace_keeps_the_generators_settings_and_is_sampled_by_the_seed(swim):
    base = JSA | {"workload": {"requests": 2, "mean_vms": 30, "network_share": 0.1}}
    scenario = with_options(base, f"workload.trace={swim}")
    assert as_scenario(scenario.settings()) == scenario
    results = gpuacs.simulate_many(scenario.settings() | {"seed": seed} for seed in range(12))
    assert {len(result.requests) for result in results} == {2}
    sizes = {name: vms for each in results for name, vms in cases.column(each, "vms").items()}
    assert sum(sizes.values()) / 4 == pytest.approx(30, abs=0.5)


@pytest.mark.parametrize(
    "content",
    [
        joined(",").replace("\n", "\r\n").encode("utf-8-sig"),
        joined("\t").encode("utf-16"),
        joined("   ").encode(),
        joined(";", spell=lambda n: f"{n:,}".replace(",", ".")).encode(),
        ("Jobs of one day\n\nname,submit,gap,input,shuffle,output\n" + joined(",")).encode(),
        joined("\t", ROWS[::-1]).encode(),
        joined(",").replace("job", ",job").encode(),
    ],
)
def test_a_swim_trace_saved_another_way_is_the_same_trace(swim, content):
    def digest():
        scenario = as_scenario({"workload.trace": swim, "scheduler.dispatch": "psp"})
        return Inputs.read([scenario]).hash_of(scenario)

    clean = digest()
    swim.write_bytes(content)
    assert digest() == clean


@pytest.mark.parametrize("name", ["job0\nagain", "job0\n", "\njob0", 'my "best"\n\njob'])
def test_the_first_name_of_a_swim_trace_may_hold_a_line_break(swim, name):
    swim.write_text("Jobs\n" + joined("\t").replace("job0", '"{}"'.format(name.replace('"', '""'))))
    result = gpuacs.simulate({"workload.trace": swim, "scheduler.dispatch": "jsa"})
    assert result.requests["request"].to_list() == [name.strip(), "job1", "job2", "job3"]


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        (joined("\t") + "job4\t1\t2\n", {}, ":5: the table has 6 columns"),
        (joined("\t") + "job4\t1\t2\tlots\t0\t0\n", {}, ':5: column "input": "lots"'),
        ("job9\tsoon\t2\t0\t0\t0\n", {}, ':1: column "submit": "soon"'),
        ("job9\t1\t2\n" + joined("\t"), {}, ":1: is not a job's name and five numbers"),
        ("a,b,c,d,e,f\n" + joined(","), {"workload.generator": "elastic"}, "is not a SWIM trace"),
        (joined("\t"), {"workload.requests": 5}, "5 is more than the trace's 4 jobs"),
        (joined("\t"), {"workload.mean_vms": 101}, "raise max_vms"),
        (joined("\t"), {"workload.network_share": 1}, "comes from the trace"),
        (joined("\t"), {"workload.copies": 2}, "is not for a SWIM trace"),
    ],
)
def test_a_faulty_swim_trace_or_setting_is_named(swim, text, settings, message):
    swim.write_text(text)
    with pytest.raises(InputError, match=message):
        gpuacs.simulate({"workload.trace": swim, "scheduler.dispatch": "jsa"} | settings)


@pytest.mark.parametrize("text", ["id,{}\njob0,{}", ",{}\njob0,{}", "id,pod,{}\njob0,,{}"])
def test_a_plain_table_of_six_columns_is_not_taken_for_swim(swim, text):
    swim.write_text(text.format("submit,runtime,walltime,cpu,gpu", "0,5,5,1,0"))
    assert inspect([str(swim)], [])["format"] == "table"


def test_inspect_counts_the_rows_of_a_swim_trace(swim):
    swim.write_text("job4\t2000\t9\t\t0\t0\n" + joined("\t"))
    facts = inspect([str(swim)], [])
    assert (facts["format"], facts["rows"], facts["requests"]) == ("swim", 5, 4)
    assert (facts["skipped"], facts["containers"]) == ({"with no size": 1}, 106)


def test_the_manuals_swim_trace(swim):
    swim.write_text(example("formats", "SWIM traces"))
    result = gpuacs.simulate({"workload.trace": swim, "scheduler.dispatch": "jsa"})
    assert cases.column(result, "vms") == {"job0": 3, "job1": 1}


def test_the_facebook_trace(data):
    """24,442 jobs, of which 8,324 shuffle nothing."""
    trace = {"workload.trace": data / "swim" / "FB-2010_samples_24_times_1hr_0.tsv"}
    hurried = trace | {"scheduler.dispatch": "jsa", "workload.max_deadline_factor": 1}
    times = gpuacs.simulate(hurried).requests["profile_runtime"]
    scenario = as_scenario(JSA | trace)
    shuffled = Inputs().swim(scenario.workload).shuffle
    assert (len(times), (shuffled == 0).sum()) == (24_442, 8_324)
    assert (times.list.first() == times.list.last()).filter(shuffled == 0).all()


@pytest.mark.parametrize(
    ("dispatch", "queue"), [("jsa", "reward_per_time_left"), ("oktopus_edf", "edf")]
)
def test_a_dispatch_set_over_a_stored_scenario_takes_its_own_order(tmp_path, dispatch, queue):
    gpuacs.simulate({"workload": {"generator": "elastic", "requests": 3}}).save(tmp_path / "out")
    again = with_options(tmp_path / "out" / "scenario.yaml", f"scheduler.dispatch={dispatch}")
    assert again.scheduler.queue == queue


def test_only_the_default_order_of_elastic_jobs_is_not_stored():
    jobs = {"workload": {"generator": "elastic", "requests": 3}}
    usual, named, other = gpuacs.simulate_many(
        [jobs, jobs | {"scheduler.queue": "fcfs"}, jobs | {"scheduler.queue": "spf"}]
    )
    assert usual.summary["input_hash"] == named.summary["input_hash"]
    assert other.scenario.settings()["scheduler"]["queue"] == "spf"
    assert as_scenario({}).settings()["scheduler"]["queue"] == "fcfs"
