"""Choosing the parts of the engine that a run needs. This does not need the workload itself."""

from functools import reduce
from operator import or_

from gpuacs.build.interference import clashes_of
from gpuacs.build.leases import LeaseSettings
from gpuacs.build.problem import Scheduler
from gpuacs.build.queue_order import key_of
from gpuacs.datacenter.arrays import Datacenter
from gpuacs.engine.codes import Dispatch, Migration, Order, Placement, Priority
from gpuacs.engine.parts import MEASURING, Part
from gpuacs.engine.placement import boxes, shortlist
from gpuacs.workload.matrix import Matrix

NOTHING = Part(0)
INTERRUPTING = Part.RESTARTS | Part.PROGRESS | Part.OUTCOMES
OF_DISPATCH = {
    Dispatch.GREEDY: Part.QUEUE_INDEX,
    Dispatch.EASY: Part.EASY | Part.QUEUE_INDEX,
    Dispatch.RESERVE: Part.RESERVE | Part.RESERVE_WINDOW,
    Dispatch.SLURM: Part.SLURM | Part.SLURM_BACKFILL | Part.NODES,
    Dispatch.HOST: Part.STEPPING | INTERRUPTING,
    Dispatch.JSA: Part.ELASTIC_DISPATCH | Part.PROGRESS,
    Dispatch.OKTOPUS_EDF: Part.ELASTIC_DISPATCH | Part.PROGRESS,
    Dispatch.OKTOPUS: Part.ELASTIC_DISPATCH | Part.PROGRESS,
    Dispatch.PSP: Part.ELASTIC_DISPATCH | Part.PROGRESS | Part.LINK_SHARES,
}
OF_PLACEMENT = {
    Placement.AHP: Part.RANKING | Part.AHP,
    Placement.TOPSIS: Part.RANKING | Part.TOPSIS,
    Placement.AHP_PUBLISHED: Part.RANKING | Part.AHP_PUBLISHED,
    Placement.LOCALITY: Part.RANKING | Part.LOCALITY | Part.LOCALITY_SUBTREES,
    Placement.AFFINITY: Part.AFFINITY,
    Placement.ROUND_ROBIN: Part.UNRANKED,
    Placement.RANDOM: Part.UNRANKED,
    Placement.SLURM: Part.NODES,
    **dict.fromkeys(
        map(Placement, range(Placement.LEAST_ALLOCATED, Placement.FGD)), Part.KUBERNETES
    ),
    **dict.fromkeys(
        map(Placement, range(Placement.FGD, Placement.OWN)),
        Part.GPU_SCORES | Part.DEVICES | Part.FILTER,
    ),
    Placement.OWN: Part.OWN | Part.OWN_VIEWS,
}
OF_MIGRATION = {Migration.VM: Part.MIGRATION, Migration.POD: Part.MIGRATION | Part.POD_MIGRATION}


def parts_for(
    datacenter: Datacenter,
    scheduler: Scheduler,
    *,
    grouped: bool = False,
    has_ordinary: bool = True,
    has_links: bool = True,
    has_elastic: bool = False,
    matrix: Matrix | None = None,
    virtualization: LeaseSettings | None = None,
    site: object = None,
) -> Part:
    """Return the parts that a run needs. Under virtualization, the data centre is the hosts'.

    `site` is anything true if the run has a site's rules.
    """
    placement, dispatch = scheduler.placement_code, scheduler.dispatch_code(has_elastic)
    has_choice = bool(virtualization) or datacenter.servers > 1
    scores = has_choice and (has_ordinary or placement != Placement.LOCALITY)
    routes = has_choice and has_ordinary and has_links and not virtualization
    ranks = placement < Placement.LOCALITY
    grouped = virtualization.tenants > 1 if virtualization else grouped
    has_shortcuts = placement == Placement.TOPSIS and not grouped
    retries = has_ordinary and scheduler.on_no_route == "retry" and has_choice
    retries = retries and (has_links or not scheduler.spreads)
    needs = [
        (True, Part.CORE | Part.SETUP | MEASURING | OF_DISPATCH.get(dispatch, NOTHING)),
        (key_of(scheduler.queue).order == Order.SIZE, Part.SIZES),
        (placement == Placement.RANDOM, Part.GENERATOR),
        (datacenter.watts is not None, Part.ENERGY),
        (has_elastic or matrix or virtualization, Part.OUTCOMES),
        (scheduler.priority and not dispatch.is_elastic, Part.PRIORITIES),
        (scheduler.priority == Priority.OWN, Part.OWN_ORDER),
        (scheduler.priority == Priority.MULTIFACTOR, Part.MULTIFACTOR | Part.RULES),
        (scheduler.preemption != "none", Part.PREEMPTION | INTERRUPTING | Part.RULES),
        (scheduler.priority == Priority.LAS, Part.PRIORITIES | Part.RULES | INTERRUPTING),
        (site, Part.RULES | Part.FILTER),
        (scheduler.spreads, Part.FILTER),
        (placement == Placement.SLURM, Part.NODES),
        (scores, OF_PLACEMENT.get(placement, Part.RANKING)),
        (grouped and ranks, Part.GROUPS),
        (grouped and placement == Placement.OWN and not virtualization, Part.OWN_GROUPS),
        (has_shortcuts and datacenter.servers >= boxes.FEWEST_SERVERS, Part.BOXES),
        (has_shortcuts and datacenter.servers >= shortlist.FEWEST_SERVERS, Part.SHORTLIST),
        (retries, Part.RETRY | Part.RETRY_FILTER),
        (routes, Part.FAT_TREE if datacenter.radix else Part.GRAPHS),
        (has_elastic, Part.VIRTUAL_CLUSTERS | Part.LOWEST_SUBTREE),
        (matrix, Part.PROGRESS | Part.INTERFERENCE),
        (matrix and clashes_of(matrix).any(), Part.FILTER),
        (virtualization, Part.PROGRESS | Part.HOSTS | Part.HOST_TOTALS | Part.RULES),
        (
            virtualization,
            OF_MIGRATION.get(Migration(virtualization.migration), NOTHING)
            if virtualization
            else NOTHING,
        ),
    ]
    return reduce(or_, (parts for is_needed, parts in needs if is_needed))
