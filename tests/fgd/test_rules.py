"""The GPU placements against their plain statements, on nodes of odd sizes and pods that leave."""

import random

import pytest

from gpuacs.build import gpu_lookahead, gpu_scores
from tests.fgd import plain
from tests.fgd.runs import BASELINES, PLACEMENTS, Node, Pod, choices, world_of

SIZES = [(0, 0), (1, 1000), (1, 1000), (2, 1000), (4, 1000), (12, 1000)]
SIZES += [(1, share) for share in (100, 250, 330, 500, 700)]


def drawn(seed, nodes=12, pods=160):
    """Nodes, pods and runtimes that keep the nodes about full. Every third seed has no shares."""
    draw = random.Random(seed)
    sizes = [
        (16000, 6400, 2, "a"),
        (96000, 51200, 16, "b"),
        (32000, 9600, 4, "c"),
        (8000, 3200, 0, "a"),
    ]
    listed = [Node(*size) for size in sizes + draw.choices(sizes, [4, 1, 3, 1], k=nodes - 4)]
    kinds = [
        Pod(
            draw.choice([2000, 4000, 7000]) * max(1, gpus),
            draw.choice([400, 1600, 4000]),
            gpus,
            each,
            models,
        )
        for gpus, each in draw.choices(SIZES if seed % 3 else SIZES[:6], k=14)
        for models in [draw.choice(["", "", "", "a", "b|c"]) if gpus else ""]
    ]
    offered = draw.choices([Pod(4000, 800, 1, 1000), *kinds], range(15, 0, -1), k=pods)
    return listed, offered, [draw.randint(1, 10 * nodes) for _ in offered]


def steps(nodes, pods, runtimes, chosen):
    """Yield each pod, the nodes' states as it arrives, and the engine's choice."""
    held = []
    for now, (pod, choice) in enumerate(zip(pods, chosen, strict=True)):
        states = [plain.State(node, node.cpu, node.ram, (1000,) * node.gpus) for node in nodes]
        for end, server, other, gpus in held:
            states[server] = states[server].holding(other, gpus) if end > now else states[server]
        if choice:
            server, gpus = choice
            choice = server, gpus or states[server].options(pod)[0]  # without shares, any will do
            held.append((now + runtimes[now], server, pod, choice[1]))
        yield pod, states, choice


def options(states, pod):
    return [(server, gpus) for server, state in enumerate(states) for gpus in state.options(pod)]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("placement", [*BASELINES, "fgd"])
def test_the_first_best_score_wins(placement, seed):
    nodes, pods, runtimes = drawn(seed)
    chosen, fgd = choices(world_of(nodes, pods, placement, runtimes=runtimes)), plain.Fgd(pods)
    for pod, states, choice in steps(nodes, pods, runtimes, chosen):
        ranked = []
        for server, gpus in options(states, pod):
            state = states[server]
            if placement == "fgd":
                score, left = fgd.score(state, state.holding(pod, gpus)), 0
            else:
                score = plain.baseline(placement, nodes, state, pod, gpus)
                left = sum(state.free[gpu] for gpu in gpus)
            ranked.append((-score, server, left, gpus))
        assert choice == (min(ranked)[1::2] if ranked else None)
    assert 0 < chosen.count(None) < len(pods) / 2


@pytest.mark.parametrize(
    ("seed", "named"),
    [(0, {}), (1, {}), (2, {}), (4, {"horizon": 3, "scarcity": 2, "large_pods": 0.5})],
)
def test_lookahead_places_every_pod_that_fits_where_it_costs_least(seed, named):
    nodes, pods, runtimes = drawn(seed)
    chosen = choices(world_of(nodes, pods, "gpu_lookahead", runtimes=runtimes, **named))
    model = plain.Lookahead(nodes, pods, **named)
    for pod, states, choice in steps(nodes, pods, runtimes, chosen):
        assert (choice is None) == (not options(states, pod))
        costs, price = {}, model.price(states)
        for server, state in enumerate(states):
            afters = [state.holding(pod, gpus) for gpus in state.options(pod)]
            if choice and server == choice[0]:
                after = state.holding(pod, choice[1])
                assert model.worth(after) > max(map(model.worth, afters)) - 0.1
            elif not (after := max(afters, key=model.worth, default=None)):
                continue
            lost = model.large_room(state, 0.5) - model.large_room(after, 0.5)
            costs[server] = model.worth(state) - model.worth(after) + price * lost
        assert not choice or costs[choice[0]] < min(costs.values()) + 0.25 + price


@pytest.mark.parametrize("dispatch", ["immediate", "easy", "reserve"])
@pytest.mark.parametrize("placement", PLACEMENTS)
def test_the_cache_changes_no_choice(placement, dispatch, monkeypatch):
    nodes, pods, runtimes = drawn(5, nodes=24, pods=400)
    quick = world_of(nodes, pods, placement, runtimes=runtimes, dispatch=dispatch)
    monkeypatch.setattr(gpu_scores, "MOST_CACHED", 0)
    slow = world_of(nodes, pods, placement, runtimes=runtimes, dispatch=dispatch)
    assert choices(quick) == choices(slow)
    assert quick.schedule.decided_at.tolist() == slow.schedule.decided_at.tolist()
    assert quick.gpu_scores.rules.row.any()
    assert not slow.gpu_scores.rules.row.any()


def test_lookahead_keeps_a_scarce_model_for_the_pods_that_need_it():
    nodes = [Node(8000, 8, 1, "rare"), *[Node(8000, 8, 1, "common")] * 3]
    pods = [Pod(1000, 1, 1, 1000)] * 3 + [Pod(1000, 1, 1, 1000, "rare")]
    assert [server for server, _ in choices(world_of(nodes, pods, "gpu_lookahead"))] == [1, 2, 3, 0]


def test_lookahead_sees_the_typical_pods_and_not_those_to_come():
    nodes, pods, _ = drawn(1)
    whole, half = (
        choices(world_of(nodes, each, "gpu_lookahead", pods)) for each in (pods, pods[:40])
    )
    assert whole[:40] == half


def test_a_sample_of_many_shapes_keeps_their_balance_of_cpu_and_gpus():
    pods = [Pod(1000 + number, 1, 1, 1000) for number in range(2000)]
    tables = world_of([Node(8000, 8, 2)] * 2, pods, "gpu_lookahead").gpu_scores.lookahead
    assert tables.shapes == gpu_lookahead.MOST_SHAPES
    assert tables.weight @ (1000 / tables.gpu_per_cpu) == pytest.approx(2000, abs=2)


@pytest.mark.parametrize("placement", PLACEMENTS)
@pytest.mark.parametrize("gpus", [0, 2])
def test_pods_without_gpus_and_pods_that_ask_for_nothing_are_placed(placement, gpus):
    pods = [Pod(1000, 0, 0, 0)] * 5 + [Pod(0, 0, 0, 0)]
    chosen = choices(world_of([Node(2000, 0, gpus)] * 2, pods, placement))
    assert [choice is not None for choice in chosen] == [True] * 4 + [False, True]
