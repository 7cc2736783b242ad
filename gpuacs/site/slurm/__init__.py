"""A site that Slurm's own files describe, reduced to a data centre and the arrays of a `Site`."""

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gpuacs.build.site import Site
from gpuacs.datacenter.arrays import Datacenter
from gpuacs.datacenter.wiring import BuiltDatacenter
from gpuacs.engine.codes import NONE
from gpuacs.errors import InputError
from gpuacs.scale import CORE
from gpuacs.site.slurm import limits, preemption, priority
from gpuacs.site.slurm.calendar import Calendar, closures
from gpuacs.site.slurm.files import SlurmFiles
from gpuacs.site.slurm.jobs import Findings, Jobs, column, numbers
from gpuacs.site.slurm.machine import Machine
from gpuacs.site.slurm.pods import Pods
from gpuacs.site.slurm.priority import Sizes
from gpuacs.site.slurm.rules import Changes, Rules
from gpuacs.text.files import MIB
from gpuacs.workload.arrays import Workload, group_sums

if TYPE_CHECKING:
    from gpuacs.workload.schema import WorkloadFrames

__all__ = ["SiteWorkload", "SlurmFiles", "SlurmSite"]

UNITS = np.array([CORE, MIB, 1])  # of Slurm's amounts


class SiteWorkload(NamedTuple):
    workload: Workload
    site: Site
    notes: list[str]


class SlurmSite:
    """One configuration of a site.

    Args:
        files: What the site's files say.
        settings: The scenario's section, with its overrides.
        scale: How many nodes of each kind there are, as a multiple of those in slurm.conf.
    """

    def __init__(self, files: SlurmFiles, settings: Changes, scale: float = 1.0) -> None:
        self.files, self.rules, self.scale = files, Rules(files, settings), scale

    @cached_property
    def notes(self) -> list[str]:
        return [*self.files.notes, *self.rules.notes()]

    @cached_property
    def machine(self) -> Machine | None:
        conf = self.files.conf
        return Machine(conf, self.rules.partitions, self.scale) if conf else None

    def datacenter(self, bandwidth: int | None = None) -> BuiltDatacenter:
        """Build the nodes of slurm.conf, each with a link of this many bit/s."""
        if self.machine is None:
            raise InputError("slurm.conf: is not set, so there are no nodes")
        return self.machine.datacenter(bandwidth)

    def scheduler_defaults(self) -> dict[str, str]:
        mode = preemption.default_mode(self.rules).name.lower()
        defaults = {"dispatch": "slurm", "queue": "multifactor", "preemption": mode}
        return defaults | ({"placement": "slurm"} if self.files.conf else {})

    def apply(
        self,
        requests: "WorkloadFrames | Workload",
        datacenter: Datacenter,
        epoch: int | None = 0,
        timezone: str | None = None,
        split: str | None = None,
        split_bandwidth: tuple[int, int] = (0, 0),
        estimates: float = 1.0,
    ) -> SiteWorkload:
        """Work out the site's rules for a workload.

        Args:
            requests: With slurm.conf, each job becomes a pod for each of its nodes.
            datacenter: With slurm.conf, the one that `datacenter` built. Otherwise any.
            epoch: The microseconds since 1970 at the run's time 0, if they are known.
            timezone: That of the local times in reservations, and of the resets of usage.
            split: The pattern in which the pods of a job are linked, if they are.
            split_bandwidth: The least and the most of each such link.
            estimates: The factor by which the walltimes' spare time has been multiplied.
        """
        workload = requests if isinstance(requests, Workload) else requests.arrays
        rules, machine, notes = self.rules, self.machine, list[str]()
        jobs = Jobs(workload, rules, findings := Findings())
        pods = Pods(workload, jobs, machine) if machine else None
        sizes = sizes_on_nodes(pods) if pods else sizes_as_given(workload, datacenter)
        binding = [limits.limits_of(jobs, group) for group in jobs.groups]
        if estimates > 1:
            workload = limits.within_limits(workload, jobs, binding, estimates)
        workload = replace(workload, walltime=limits.walltimes(workload, jobs, binding))
        limits.refuse(jobs, binding, sizes.held, workload.walltime)

        calendar = Calendar.of(workload, epoch or 0, timezone)
        site = Site(passes=rules.passes(), epoch=epoch or 0)
        is_reserved = np.zeros(workload.requests, bool)
        if pods and machine:
            closed = closures(self.files.reservations, workload, jobs, machine, calendar, notes)
            if closed and closed.owned_by is not None:
                is_reserved = closed.owned_by != NONE
            expanded, partitions = pods.expanded(split, split_bandwidth)
            workload = replace(expanded, walltime=workload.walltime)
            used = {partitions.names[each] for each in np.unique(partitions.partition_of)}
            if idle := [name for name in rules.new_partitions if name not in used]:
                notes.append(
                    f"new partitions get no job unless workload.route sends it: {', '.join(idle)}"
                )
            weights = machine.column("weight")
            site = replace(
                site,
                partitions=partitions,
                node_weight=weights if np.ptp(weights) else None,
                switches=machine.switches() if rules.has_tree and machine.conf.switches else None,
                closures=closed,
            )
        victims = preemption.preemption(jobs)
        order = preemption.precedence(jobs, victims, is_reserved)
        resets = calendar.resets(rules.parameters.get("PriorityUsageResetPeriod", "none"))
        site = replace(
            site,
            refused=jobs.refused if jobs.refused.any() else None,
            limits=limits.running_limits(jobs, binding),
            multifactor=priority.multifactor(
                workload, jobs, sizes, self.files.usage, order, resets
            ),
            preemption=victims,
        )
        return SiteWorkload(workload, site, [*findings.notes(), *notes])


def sizes_on_nodes(pods: Pods) -> Sizes:
    machine = pods.machine
    totals = [[*machine.sizes[nodes].sum(axis=0) / UNITS, nodes.sum()] for nodes in machine.members]
    of_partition = np.array(totals or [[0.0] * 4])[pods.partition_of]
    return Sizes(*pods.demands(), of_partition, machine.cluster_nodes, machine.cluster_cpus)


def sizes_as_given(workload: Workload, datacenter: Datacenter) -> Sizes:
    """Measure the requests against a data centre that is not slurm.conf's."""
    amounts = (workload.cpu_min, workload.ram_min, workload.gpu)
    sums = np.column_stack([group_sums(each, workload.first_container) for each in amounts])
    stated = numbers(column(workload, "nodes"), 0, workload.requests)
    asked = np.column_stack((sums / UNITS, np.where(stated, stated, np.diff(workload.first_pod))))
    totals = np.array([each.sum() for each in (datacenter.cpu, datacenter.ram, datacenter.gpu)])
    nodes = datacenter.servers if len(datacenter.cable_source) else 0
    return Sizes(asked, asked, np.append(totals / UNITS, nodes), nodes, totals[0] / CORE)
