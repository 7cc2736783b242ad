"""What manifests say of where pods should go, and the weights of Kubernetes' scores."""

from collections.abc import Iterable

from gpuacs.engine.language import Int64s
from gpuacs.engine.state.kubernetes import Terms
from gpuacs.errors import quoted, suggestion
from gpuacs.records import record

# The defaults of kube-scheduler 1.36. A percentage of 0 lets it choose by the cluster's size.
KUBE_SCHEDULER = {
    "cpu": 1,
    "memory": 1,
    "gpu": 0,
    "most_allocated": 0,
    "resources_fit": 1,
    "balanced_allocation": 1,
    "topology_spread": 2,
    "pod_affinity": 2,
    "node_affinity": 2,
    "taint_toleration": 3,
    "percentage_of_nodes": 0,
}
LEAST_ALLOCATED = dict.fromkeys(KUBE_SCHEDULER, 0)
LEAST_ALLOCATED |= {"cpu": 1, "memory": 1, "resources_fit": 1, "percentage_of_nodes": 100}
PROFILES = {
    "kube_scheduler": KUBE_SCHEDULER,
    "least_allocated": LEAST_ALLOCATED,
    "most_allocated": LEAST_ALLOCATED | {"most_allocated": 1},
}


@record(frozen=True)
class KubernetesRules:
    """The terms of the pods. Their rows are the first of the problem's extras."""

    terms: Terms
    taken: tuple[Int64s, Int64s, Int64s]  # the CPU, memory and GPUs of pods that are not simulated


def parameter_errors(
    placement: str, named: Iterable[tuple[str, float]], may_be_others: bool
) -> Iterable[tuple[str, str]]:
    """Yield the name of each parameter that one of these placements cannot take, and the cause.

    `may_be_others` says that a user's function gets the parameters too.
    """
    for name, value in named if placement in PROFILES else ():
        most = 1 if name == "most_allocated" else 100
        if name not in KUBE_SCHEDULER and not may_be_others:
            advice = suggestion(name, list(KUBE_SCHEDULER))
            yield name, f"{quoted(name)} is not a parameter of {placement}. {advice}"
        elif name in KUBE_SCHEDULER and value not in range(most + 1):
            yield name, f"{value:g} is not a whole number from 0 to {most}"
