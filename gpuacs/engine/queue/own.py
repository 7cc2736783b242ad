"""A user's own queue order: a compiled function that gives a waiting request its key."""

from typing import NamedTuple

import numpy as np

from gpuacs.engine.codes import NEVER, WHOLE_GPU, Stop
from gpuacs.engine.language import compiled, own_key, write_fields
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.placement.own.views import NOT_A_NUMBER, as_integer
from gpuacs.engine.requests import gpu_thousandths, size_of
from gpuacs.engine.world import World
from gpuacs.scale import CORE, GB, SECOND


class Request(NamedTuple):
    number: int
    submit: float
    walltime: float
    deadline: float
    pods: int
    cpu_min: float
    ram_min: float
    gpu: float
    user: int
    priority: int


REQUEST_FIELDS = len(Request._fields)


@compiled
def request_view(world: World, request: int) -> Request:
    requests, deadline = world.requests, world.requests.deadline[request]
    return Request(
        number=request,
        submit=requests.submit[request] / SECOND,
        walltime=requests.walltime[request] / SECOND,
        deadline=np.inf if deadline == NEVER else deadline / SECOND,
        pods=int(requests.first_pod[request + 1]) - int(requests.first_pod[request]),
        cpu_min=requests.cpu.request_min[request] / CORE,
        ram_min=requests.ram.request_min[request] / GB,
        gpu=gpu_thousandths(world, request) / WHOLE_GPU,
        user=int(world.labels.user[request]),
        priority=world.labels.priority[request],
    )


@compiled
def update_usage(world: World) -> None:
    """Bring the users' usage up to now. A start or a stop does not change it until time passes."""
    usage, log, users = world.usage, world.logs.attempts, world.labels.user
    for row in range(usage.logged, log.count):
        request, time = log.request[row], np.float64(log.end[row] - log.start[row])
        usage.ended[users[request]] += size_of(world, request) * time
    for position in range(world.finishes.count):
        request = world.finishes.request[position]
        user, time = users[request], np.float64(world.now - world.schedule.decided_at[request])
        before = usage.running[user] if usage.running_at[user] == world.now else 0.0
        usage.running[user] = before + size_of(world, request) * time
        usage.running_at[user] = world.now
    usage.logged, usage.time = log.count, world.now


@compiled
def usage_of(world: World, user: int) -> float:
    usage = world.usage
    if usage.time != world.now:
        update_usage(world)
    running = usage.running[user] if usage.running_at[user] == world.now else 0.0
    return float(usage.ended[user] + running) / (CORE * SECOND)


@hook(Part.OWN_ORDER)
def key_of(world: World, request: int) -> int:
    """Return the user's key as an integer that orders alike. If the call fails, stop the run."""
    seen = request_view(world, request)
    wait = (world.now - world.requests.submit[request]) / SECOND
    usage = usage_of(world, seen.user) if world.usage.is_used else 0.0
    key = as_integer(own_key(world.policy, seen, wait, usage))
    if key == NOT_A_NUMBER and not world.done:
        write_fields(world.failed_call, 0, seen)
        world.failed_call[REQUEST_FIELDS], world.failed_call[REQUEST_FIELDS + 1] = wait, usage
        world.done = Stop.ORDER_FAILED
    return key
