"""GPUs one by one, for runs in which pods share them. A share never spans two."""

from gpuacs.engine.codes import NEVER, NONE, WHOLE_GPU, ThreadGroup
from gpuacs.engine.language import compiled
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.state.resources import FreeResources
from gpuacs.engine.state.schedule import Allocations
from gpuacs.engine.threads import share
from gpuacs.engine.world import World


@compiled
def place_of(world: World, server: int, device: int) -> int:
    """Return where a view's `extra` has the thousandths that are free on a GPU."""
    return (world.devices.first_row + device) * world.cluster.servers + server


@compiled
def devices_of(world: World, pod: int) -> int:
    """Return how many GPUs a pod needs room on."""
    if world.devices.count == 0:
        return int(world.requests.pod_gpu[pod])
    return int(world.devices.first_held[pod + 1] - world.devices.first_held[pod])


@compiled
def each_of(world: World, pod: int) -> int:
    """Return the thousandths that a pod needs on each of its GPUs."""
    is_share = world.devices.count > 0 and world.devices.share[pod] > 0
    return int(world.devices.share[pod]) if is_share else WHOLE_GPU


@hook(Part.DEVICES)
def filter_devices(
    world: World, view: FreeResources, limit: FreeResources, pod: int, threads: ThreadGroup
) -> None:
    """Take the servers that have too few GPUs with room for the pod out of the mask."""
    mask, servers, each = world.scratch.filter, world.cluster.servers, each_of(world, pod)
    for server in share(servers, threads):
        mask.devices[server] = 0
    for device in range(world.devices.count):
        row = place_of(world, 0, device)
        for server in share(servers, threads):
            mask.devices[server] += min(view.extra[row + server], limit.extra[row + server]) >= each
    needed = devices_of(world, pod)
    for server in share(servers, threads):
        mask.allowed[server] &= mask.devices[server] >= needed


@hook(Part.DEVICES)
def has_devices(world: World, server: int, pod: int) -> bool:
    """Whether enough of the server's GPUs have room for the pod now."""
    count = 0
    for device in range(world.devices.count):
        count += int(world.live.extra[place_of(world, server, device)] >= each_of(world, pod))
    return count >= devices_of(world, pod)


@hook(Part.DEVICES)
def choose_devices(world: World, view: FreeResources, limit: FreeResources, pod: int) -> None:
    """Give a pod the first untouched GPUs of its server, or for a share the fullest with room.

    A placement may have chosen another for a share.
    """
    devices, mask, server = world.devices, world.scratch.filter, int(world.allocations.server[pod])
    at, end, each = (
        int(devices.first_held[pod]),
        int(devices.first_held[pod + 1]),
        each_of(world, pod),
    )
    preferred, least, mask.device = mask.device, NEVER, NONE
    for device in range(devices.count if at < end else 0):
        place = place_of(world, server, device)
        free = min(view.extra[place], limit.extra[place])
        if free < each or at == end:
            continue
        if each == WHOLE_GPU or device == preferred:
            world.allocations.device[at], at = device, at + 1
        elif free < least:
            world.allocations.device[at], least = device, free


@hook(Part.DEVICES)
def book_devices(
    world: World, view: FreeResources, allocations: Allocations, pod: int, sign: int
) -> None:
    """Take a pod's part of each of its GPUs. Its whole ones have been counted already."""
    server, untouched = int(allocations.server[pod]), sign * int(world.requests.pod_gpu[pod])
    for entry in range(world.devices.first_held[pod], world.devices.first_held[pod + 1]):
        place = place_of(world, server, allocations.device[entry])
        before = view.extra[place]
        view.extra[place] = after = before - sign * each_of(world, pod)
        untouched += int(after == WHOLE_GPU) - int(before == WHOLE_GPU)
        view.gpu_left_over += after % WHOLE_GPU - before % WHOLE_GPU
    view.seen.gpu[server] += untouched
    view.total_gpu += untouched
