"""The rows of resources that Kubernetes' rules need: counts of pods, and further resources."""

from collections.abc import Sequence

import numpy as np

from gpuacs.engine.codes import NONE, TOP
from gpuacs.engine.language import Int32s, Int64s
from gpuacs.engine.state.inputs import Extras
from gpuacs.errors import InputError
from gpuacs.site.kubernetes.residents import Occupancy
from gpuacs.site.kubernetes.terms import Group
from gpuacs.workload.arrays import firsts_of
from gpuacs.workload.kubernetes import PORT, PodRules

MAX_CELLS = 2**27  # of rows × servers


class Rows:
    """Resources, each with its capacities and with what each template needs and holds of it."""

    def __init__(self, templates: Sequence[PodRules], occupancy: Occupancy) -> None:
        self.templates, self.occupancy, self.servers = templates, occupancy, occupancy.nodes.count
        self.capacities: list[Int64s] = []
        self.entries: list[tuple[int, int, int, int]] = []  # template, row, needs, holds

    def count(self, amounts: dict[int, int]) -> None:
        """Add a row that has TOP, less so much for each of some templates and residents."""
        if len(self.capacities) * self.servers > MAX_CELLS:
            raise InputError(
                f"the manifests select over {len(self.capacities):,} groups of pods, which "
                f"are too many to count on {self.servers:,} servers. Give fewer of them."
            )
        capacity, templates = np.full(self.servers, TOP, np.int64), len(self.templates)
        for number, amount in amounts.items():
            if number >= templates:
                capacity[self.occupancy.placed[number - templates].servers] -= amount
            elif amount:
                self.entries.append((number, len(self.capacities), 0, amount))
        self.capacities.append(capacity)

    def add_groups(self, groups: Sequence[Group]) -> None:
        for group in groups:
            self.count(dict.fromkeys(group, 1))

    def add_unstated(self, pods: Sequence[PodRules]) -> int:
        """Count the containers that request no CPU, and no memory. Return the row, or NONE."""
        if not any(any(pod.unstated) for pod in pods):
            return NONE
        for resource in range(2):
            self.count({number: pod.unstated[resource] for number, pod in enumerate(pods)})
        return len(self.capacities) - 2

    def add_resources(self, pods_of: Int64s) -> None:
        """Add each further resource and port that so many pods of each template could use up."""
        asked: dict[str, dict[int, int]] = {}
        for number, template in enumerate(self.templates):
            for name, amount in template.counted:
                asked.setdefault(name, {})[number] = amount
        nodes, used = self.occupancy.nodes, self.occupancy.used()
        for name, amounts in asked.items():
            offered = 1 if name.startswith(PORT) else nodes.capacity(name)
            capacity = np.maximum(offered - used[name], 0)
            if sum(each * int(pods_of[n]) for n, each in amounts.items()) > int(capacity.min()):
                row = len(self.capacities)
                self.entries += [(number, row, each, each) for number, each in amounts.items()]
                self.capacities.append(capacity)

    def packed(self, template_of: Int32s) -> Extras | None:
        if not self.capacities:
            return None
        template, row, needs, holds = (
            np.array(sorted(self.entries), np.int64).reshape(-1, 4).T.copy()
        )
        return Extras(
            count=len(self.capacities),
            capacity=np.concatenate(self.capacities),
            kind_of=template_of + np.int32(1),
            first=firsts_of(np.bincount(template + 1, minlength=len(self.templates) + 1)),
            resource=row.astype(np.int32),
            needs=needs,
            holds=holds,
        )
