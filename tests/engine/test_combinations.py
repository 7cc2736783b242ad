"""Every pair of features agrees with the reference model and passes the audit."""

from collections import Counter
from itertools import combinations, product
from random import Random

import pytest

from gpuacs import simulate
from gpuacs.audit.checks import audit_files
from gpuacs.errors import InputError
from tests.audit.damage import files_of
from tests.modelled import check_result, features, simulated
from tests.reference.mixtures import FACTORS, mixture

VIRTUAL, ELASTIC = ["none", "vm", "pod"], ["elastic", "mixed"]
REFUSALS = [
    {"placement": ["affinity"], "interference": ["none"]},
    {"groups": ["mcl"], "placement": ["locality", "round_robin", "random", "affinity"]},
    {"migration": VIRTUAL, "workload": ["linked", *ELASTIC]},
    {"migration": VIRTUAL, "groups": ["mcl"]},
    {"workload": ELASTIC, "topology": [name for name in FACTORS["topology"] if name != "tree"]},
]
PLAIN = {name: values[0] for name, values in FACTORS.items()} | {"topology": "tree"}


def is_refused(row):
    """Of a whole row, or of part of one."""
    return any(all(row.get(name) in values for name, values in each.items()) for each in REFUSALS)


def pairs_of(row):
    return {frozenset(pair) for pair in combinations(row.items(), 2)}


def every_pair():
    for names in combinations(FACTORS, 2):
        for values in product(*map(FACTORS.get, names)):
            yield dict(zip(names, values, strict=True))


def completed(part, rng, wanted=frozenset()):
    """A row that is not refused. Each further value is one that makes the most wanted pairs."""
    row = dict(part)
    for name in FACTORS:
        if name not in row:
            values = [value for value in FACTORS[name] if not is_refused(row | {name: value})]
            rng.shuffle(values)
            gains = [sum(frozenset([(name, v), x]) in wanted for x in row.items()) for v in values]
            row[name] = values[gains.index(max(gains))] if values else None
    if None in row.values():
        return completed(part, rng)
    return {name: row[name] for name in FACTORS}


def covering_array(seed):
    allowed, rng, rows = [pair for pair in every_pair() if not is_refused(pair)], Random(seed), []
    wanted = {frozenset(pair.items()) for pair in allowed}
    for pair in allowed:
        if frozenset(pair.items()) in wanted:
            rows.append(completed(pair, rng, wanted))
            wanted -= pairs_of(rows[-1])
    return rows


ROWS = covering_array(1)


def check_case(row, seed, count=14):
    layout, problem = mixture(row, seed, count)
    result = simulated(layout, problem)
    run = check_result(layout, problem, result)
    assert [each for each in audit_files(files_of(result)).findings if each.count] == []
    return run


def name_of(row):
    return "-".join(row.values()).replace(" ", "_")


def test_the_rows_hold_every_pair_of_values_that_is_not_refused():
    covered = set().union(*map(pairs_of, ROWS))
    assert covered == {frozenset(pair.items()) for pair in every_pair() if not is_refused(pair)}


@pytest.mark.parametrize("row", ROWS, ids=name_of)
def test_each_row_follows_the_model_and_passes_the_audit(row):
    check_case(row, seed=0)


EASY, RESERVE = {"dispatch": "easy"}, {"dispatch": "reserve"}
CLASHES, POD_MOVES = {"interference": "clashing"}, {"migration": "pod", "topology": "tree"}
CONTINUE, MIXED = {"overrun": "continue"}, {"workload": "mixed"}
RULES = {  # most need three features at once, which pairs alone would seldom give
    "easy-overruns": (
        EASY | CLASHES | CONTINUE,
        ["plan extended", "reservation dropped", "clash only in a plan"],
    ),
    "reserve-overruns": (
        RESERVE | CLASHES | CONTINUE,
        ["booking put off", "booking cancelled", "clash only in a plan", "move barred by a clash"],
    ),
    "easy-pod-moves": (
        EASY | POD_MOVES | {"overrun": "kill"},
        ["pod move", "vm move", "walk begun again", "overrun kill"],
    ),
    "reserve-pod-moves": (
        RESERVE | POD_MOVES | {"overrun": "kill"},
        ["pod move", "booking put off", "booking brought forward", "overrun kill"],
    ),
    "both-slowdowns": (CLASHES | POD_MOVES, ["slowed in both ways", "pod move barred by a clash"]),
    "easy-elastic": (
        EASY | MIXED,
        ["elastic reservation", "elastic backfill", "elastic job retried"],
    ),
    "reserve-elastic": (RESERVE | MIXED, ["elastic booking", "move to now"]),
    "jsa-mixed": (MIXED | {"dispatch": "jsa"}, ["sped up"]),
    "psp-mixed": (MIXED | {"dispatch": "psp"}, ["share of a booked link"]),
    "locality-clashes": (
        CLASHES | {"placement": "locality", "workload": "linked"},
        ["divided among subtrees", "planned server barred", "retried"],
    ),
}


@pytest.mark.parametrize(("part", "rules"), RULES.values(), ids=RULES)
def test_the_rules_of_combinations_are_reached_and_followed(part, rules):
    seen = Counter()
    for seed in range(40):
        seen.update(features(check_case(completed(part, Random(seed)), seed, 24)))
        if seed >= 1 and seen.keys() >= set(rules):
            break
    assert seen.keys() >= set(rules)


def check_accepted_unless_refused(row, count):
    layout, problem = mixture(row, 0, count)
    if is_refused(row):
        with pytest.raises(InputError):
            simulated(layout, problem)
    else:
        assert simulated(layout, problem).summary["requests"] == count


@pytest.mark.parametrize(
    "model",
    [{}, {"interference": "clashing"}, {"migration": "pod"}],
    ids=["plain", *("interference", "virtualization")],
)
@pytest.mark.parametrize("placement", FACTORS["placement"])
def test_each_placement_runs_under_each_dispatch_unless_it_is_refused(placement, model):
    for dispatch in FACTORS["dispatch"]:
        check_accepted_unless_refused(
            PLAIN | model | {"placement": placement, "dispatch": dispatch}, 3
        )


def test_each_refusal_is_an_input_error():
    for pair in filter(is_refused, every_pair()):
        needs = {"interference": "slowing"} if pair.get("placement") == "affinity" else {}
        check_accepted_unless_refused(PLAIN | needs | pair, 16)


@pytest.mark.parametrize("placement", ["slurm", "kube_scheduler", "most_allocated", "fgd"])
def test_groups_are_refused_by_a_placement_that_would_ignore_them(placement):
    with pytest.raises(InputError, match=f"groups cannot be combined with {placement}"):
        simulate({"scheduler": {"placement": placement, "groups": "mcl"}})
