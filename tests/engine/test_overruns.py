"""Slowed requests and plans. Two of class `a` on one server run at half speed."""

import pytest

from tests.cases import column, job, starts
from tests.engine.neighbours.cases import classed, crowded, servers

SLOWED = [classed("A", 0, 100, cpu=2), classed("B", 0, 100, cpu=2)]


@pytest.mark.parametrize("dispatch", ["greedy", "easy", "reserve"])
def test_a_slowed_request_goes_on_and_the_next_waits_for_it(dispatch):
    result = crowded(servers(1, cpu=4), [*SLOWED, job("C", 1, 10, cpu=4)], dispatch=dispatch)
    assert column(result, "finish") == {"A": 200, "B": 200, "C": 210}
    assert result.summary["killed"] == 0


@pytest.mark.parametrize("dispatch", ["greedy", "easy", "reserve"])
def test_with_kill_it_ends_at_its_walltime_with_half_its_work_done(dispatch):
    requests = [*SLOWED, job("C", 1, 100, cpu=4)]
    result = crowded(servers(1, cpu=4), requests, dispatch=dispatch, overrun="kill")
    assert column(result, "status") == {"A": "killed", "B": "killed", "C": "completed"}
    assert column(result, "finish") == {"A": 100, "B": 100, "C": 200}
    assert result.summary["work_ratio"] == (2 * 50 + 2 * 50 + 4 * 100) / 800


@pytest.mark.parametrize("dispatch", ["easy", "reserve"])
def test_a_mended_plan_has_room_for_a_backfill_that_the_first_had_not(dispatch):
    """D takes 100 s, so at 2 s it would delay C, which is planned for 100 s and then for 200 s."""
    requests = [*SLOWED, job("C", 1, 10, cpu=5), job("D", 2, 100, cpu=1)]
    result = crowded(servers(1, cpu=5), requests, dispatch=dispatch)
    assert starts(result) == {"A": 0, "B": 0, "C": 200, "D": 100}


@pytest.mark.parametrize("dispatch", ["easy", "reserve"])
def test_a_backfill_may_not_clash_with_the_reserved_request(dispatch):
    matrix = {"a": {"a": 1, "b": 0}, "b": {"a": 0, "b": 1}}
    requests = [job("A", 0, 50, cpu=3), classed("B", 1, 10, "a", 2), classed("C", 2, 100, "b", 1)]
    result = crowded(servers(1, cpu=4), requests, matrix, dispatch=dispatch)
    assert starts(result) == {"A": 0, "B": 50, "C": 60}
