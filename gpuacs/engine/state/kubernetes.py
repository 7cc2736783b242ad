"""The state of Kubernetes' scores, and of its constraints between pods."""

from dataclasses import dataclass


@dataclass
class Kubernetes:
    has_constraints: int
