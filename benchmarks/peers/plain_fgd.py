"""An FGD fill as a plain compiled scan, which scores every node that has room for every pod."""

import csv
import gzip
import math
from collections import Counter
from pathlib import Path

import numba
import numpy as np

POD = ("cpu_milli", "memory_mib", "num_gpu", "gpu_milli")
NODE = ("cpu_milli", "memory_mib", "gpu")


def read(path: Path, *columns: str) -> np.ndarray:
    with (gzip.open if path.suffix == ".gz" else open)(path, "rt") as file:
        return np.array([[int(row[name]) for name in columns] for row in csv.DictReader(file)])


def typical(pods: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the CPU, share and GPUs of the commonest 95% of pods, and their weights."""
    counts = Counter(map(tuple, pods[:, [0, 3, 2]].tolist()))
    kinds = sorted(counts, key=lambda kind: (counts[kind], kind), reverse=True)
    sizes = np.array([counts[kind] for kind in kinds])
    kept = np.searchsorted(np.cumsum(sizes), 0.95 * len(pods)) + 1
    return np.array(kinds[:kept]), sizes[:kept] / len(pods) / (sizes[:kept].sum() / len(pods))


@numba.njit
def fragmentation(cpu, free, kinds, weights):
    total = 0
    for left in free:
        total += left
    lacks_both = has_cpu = lacks_cpu = no_gpu = no_gpu_or_cpu = 0.0
    for kind in range(len(weights)):
        needs, each, gpus, weight = kinds[kind, 0], kinds[kind, 1], kinds[kind, 2], weights[kind]
        fitting = scraps = 0
        for left in free:
            fitting += left >= each
            scraps += left if left < each else 0
        if gpus == 0 and needs <= cpu:
            no_gpu += weight * total
        elif gpus == 0:
            no_gpu_or_cpu += weight * total
        elif needs <= cpu:
            has_cpu += weight * (scraps if fitting >= gpus else total)
        elif fitting >= gpus:
            lacks_cpu += weight * total
        else:
            lacks_both += weight * total
    return lacks_both + has_cpu + lacks_cpu + no_gpu + no_gpu_or_cpu


@numba.njit
def take(free, gpus, each, first):
    """Take room on so many GPUs from the first on, and return whether there were enough."""
    for device in range(first, len(free)):
        if gpus and free[device] >= each:
            free[device] -= each
            gpus -= 1
    return gpus == 0


@numba.njit
def fill(nodes, pods, kinds, weights):
    """Offer the pods in turn, and return the thousandths of GPUs that are allocated at the end."""
    cpus, rams, allocated = nodes[:, 0].copy(), nodes[:, 1].copy(), 0
    free, trial = np.zeros((len(nodes), 8), np.int32), np.zeros(8, np.int32)
    now = np.zeros(len(nodes))
    for node in range(len(nodes)):
        free[node, : nodes[node, 2]] = 1000
        now[node] = fragmentation(cpus[node], free[node], kinds, weights)
    for cpu, ram, gpus, each in pods:
        best, chosen, chosen_device = -1, -1, 0
        for node in range(len(nodes)):
            if cpus[node] < cpu or rams[node] < ram:
                continue
            is_share = 0 < each < 1000
            for device in range(8 if is_share else 1):
                is_repeat = device > 0 and free[node, device] == free[node, device - 1]
                if is_share and (free[node, device] < each or is_repeat):
                    continue
                for other in range(8):
                    trial[other] = free[node, other]
                if take(trial, gpus, each, device):
                    fall = now[node] - fragmentation(cpus[node] - cpu, trial, kinds, weights)
                    score = int(100 * (1 / (1 + math.exp(-fall / 1000))))
                    if score > best:
                        best, chosen, chosen_device = score, node, device
        if chosen >= 0:
            take(free[chosen], gpus, each, chosen_device)
            cpus[chosen] -= cpu
            rams[chosen] -= ram
            now[chosen] = fragmentation(cpus[chosen], free[chosen], kinds, weights)
            allocated += gpus * each
    return allocated
