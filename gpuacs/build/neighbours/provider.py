"""The hosts under the tenants' nodes. Without virtualization there are none."""

import numpy as np

from gpuacs.build.leases import Leases
from gpuacs.build.neighbours.blanks import int32s, int64s, no_chains
from gpuacs.engine.codes import NONE
from gpuacs.engine.language import Int32s
from gpuacs.models.neighbours.lists import Chains
from gpuacs.models.neighbours.world import (
    Moves,
    Provider,
)


def guests_of(hosts: int, host_of: Int32s) -> Chains:
    """Each host's nodes, in order."""
    guests, order = no_chains(hosts, len(host_of)), np.argsort(host_of, kind="stable")
    shares_host = host_of[order[1:]] == host_of[order[:-1]]
    earlier, later = order[:-1][shares_host], order[1:][shares_host]
    guests.after[:] = guests.before[:] = NONE
    guests.after[earlier], guests.before[later] = later, earlier
    firsts = np.flatnonzero(guests.before == NONE)
    guests.first[host_of[firsts]] = firsts
    return guests


def no_moves(capacity: int) -> Moves:
    return Moves(
        capacity=capacity,
        trigger=int32s(capacity),
        pod=int32s(capacity),
        source=int32s(capacity),
        target=int32s(capacity),
        source_host=int32s(capacity),
        target_host=int32s(capacity),
        cpu=int64s(capacity),
        pause=int64s(capacity),
    )


def new_provider(leases: Leases | None, requests: int, moves: int) -> Provider:
    host_of = leases.host_of.copy() if leases else int32s(0)
    hosts, nodes = leases.hosts.servers if leases else 0, len(host_of)
    return Provider(
        hosts=hosts,
        migration=leases.terms.migration if leases else 0,
        penalty=leases.terms.penalty if leases else 0,
        node_ram=int(leases.nodes.ram[0]) if leases else 0,
        capacity=leases.hosts.cpu if leases else int64s(0),
        vacancies=leases.vacancies.copy() if leases else int64s(0),
        load=int64s(hosts),
        guests=guests_of(hosts, host_of),
        host_of=host_of,
        node_load=int64s(nodes),
        node_resumes=int64s(nodes),
        held_until=int64s(nodes),
        starting=int32s(nodes, NONE),
        moves=no_moves(moves),
        successes=int32s(requests),
        failures=int32s(requests),
    )
