"""Notes on settings that do nothing, or too much, beside others, and the scheduler in words."""

import pytest

from gpuacs.inputs import Inputs
from gpuacs.scenario.sources import as_scenario
from pipeline.report.formatting import describe

POOL, SERVERS = {"datacenter.topology": "pool"}, {"datacenter.k": 2}
SLOWED, KILL = {"interference": {}}, {"scheduler.overrun": "kill"}
CHOSEN = {"scheduler.placement": "round_robin"}
NODES = {"workload.links": "none", "virtualization": {"tenants": 1, "nodes": 2}}


@pytest.mark.parametrize(
    ("settings", "note"),
    [
        (POOL | SLOWED, "every running request is a neighbour of every other. Give a datacenter"),
        (POOL | CHOSEN, "scheduler.placement has no effect. Give a datacenter"),
        (SERVERS | KILL, "scheduler.overrun has no effect"),
    ],
)
def test_a_note_comes_once_for_all_the_scenarios(caplog, settings, note):
    Inputs.read(as_scenario(settings | {"seed": seed}) for seed in (1, 2))
    [message] = caplog.messages
    assert note in message


@pytest.mark.parametrize(
    "settings", [POOL, SERVERS | SLOWED | CHOSEN | KILL, POOL | NODES | SLOWED | CHOSEN]
)
def test_there_is_no_note_where_settings_work_nor_for_stored_defaults(caplog, settings):
    Inputs.read([as_scenario(as_scenario(settings).settings())])
    assert caplog.messages == []


def test_the_header_names_groups_and_kills_only_where_they_are_used():
    usual = "ahp placement, fcfs queue, greedy dispatch, widest routing"
    assert describe(as_scenario(SLOWED))["Scheduler"] == usual
    both = as_scenario(SLOWED | KILL | {"scheduler.groups": "mcl"})
    assert describe(both)["Scheduler"] == f"{usual}, mcl groups, kill on overrun"
