"""Slurm's fair-share factors, from each association's shares and decayed usage."""

import math

from gpuacs.engine.codes import NONE
from gpuacs.engine.language import compiled, double_bits
from gpuacs.engine.lists import sort
from gpuacs.engine.world import World

LN_2 = math.log(2)
SERIES_TERMS = 18  # enough for a double, as the argument is under ln 2
LEAST_EXPONENT = 1100.0  # 2 to minus this is 0


@compiled
def power(base: float, exponent: int) -> float:
    """Raise to a whole power by squaring, which gives the same bits on every back end."""
    result = 1.0
    while exponent > 0:
        result *= base if exponent & 1 else 1.0
        base, exponent = base * base, exponent >> 1
    return result


@compiled
def half_to_the(exponent: float) -> float:
    """Return 2 to the power of minus a number that is not negative."""
    exponent = min(exponent, LEAST_EXPONENT)
    rest, series = (int(exponent) - exponent) * LN_2, 1.0
    for term in range(SERIES_TERMS, 0, -1):
        series = 1.0 + series * rest / term
    return series * power(0.5, int(exponent))


@compiled
def sort_siblings(world: World) -> None:
    """Sort each account's children by shares over usage, with a user before an equal account."""
    state, tree = world.fair_share, world.fair_share.tree
    for each in range(1, tree.count):
        shares, used = tree.shares[each], state.total[each]
        level = 0.0 if shares == 0 else shares / used if shares > 0 and used > 0 else math.inf
        state.keys[each] = -(double_bits(level) & ~1) - int(tree.is_user[each])
    for account in range(tree.count):
        state.visiting[account] = tree.first_child[account]
        sort(state.children, state.keys, tree.first_child[account], tree.first_child[account + 1])


@compiled
def rank_users(world: World) -> None:
    """Fair Tree: walk depth first, and give each user its rank. Ties share the higher one."""
    state, tree = world.fair_share, world.fair_share.tree
    account, rank, left, is_tied = 0, tree.users, tree.users, False
    while account != NONE:
        place = int(state.visiting[account])
        if place == tree.first_child[account + 1]:
            account = int(tree.parent[account])
            continue
        state.visiting[account] += 1
        child = int(state.children[place])
        if place > tree.first_child[account]:  # a first child inherits its account's tie
            is_tied = -state.keys[child] >> 1 == -state.keys[state.children[place - 1]] >> 1
        if tree.is_user[child]:
            rank = rank if is_tied else left
            state.factor[child], left = rank / tree.users, left - 1
        else:
            account = child


@compiled
def weigh_usage(world: World) -> None:
    """Classic fair share: the factor halves with each share's worth of usage."""
    state, tree = world.fair_share, world.fair_share.tree
    state.effective[0], state.portion[0] = float(state.total[0] > 0), 1.0
    for each in range(1, tree.count):
        parent, shares = tree.parent[each], tree.shares[each]
        used = state.total[each] / state.total[0] if state.total[0] > 0 else 0.0
        if shares < 0:
            used, shares = state.effective[parent], 1.0
        elif parent > 0:
            used += (state.effective[parent] - used) * shares
        portion = state.portion[parent] * shares
        state.effective[each], state.portion[each] = used, portion
        state.factor[each] = half_to_the(used / portion / tree.dampening) if portion > 0 else 0.0


@compiled
def find_factors(world: World) -> None:
    """Compute every user's factor, as of the last tick."""
    state, tree = world.fair_share, world.fair_share.tree
    for each in range(tree.count):
        state.total[each] = state.usage[each]
    for each in range(tree.count - 1, 0, -1):
        state.total[tree.parent[each]] += state.total[each]
    if tree.fair_tree:
        sort_siblings(world)
        rank_users(world)
    else:
        weigh_usage(world)
