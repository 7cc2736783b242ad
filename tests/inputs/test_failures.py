"""The `failures` section, from a user's settings and files to the results."""

import json
import pickle

import numpy as np
import pytest

import gpuacs
from gpuacs.audit.checks import audit_files
from gpuacs.errors import InputError
from gpuacs.inputs import Inputs
from gpuacs.inputs.inspection import inspect
from gpuacs.scale import SECOND
from gpuacs.scenario.layers import layer_of_options
from gpuacs.scenario.model import Scenario
from gpuacs.simulation.preparation import Preparer
from gpuacs.simulation.series import SeriesRunner
from tests.audit.damage import files_of
from tests.cases import fat_tree, job, pool, write_workload

DAY = 86400
FOUR = {"topology": "tree", "fanout": [4], "server": {"cpu": 1}}
SWF = (
    "; MaxProcs: 4\n; UnixStartTime: 1704067200\n1 0 0 7200 1 -1 -1 1 7200 -1 1" + " -1" * 7 + "\n"
)
LANL = """System,nodes,nodenumz,Prob Started,Prob Fixed,Down Time
2,4,3,6/1/2005 10:00,6/1/2005 10:30,30
2,4,,6/1/2005 11:00,6/1/2005 11:30,30
2,4,1,6/2/2005 10:00,6/2/2005 10:00,0
7,1,0,6/1/2005 9:00,6/1/2005 9:10,10
"""


@pytest.fixture
def settings(tmp_path):
    """Gives the settings of one long job."""

    def of(failures, datacenter=FOUR, runtime=10 * DAY, **others):
        workload = write_workload(tmp_path, [job("A", 0, runtime, cpu=1)])
        return {"datacenter": datacenter, "workload": workload, "failures": failures} | others

    return of


def problem(given):
    scenario = Scenario(**given)
    return Preparer(pickle.loads(pickle.dumps(Inputs.read([scenario])))).bare_problem(scenario)


def faults(given):
    """The unit of each fault, and when it is down and up in seconds."""
    rows = problem(given).downtimes
    return list(zip(rows.unit, rows.down / SECOND, rows.up / SECOND, strict=True))


def events(*rows):
    keys = "node_id", "event_time", "event_type"
    return json.dumps([dict(zip(keys, (*row[:2], f"fault_{row[2]}"), strict=True)) for row in rows])


def totals(scenarios):
    runner = SeriesRunner(Preparer(Inputs.read(scenarios)), None, lambda _: None)
    return np.concatenate([each.rows for each in runner.on_core(scenarios)])


def test_the_mean_wall_time_over_many_seeds_is_dalys(settings):
    checkpoint, work = {"interval": 882.5, "cost": 60, "restart": 300}, 882.5 * 500
    given = settings({"mtbf": 6490, "repair": 0, "checkpoint": checkpoint}, pool(cpu=1), work)
    walls = [gpuacs.simulate(given | {"seed": seed}).summary["makespan"] for seed in range(20)]
    assert len(set(walls)) == 20
    assert np.mean(walls) / work == pytest.approx(1.204, rel=0.01)


def test_infinitehbd_has_its_published_downtime(settings, data):
    path = str(data / "failures/infinitehbd_fault_trace.json.gz")
    servers = {"topology": "tree", "fanout": [20, 20], "server": {"cpu": 1}}
    failures = {"trace": path, "checkpoint": {"interval": 1}}
    result = gpuacs.simulate(settings(failures, servers, 348 * DAY))
    assert result.summary["down_share"] == pytest.approx(0.0232, abs=0.0001)
    facts = inspect([path], layer_of_options(["failures.trace_servers=400"]))
    assert (facts["faults"], facts["units"]) == (584, 231)
    assert facts["down_share"] == pytest.approx(0.0232, abs=0.0001)


def test_every_system_of_lanl_with_node_numbers_is_read(settings, data):
    path = str(data / "failures/lanl_1996_2005.csv.gz")
    servers = {"topology": "tree", "fanout": [16, 8], "server": {"cpu": 1}}
    assert len(faults(settings({"trace": path, "system": 14}, servers))) == 125  # nodes 129 to 255
    with pytest.raises(InputError, match="126 with no node number"):
        faults(settings({"trace": path, "system": 17}, servers))


def test_events_that_overlap_coincide_or_last_no_time_are_paired(settings, file):
    rows = [("b", 1, "start"), ("a", 1, "start"), ("b", 2, "start"), ("b", 3, "end")]
    rows += [("b", 4, "end"), ("a", 2, "end"), ("a", 5, "end"), ("a", 5, "start")]
    failures = {"trace": str(file(events(*rows))), "checkpoint": {"interval": "young", "cost": 1}}
    days = [(unit, down / DAY, up / DAY) for unit, down, up in faults(settings(failures))]
    assert days == [(2, 1, 3), (0, 1, 2), (2, 2, 4), (0, 5, 5)]
    # Four servers for five days, less four days down, had three failures.
    assert problem(settings(failures)).failures.checkpoints.mtbf == 16 * DAY * SECOND // 3
    assert {unit for unit, *_ in faults(settings(failures | {"trace_servers": 8}))} == {0}
    assert faults(settings(failures | {"start": "3.5d"})) == [
        (2, 0, DAY / 2),
        (0, 1.5 * DAY, 1.5 * DAY),
    ]


def test_a_system_of_lanl_begins_at_its_first_fault(settings, file):
    failures = {"trace": str(file(LANL)), "system": 2}
    assert faults(settings(failures)) == [(3, 0, 1800), (1, DAY, DAY)]
    assert faults(settings(failures | {"start": "2005-06-02"})) == [(1, 36000, 36000)]


