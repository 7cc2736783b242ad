"""What manifests say of where pods should go, beyond the servers that each may use."""

from dataclasses import dataclass


@dataclass(frozen=True, eq=False)
class KubernetesRules:
    pass
