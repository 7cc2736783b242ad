"""EASY's view of the future: the data centre as planned at a time called the horizon.

The shadow resources holds the running requests planned to end after the horizon, and the reservation.
It is kept up to date request by request, so no pass copies a resources.
"""

from gpuacs.engine.booking import book_request
from gpuacs.engine.codes import NEVER, NONE
from gpuacs.engine.language import compiled
from gpuacs.engine.world import World


@compiled
def planned_end(world: World, request: int) -> int:
    return world.schedule.decided_at[request] + world.requests.walltime[request]


@compiled
def add_running(world: World, request: int) -> None:
    backfill, planned, end = world.backfill, world.backfill.planned, planned_end(world, request)
    slot = planned.count
    planned.count += 1
    while slot > 0 and planned.time[slot - 1] < end:
        planned.time[slot], planned.request[slot] = (
            planned.time[slot - 1],
            planned.request[slot - 1],
        )
        slot -= 1
    planned.time[slot], planned.request[slot] = end, request
    if end <= backfill.horizon:
        backfill.released += 1
    elif not backfill.active:  # a backfill has booked the shadow already, as its limit
        book_request(world, backfill.shadow, world.allocations, request, 1)


@compiled
def remove_running(world: World, request: int) -> None:
    backfill, planned = world.backfill, world.backfill.planned
    planned.count -= 1
    slot = planned.count
    time, moved = planned.time[slot], planned.request[slot]
    while moved != request:
        slot -= 1
        planned.time[slot], time = time, planned.time[slot]
        planned.request[slot], moved = moved, planned.request[slot]
    if time <= backfill.horizon:
        backfill.released -= 1
    else:
        book_request(world, backfill.shadow, world.allocations, request, -1)


@compiled
def end_after_horizon(world: World) -> int:
    planned = world.backfill.planned
    held = planned.count - world.backfill.released
    return planned.time[held - 1] if held > 0 else NEVER


@compiled
def move_horizon(world: World, time: int) -> None:
    backfill, planned = world.backfill, world.backfill.planned
    held = planned.count - backfill.released
    while held > 0 and planned.time[held - 1] <= time:
        held -= 1
        book_request(world, backfill.shadow, world.allocations, planned.request[held], -1)
    while held < planned.count and planned.time[held] > time:
        book_request(world, backfill.shadow, world.allocations, planned.request[held], 1)
        held += 1
    backfill.released = planned.count - held
    backfill.horizon = time


@compiled
def first_ample_end(world: World, request: int) -> int:
    """The first planned end by which enough is free in all for the request; NEVER if none."""
    requests, live, planned = world.requests, world.live, world.backfill.planned
    cpu = requests.cpu.request_min[request] - live.total_cpu
    ram = requests.ram.request_min[request] - live.total_ram
    gpu = requests.request_gpu[request] - live.total_gpu
    for slot in range(planned.count - 1, -1, -1):
        ending = planned.request[slot]
        for pod in range(requests.first_pod[ending], requests.first_pod[ending + 1]):
            cpu -= world.allocations.cpu[pod]
            ram -= world.allocations.ram[pod]
        gpu -= requests.request_gpu[ending]
        if max(cpu, ram, gpu) <= 0:
            return planned.time[slot]
    return NEVER


@compiled
def drop_reservation(world: World) -> None:
    backfill = world.backfill
    if backfill.holder != NONE:
        book_request(world, backfill.shadow, backfill.reserved, backfill.holder, -1)
        backfill.holder, backfill.shadow_time = NONE, NEVER
