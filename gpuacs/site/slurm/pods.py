"""Turning each job into a pod for each of its nodes, and finding the nodes that each may use.

All the work is done on containers, and only the last step makes arrays as long as the pods.
"""

from dataclasses import replace
from math import inf
from typing import Any, NamedTuple

import numpy as np

from gpuacs.build.site import Mask, Partitions
from gpuacs.engine.codes import NONE, Status
from gpuacs.engine.language import Float64s, Int32s, Int64s
from gpuacs.formats.slurm.keys import Settings, with_keys
from gpuacs.scale import CORE
from gpuacs.site.slurm.jobs import Jobs, column, combinations, numbers
from gpuacs.site.slurm.machine import Machine, check_cells
from gpuacs.text.files import MIB
from gpuacs.text.validation import FieldError
from gpuacs.workload.arrays import Workload, firsts_of, group_sums, owners
from gpuacs.workload.splitting import (
    PATTERNS,
    ServerSizes,
    check_split,
    distinct,
    link_bandwidths,
    pairs_of,
    share,
)

NOWHERE = 2**40  # the number of nodes for a job that no number of them can hold


class Selection(NamedTuple):
    """How Slurm hands out one set of nodes. Amounts are millicores and bytes."""

    step: int  # CPUs go in whole cores or sockets
    is_exclusive: bool
    counts_memory: bool
    least_nodes: int
    least_cpu: int  # of its nodes
    ram_per_gpu: int  # these three are for a job that states no memory
    ram_per_core: int
    ram_per_node: int