def test_a_table_names_servers_switches_and_links(settings, file):
    table = "server;switch;link;down_min;up_min\r\n1;;;1;2,5\r\n;4;;3;4\r\n;;4-2;5;6\r\n"
    result = gpuacs.simulate(settings({"trace": str(file(table))}))
    assert sorted(result.outages.select("down", "up", "kind", "node", "link").rows()) == [
        (60, 150, "server", 1, None),
        (180, 240, "switch", 4, None),
        (300, 360, "link", None, 2),
    ]


def test_a_fault_with_no_repair_lasts_for_good(settings, file):
    result = gpuacs.simulate(settings({"trace": str(file("server,down,up\n0,10,\n"))}, pool(cpu=1)))
    assert result.requests["status"].to_list() == ["rejected"]


def test_dated_faults_follow_the_clock_of_a_dated_log(file):
    log = {"workload": {"trace": str(file(SWF))}}  # it begins with 2024
    table = "server,down,up\n0,2024-01-01 02:00+01:00,2024-01-01 02:30+01:00\n"
    assert faults(log | {"failures": {"trace": str(file(table))}}) == [(0, 3600, 5400)]
    with pytest.raises(InputError, match=r"Set failures\.start"):
        faults(log | {"failures": {"trace": str(file(table.replace("2024", "2019")))}})


def test_a_log_on_its_own_machine_is_told_to_give_its_nodes(file):
    log = {"workload": {"trace": str(file(SWF))}}
    for failures in ({"mtbf": "150d"}, {"trace": str(file(LANL)), "system": 2}):
        with pytest.raises(InputError, match="fails as a whole"):
            problem(log | {"failures": failures})
    whole = log | {"failures": {"mtbf": "150d"}, "datacenter": {"topology": "pool"}}
    assert problem(Scenario(**whole).settings()).has_outages


@pytest.mark.parametrize(
    ("content", "keys", "message"),
    [
        ("server,down,up\n0,1,2\n1,20,10\n", {}, r"f:3: column .up.: .10. is a repair before"),
        ("server,down,up\n0,1,2\n4,1,2\n", {}, r"f:3: .4. is no server .* from 0 to 3"),
        ("link,down,up\n0-1,1,2\n", {}, r"f:2: .0-1. is no link"),
        ("server,down,up\n,1,2\n", {}, "f:2: .* exactly one server"),
        ("server,down,up\n0,01/02/2024,03/02/2024\n", {}, r"Set failures\.date_order"),
        ("server,down,up\n0,1,2\n", {"start": "2024-01-01"}, "has no dates"),
        ("server,down,up\n0,45365.375,45366.5\n", {}, "a spreadsheet's number for a date"),
        ("server,when\n0,1\n", {}, "needs the columns"),
        (events(("a", 2, "start"), ("a", 1, "end")), {}, r"f:1: \[1\]: repairs .a. before"),
        (events(*((name, 1, "start") for name in "abcde")), {}, r"Set failures\.trace_servers"),
        (LANL, {}, r"Set failures\.system to one of 2, 7"),
    ],
)
def test_a_faulty_trace_is_refused(settings, file, content, keys, message):
    with pytest.raises(InputError, match=message):
        problem(settings({"trace": str(file(content))} | keys))


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"failures": {"mtbf": 0}}, "is not above 0"),
        ({"failures": {"checkpoint": {"interval": "daly", "cost": 1}}}, "daly needs failures.mtbf"),
        ({"failures": {"mtbf": 9, "checkpoint": {"interval": "young"}}}, "cost above 0"),
        (
            {"failures": {"mtbf": 9}, "virtualization": {}, "workload": {"links": "none"}},
            "cannot be combined with virtualization",
        ),
    ],
)
def test_settings_with_no_meaning_are_refused(given, message):
    with pytest.raises(InputError, match=message):
        Scenario(**given)


def test_a_trace_counts_by_its_content(settings, file):
    tables = (
        "server,down,up\n0,60,120\n",
        "Node;Down;Up\r\n0;1min;2min\r\n",
        "server,down,up\n1,60,120",
    )
    scenarios = [Scenario(**settings({"trace": str(file(each))})) for each in tables]
    first, same, other = map(Inputs.read(scenarios).settings_hash, scenarios)
    assert first == same != other


@pytest.mark.parametrize("checkpoint", [None, {"interval": "daly", "cost": 2, "restart": 5}])
def test_a_series_of_seeds_gives_what_each_seed_gives_alone(checkpoint):
    failures = {"mtbf": 900, "repair": 20, "links": {"mtbf": 2000}, "checkpoint": checkpoint}
    base = Scenario(datacenter=fat_tree(4), workload={"requests": 12}, failures=failures)
    scenarios = [base.model_copy(update={"seed": seed}) for seed in (1, 2)]
    alone = [Preparer(Inputs())(each) for each in scenarios]
    gpuacs.backends.cpu.run([each.world for each in alone])
    np.testing.assert_array_equal(totals(scenarios), [each.world.measures.row for each in alone])


def test_a_run_with_every_kind_of_failure_passes_the_audit(file):
    network = {key: {"mtbf": 5000, "repair": 30} for key in ("links", "switches")}
    failures = {"mtbf": 2000, "repair": 50, "trace": file("server,down,up\n0,100,400\n")} | network
    failures["checkpoint"] = {"interval": "young", "cost": 2, "restart": 3}
    result = gpuacs.simulate(
        {"datacenter": fat_tree(4), "workload": {"requests": 100}, "failures": failures}
    )
    assert result.summary["interruptions"] > 0
    assert [each for each in audit_files(files_of(result)).findings if each.count] == []
