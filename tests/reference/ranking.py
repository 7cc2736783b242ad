"""Scoring the servers. A higher score is better."""

import numpy as np

from tests.reference.problem import RESOURCES

TOLERANCE = 1e-5
CRITERIA = ("cpu", "ram", "fragmentation", "bandwidth")
WEIGHTS = {
    "flat": (0.25, 0.25, 0.25, 0.25),
    "consolidation": (0.17, 0.17, 0.50, 0.16),
    "network": (0.17, 0.17, 0.16, 0.50),
}


def shifted(amounts, largest):
    while largest >= 2**20:
        amounts, largest = [amount // 2 for amount in amounts], largest // 2
    return amounts


def criteria(datacenter, ledger):
    """A row for each server and a column for each of CRITERIA."""
    largest = datacenter.largest
    bandwidth = [sum(ledger.bandwidth[key] for key in own) for own in datacenter.own_cables]
    columns = [
        shifted(ledger.free["cpu"], largest["cpu"]),
        shifted(ledger.free["ram"], largest["ram"]),
        ledger.pods,
        shifted(bandwidth, largest["bandwidth"]),
    ]
    return np.array(columns, float).T


def normalised(weights):
    given = WEIGHTS[weights] if isinstance(weights, str) else [weights.get(c, 0) for c in CRITERIA]
    return np.array(given) / sum(given)


def priorities(column):
    spread = np.ptp(column) or 1
    pairwise = 9 ** ((column[:, None] - column[None, :]) / spread)
    return (pairwise / pairwise.sum(axis=0)).mean(axis=1)


def ahp(matrix, weights):
    return sum(w * priorities(column) for w, column in zip(weights, matrix.T, strict=True))


def topsis(matrix, weights):
    norms = np.sqrt((matrix**2).sum(axis=0))
    values = weights * matrix / np.where(norms > 0, norms, 1)
    to_best = np.linalg.norm(values - values.max(axis=0), axis=1)
    to_worst = np.linalg.norm(values - values.min(axis=0), axis=1)
    both = to_best + to_worst
    return np.divide(to_worst, both, out=np.full(len(both), 0.5), where=both > 0)


def weighted(method):
    def rank(datacenter, ledger, weights):
        matrix, weights = criteria(datacenter, ledger), normalised(weights)
        return method(matrix, weights), matrix[:, weights > 0]

    return rank


def by_free_share(sign):
    def rank(datacenter, ledger, _weights):
        shares = np.zeros((len(datacenter.servers), len(RESOURCES)))
        for column, resource in enumerate(RESOURCES):
            if largest := datacenter.largest[resource]:
                *free, whole = shifted([*ledger.free[resource], largest], largest)
                shares[:, column] = np.array(free) / whole
        return sign * shares.sum(axis=1), shares

    return rank


def all_alike(datacenter, _ledger, _weights):
    servers = len(datacenter.servers)
    return np.zeros(servers), np.zeros((servers, 0))


# Each gives the scores, and for each server the row of values that its score depends on.
PLACEMENTS = {
    "ahp": weighted(ahp),
    "topsis": weighted(topsis),
    "best_fit": by_free_share(-1),
    "worst_fit": by_free_share(1),
    "first_fit": all_alike,
}


def best_servers(datacenter, scheduler, ledger, eligible):
    """The servers that a correct engine may choose, best first.

    Rounding may favour any score within TOLERANCE of the best. It cannot separate servers whose
    values are the same, so of those only the lowest index may be chosen.
    """
    if not eligible:
        return []
    scores, values = PLACEMENTS[scheduler.placement](datacenter, ledger, scheduler.weights)
    best, distinct = max(scores[eligible]), {}
    for server in eligible:
        if scores[server] >= best - TOLERANCE:
            distinct.setdefault(tuple(values[server]), server)
    return sorted(distinct.values(), key=lambda server: -scores[server])