def selection_of(machine: Machine, nodes: Mask, cluster: Settings, own: Settings) -> Selection:
    is_linear = cluster.get("SelectType") == "linear"
    given = with_keys(cluster, own)
    words = "".join(given.get("SelectTypeParameters", () if is_linear else ["cr_core_memory"]))
    units = {"cr_socket": "cpus_per_socket", "cr_core": "cpus_per_core"}
    words = words.replace("cr_core_default", "")
    unit = next((field for word, field in units.items() if word in words), None)
    cpu, ram, _ = machine.sizes[nodes].min(axis=0) if nodes.any() else (0, 0, 0)
    per_gpu, per_core, per_node = (
        0 if (amount := given.get(f"DefMemPer{each}", 0)) == inf else int(min(amount, 2**32) * MIB)
        for each in ("GPU", "CPU", "Node")
    )
    most = min(given.get("MaxMemPerNode", inf) or inf, 2**32) * MIB
    steps = machine.column(unit)[nodes] if unit else np.ones(1, np.int64)
    return Selection(
        step=max(int(np.gcd.reduce(np.append(steps, machine.sizes[nodes, 0] // CORE))), 1) * CORE,
        is_exclusive=is_linear
        or own.get("OverSubscribe") == "exclusive"
        or own.get("Exclusive") in ("node", "topo"),
        counts_memory="memory" in words and machine.has_memory,
        least_nodes=int(min(own.get("MinNodes", 1), NOWHERE)),
        least_cpu=int(cpu),
        ram_per_gpu=per_gpu,
        ram_per_core=per_core,
        ram_per_node=min(
            per_node or int(min(ram, most)), int(machine.sizes[nodes, 1].max(initial=0))
        ),
    )


def fewest_nodes(demands: Int64s, sizes: ServerSizes, step: int) -> Int64s:
    """Return the fewest nodes that hold each job, dealt evenly, or NOWHERE.

    Each row of the demands has CPU, memory, GPUs, and the least number of nodes.
    """
    amounts, least = demands[:, :3], demands[:, 3]
    most = np.maximum(-(-amounts[:, 0] // step), least)
    fewest = np.full(len(demands), NOWHERE)
    for size, _ in sizes.kinds:
        nodes = np.maximum((-(-amounts // np.maximum(size, 1))).max(axis=1), least)
        largest = [share(amounts[:, r], nodes, 0, unit) for r, unit in enumerate((step, 1, 1))]
        pod = np.column_stack(largest)
        room = sum(count * (pod <= other).all(axis=1) for other, count in sizes.kinds)
        fewest = np.where((room >= nodes) & (nodes <= most), np.minimum(fewest, nodes), fewest)
    return fewest


def dealt(totals: Int64s, counts: Int64s, steps: Int64s | int) -> Int64s:
    """Share each total among its pods, as `share` does, without another array of their length."""
    if not totals.any():
        return np.zeros(counts.sum(), np.int64)
    whole, rest = np.divmod(totals, steps)
    each, spare = np.divmod(whole, counts)
    amounts = np.column_stack(((each + 1) * steps, each * steps + rest, each * steps))
    runs = np.column_stack((spare, np.ones_like(spare), counts - spare - 1))
    return np.repeat(amounts.ravel(), runs.ravel())


def without_undeclared(workload: Workload, jobs: Jobs, machine: Machine) -> Workload:
    """Drop the GPUs if slurm.conf declares none, and tell if it declares no memory."""
    if not machine.has_memory:
        cause = "jobs whose memory is ignored, as no node has RealMemory"
        asking = group_sums(workload.ram_max, workload.first_container)
        jobs.findings.add(cause, "", np.count_nonzero(asking))
    if machine.sizes[:, 2].any():
        return workload
    asking = group_sums(workload.gpu, workload.first_container)
    cause = "jobs whose GPUs are ignored, as no node has Gres=gpu"
    jobs.findings.add(cause, "", np.count_nonzero(asking))
    return replace(workload, gpu=np.zeros(len(workload.gpu), np.int64))


class Pods:
    """The sizes of a workload's containers on a machine, and their numbers of nodes.

    Only a container that is alone in its pod, in a request without links, is spread over nodes.
    """

    def __init__(self, workload: Workload, jobs: Jobs, machine: Machine) -> None:
        workload = without_undeclared(workload, jobs, machine)
        self.workload, self.jobs, self.machine = workload, jobs, machine
        self.request_of = owners(workload.first_container)
        is_plain = np.diff(workload.first_link) == 0
        if workload.profiles:
            is_plain &= np.diff(workload.profiles.first_option) == 0
        self.is_job = is_plain[self.request_of] & (np.bincount(workload.pod)[workload.pod] == 1)
        places = {name: place for place, name in enumerate(jobs.rules.partitions)}
        self.partition_of: Int32s = jobs.each(lambda g: places.get(g.partition, 0), np.int32)
        self.server_sets, self.selections, self.set_of = self.sets(places)
        table = np.array(self.selections, np.int64).reshape(-1, len(Selection._fields))
        self.chosen = dict(zip(Selection._fields, table[self.set_of].T, strict=True))
        asks = numbers(column(workload, "exclusive"), 0, workload.requests)
        self.is_exclusive: Mask = (
            asks + group_sums(self.chosen["is_exclusive"], workload.first_container) > 0
        )
        self.size()

    def of_containers(self, name: str) -> Any:
        """Return a column of the containers, or else that of their requests, or None."""
        own, shared = (column(self.workload, name, each) for each in ("containers", "requests"))
        return shared.gather(self.request_of) if own is None and shared is not None else own

    def sets(self, places: dict[str, int]) -> tuple[Mask, list[Selection], Int64s]:
        """Return the sets of nodes, how each is handed out, and the set of each container."""
        rules, machine, findings = self.jobs.rules, self.machine, self.jobs.findings
        columns = [column(self.workload, "partition", "containers")]
        columns += map(self.of_containers, ("constraint", "gpu_model"))
        named, named_as = combinations(columns, len(self.request_of))
        pairs, pair_of, _ = distinct(
            np.column_stack((self.partition_of[self.request_of], named_as))
        )
        is_live = self.jobs.refused[self.request_of] == 0
        counts = np.bincount(pair_of[is_live], minlength=len(pairs))
        partitions = list(rules.partitions.values()) or [{}]
        sets: dict[tuple[int, bytes], int] = {}
        masks, selections, set_of = list[Mask](), [], []
        for (of_request, row), count in zip(pairs.tolist(), counts, strict=True):
            own, *wanted = named[row]
            place = places.get(self.jobs.partition_named(own) or "", of_request)
            nodes = machine.members[place] if places else machine.mask(())
            for kind, expression in zip(("feature", "gpu"), wanted, strict=True):
                if expression and (narrowed := nodes & machine.matching(kind, expression)).any():
                    nodes = narrowed
                elif expression:
                    what = {"feature": "constraint", "gpu": "GPU model"}[kind]
                    cause = f"jobs whose {what} no node of their partition has, so it is ignored"
                    findings.add(cause, expression, count)
                if count and ("[" in expression or "*" in expression):
                    cause = "jobs whose constraint has counts or brackets, which are ignored"
                    findings.add(cause, expression, count)
            set_of.append(sets.setdefault((place, np.packbits(nodes).tobytes()), len(sets)))
            if len(sets) > len(masks):
                check_cells(len(sets), "sets of nodes", len(machine))
                masks.append(nodes)
                selections.append(selection_of(machine, nodes, rules.parameters, partitions[place]))
        table = np.array(masks, bool).reshape(len(masks), len(machine))
        return table, selections, np.array(set_of, np.int64)[pair_of]

    def size(self) -> None:
        """Work out each container's number of nodes and the amounts that Slurm would give it."""
        workload, chosen, is_job = self.workload, self.chosen, self.is_job
        step, counts_memory = chosen["step"], chosen["counts_memory"] > 0
        cpu = np.where(
            is_job & (step > CORE), -(-workload.cpu_min // step) * step, workload.cpu_min
        )
        by_gpu = chosen["ram_per_gpu"] * workload.gpu.astype(np.float64)
        by_size = np.where(by_gpu > 0, by_gpu, chosen["ram_per_core"] * (cpu / CORE))
        lacks_memory = is_job & counts_memory & (workload.ram_max == 0)
        ram = np.where(lacks_memory, by_size.clip(0, 2**61).astype(np.int64), workload.ram_min)
        self.counts = self.count_nodes(cpu, ram * counts_memory)
        by_node = lacks_memory & (ram == 0)
        has_default = any(
            0 < each.get("DefMemPerNode", 0) < inf
            for each in (self.jobs.rules.parameters, *self.jobs.rules.partitions.values())
        )
        if workload.ram_max.any() or has_default:
            ram = np.where(by_node, chosen["ram_per_node"] * self.counts, ram)
        else:  # Slurm would give each job all of its nodes' memory
            cause = "jobs that take no memory, as the log states none and slurm.conf no default"
            self.jobs.findings.add(cause, "", by_node.sum())
        has_whole_nodes = is_job & self.is_exclusive[self.request_of]
        self.cpu = np.maximum(cpu, has_whole_nodes * chosen["least_cpu"] * self.counts)
        self.ram, self.counts_memory = ram, counts_memory

    def count_nodes(self, cpu: Int64s, ram: Int64s) -> Int64s:
        """Return each container's number of nodes, and refuse the jobs that no number suits."""
        workload, jobs = self.workload, self.jobs
        has_one = np.diff(workload.first_container)[self.request_of] == 1
        stated = numbers(self.of_containers("nodes"), 0, len(cpu))
        if column(workload, "nodes", "containers") is None:
            stated *= has_one
        least = np.where(stated > 0, stated, np.where(has_one, self.chosen["least_nodes"], 1))
        rows = np.flatnonzero(self.is_job & (jobs.refused[self.request_of] == 0))
        demands = np.column_stack((cpu, ram, workload.gpu, least.clip(1), self.set_of))[rows]
        kinds, kind_of, _ = distinct(demands)
        fewest = np.ones(len(kinds), np.int64)
        for each in np.unique(kinds[:, 4]).tolist():
            sizes, own = self.machine.sizes[self.server_sets[each]], kinds[:, 4] == each
            step = self.selections[each].step
            fewest[own] = fewest_nodes(kinds[own], ServerSizes(*sizes.T), step)
        counts = np.ones(len(cpu), np.int64)
        counts[rows] = fewest[kind_of]
        is_too_large = counts == NOWHERE
        names = list(jobs.rules.partitions)
        for cause, found in (
            ("jobs that are refused, as their partition cannot hold them", is_too_large),
            (
                "jobs that do not fit on as many nodes as they state, and get more",
                ~is_too_large & (stated > 0) & (counts > stated),
            ),
        ):
            by_partition = np.bincount(self.partition_of[np.unique(self.request_of[found])])
            for name, count in zip(names, by_partition, strict=False):
                jobs.findings.add(cause, name, count)
        jobs.refused[self.request_of[is_too_large]] = Status.TOO_LARGE
        return np.where(is_too_large, 1, counts)

    def demands(self) -> tuple[Float64s, Float64s]:
        """Return the RESOURCES that each request asks for, and those that it holds."""
        first = self.workload.first_container
        nodes = np.diff(self.workload.first_pod) + group_sums(self.counts - 1, first)
        cpu, ram, held, gpu = (
            group_sums(each, first)
            for each in (self.cpu, self.ram, self.ram * self.counts_memory, self.workload.gpu)
        )
        asked, holds = (np.column_stack((cpu / CORE, m / MIB, gpu, nodes)) for m in (ram, held))
        return asked.astype(np.float64), holds.astype(np.float64)

    def expanded(
        self, split: str | None, bandwidth: tuple[int, int]
    ) -> tuple[Workload, Partitions]:
        """Return the workload with a pod for each node, and where each pod may go."""
        old, counts = self.workload, self.counts
        pattern = split if split and PATTERNS[split] != "none" else None
        try:
            check_split(old, counts, pattern or "unlinked")
        except ValueError as error:
            raise FieldError(
                ("workload",), str(error).replace("split:", "a pod for each node")
            ) from None
        new = replace(old, **self.amounts())
        set_of_pod = np.zeros(old.first_pod[-1], np.int32)
        set_of_pod[old.pod] = self.set_of
        if (counts > 1).any():
            pods = np.ones(len(set_of_pod), np.int64)
            pods[old.pod] = counts
            new = with_pods(new, counts, pods, pattern, bandwidth)
            is_one_set = len(self.server_sets) == 1
            set_of_pod = np.zeros(pods.sum(), np.int32) if is_one_set else set_of_pod.repeat(pods)
        members = self.machine.members
        return new, Partitions(
            members=members if len(members) else np.zeros((1, len(self.machine)), bool),
            partition_of=self.partition_of,
            server_sets=self.server_sets,
            set_of=set_of_pod,
            is_exclusive=self.is_exclusive if self.is_exclusive.any() else None,
            spread=not old.profiles,
            names=tuple(self.jobs.rules.partitions) or ("none",),
        )

    def amounts(self) -> dict[str, Any]:
        """Return the amounts of the new containers. Equal minima and maxima share an array."""
        old, counts = self.workload, self.counts
        found = {"gpu": dealt(old.gpu, counts, 1)}
        for name, least, most, steps in (
            ("cpu", self.cpu, np.maximum(self.cpu, old.cpu_max), self.chosen["step"]),
            (
                "ram",
                self.ram * self.counts_memory,
                np.maximum(self.ram, old.ram_max) * self.counts_memory,
                1,
            ),
        ):
            found[f"{name}_min"] = found[f"{name}_max"] = dealt(least, counts, steps)
            if not np.array_equal(least, most):
                found[f"{name}_max"] = dealt(most, counts, steps)
        if old.usage is not None:
            found["usage"] = np.minimum(dealt(old.usage, counts, 1), found["cpu_max"])
        return found


def with_pods(
    old: Workload, counts: Int64s, pods: Int64s, pattern: str | None, bandwidth: tuple[int, int]
) -> Workload:
    """Renumber a workload whose containers become `counts` each, and whose pods `pods` each."""
    first, first_pod = firsts_of(counts), firsts_of(pods)
    pod = np.arange(first[-1], dtype=np.int32)
    if (shifts := first_pod[old.pod] - first[:-1]).any():
        pod += shifts.repeat(counts)
    links = [(first[old.link_source], first[old.link_target], old.link_min, old.link_max)]
    for width in np.unique(counts[counts > 1]).tolist() if pattern else ():
        starts = first[:-1][counts == width, None]
        source, target = ((starts + e).ravel() for e in pairs_of(str(pattern), width))
        jobs = owners(old.first_container)[counts == width].astype(np.int64)
        least, most = link_bandwidths(old, jobs, str(pattern), width, bandwidth)
        links.append((source.astype(np.int32), target.astype(np.int32), least, most))
    source, target, least, most = (np.concatenate(each) for each in zip(*links, strict=True))
    first_container = first[old.first_container]
    request = np.searchsorted(first_container, source, "right") - 1
    order = np.argsort(request, kind="stable")
    others = old.other_columns.get("containers", ())
    volume, steady = old.link_volume, np.full(len(source) - len(old.link_source), NONE)
    repeated: dict[str, Any] = {n: getattr(old, n) for n in ("class_of", "gpu_share", "server")}
    new = replace(
        old,
        first_container=first_container,
        first_pod=first_pod[old.first_pod],
        first_link=firsts_of(np.bincount(request, minlength=old.requests)),
        pod=pod,
        link_source=source[order],
        link_target=target[order],
        link_min=least[order],
        link_max=most[order],
        container_names=None,
        pod_names=None,
        link_volume=None if volume is None else np.append(volume, steady)[order],
        **{name: each.repeat(counts) for name, each in repeated.items() if each is not None},
        other_columns={
            **old.other_columns,
            "containers": [each.gather(owners(first)) for each in others],
        },
    )
    if pattern and (cause := new.overflow()):
        raise FieldError(("workload", "split_bandwidth"), cause)
    return new
