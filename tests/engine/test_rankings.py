"""Each server that the engine chose in a real run is the best by an outside ranking."""

import numpy as np
import pytest
from pymcdm.methods import TOPSIS
from pymcdm.normalizations import vector_normalization

import gpuacs
from tests import cases
from tests.reference import ranking, topologies
from tests.reference.decisions import Started
from tests.reference.problem import CORE, GB, MBPS, Server
from tests.reference.resources import FreeResources
from tests.reference.tables import read_decisions, read_requests

DATACENTER = topologies.fat_tree(8, Server(4 * CORE, 8 * GB, 0), 200 * MBPS)  # 128 servers
WEIGHTS = [*ranking.WEIGHTS, {"cpu": 5, "ram": 1, "bandwidth": 2}]


def choices(placement, weights):
    """For each pod placed: the criteria at that moment, the servers with room, and the choice."""
    result = gpuacs.simulate(
        {
            "datacenter": cases.fat_tree(8, "200Mbps", cpu=4, ram="8GB"),
            "workload": {
                "requests": 300,
                "arrival_window": 60,
                "walltime": [10, 60],
                "ram": ["200MB", "2GB"],
                "bandwidth": ["1Mbps", "20Mbps"],
            },
            "scheduler": {"placement": placement, "weights": weights, "on_no_route": "give_up"},
        }
    )
    decisions = read_decisions(result, read_requests(result)).values()
    free, running = FreeResources.empty(DATACENTER), []
    for started in sorted((d for d in decisions if isinstance(d, Started)), key=lambda d: d.order):
        for other in running:
            if other.finish <= started.start:
                free.release(other.allocation)
        running = [other for other in running if other.finish > started.start]
        state = free
        for pod, need in started.allocation.request.needs.items():
            server = started.allocation.servers[pod]
            criteria = ranking.Field.of_servers(DATACENTER, state).criteria()
            yield criteria, state.with_room(need), server
            state = state.with_pod(server, started.allocation.request, pod)
        free.book(started.allocation)
        running.append(started)


def pymcdm_topsis(matrix, weights):
    if (matrix == matrix[0]).all():  # pymcdm divides 0 by 0
        return np.full(len(matrix), 0.5)
    benefits = np.ones(len(weights))
    return TOPSIS(vector_normalization)(matrix, weights, benefits, validation=False)


@pytest.mark.parametrize("weights", WEIGHTS, ids=str)
@pytest.mark.parametrize(
    ("placement", "score"),
    [("topsis", pymcdm_topsis), ("ahp", ranking.ahp), ("ahp_published", ranking.ahp_published)],
)
def test_the_chosen_server_has_the_best_score_of_those_with_room(placement, score, weights):
    made = list(choices(placement, weights))
    for matrix, eligible, server in made:
        scores = score(matrix, ranking.normalised(weights))
        assert server in eligible
        assert scores[server] >= scores[eligible].max() - ranking.TOLERANCE
    assert len(made) == 600
    assert len({server for *_, server in made}) > 100
    assert any(len(eligible) < len(matrix) for matrix, eligible, _ in made)


def test_the_models_topsis_scores_are_those_of_pymcdm():
    weights = ranking.normalised("network")
    for matrix, *_ in choices("topsis", "network"):
        np.testing.assert_allclose(
            ranking.topsis(matrix, weights), pymcdm_topsis(matrix, weights), atol=1e-12
        )


def test_the_full_matrix_gives_priorities_in_proportion_to_powers_of_nine():
    assert ranking.priorities(np.array([0.0, 12, 24])) == pytest.approx([1 / 13, 3 / 13, 9 / 13])
    assert ranking.priorities(np.array([5.0, 5, 5, 5])) == pytest.approx([1 / 4] * 4)


@pytest.mark.parametrize(
    ("column", "expected"),
    [
        ([0, 12, 24], [0.06371127, 0.21725626, 0.71903247]),
        ([0, 23.9, 24], [0.05127877, 0.76763594, 0.18108529]),
        ([5, 5, 5, 5], [0.25] * 4),
    ],
)
def test_the_published_scale_gives_the_worked_priorities(column, expected):
    found = ranking.priorities(np.array(column, float), ranking.published_scale)
    assert found == pytest.approx(expected, abs=5e-9)
