"""All bookings, present and future, as a profile for each resource of each server and cable."""

from gpuacs.engine.codes import Held, ThreadGroup
from gpuacs.engine.dispatch import profiles
from gpuacs.engine.language import barrier, compiled
from gpuacs.engine.placement.survey import sum_squares
from gpuacs.engine.threads import share
from gpuacs.engine.world import World

ENDS = 0  # the profile that counts bookings yet to end, so its steps are the planned ends


@compiled
def profile_of(world: World, held: Held, holder: int) -> int:
    return 1 + held * world.cluster.servers + holder


@compiled
def length_of(world: World, request: int) -> int:
    return max(1, world.requests.walltime[request])


@compiled
def require(world: World, held: Held, holder: int, amount: int) -> None:
    reservations, profile = world.reservations, profile_of(world, held, holder)
    if amount > 0 and reservations.need[profile] == 0:
        reservations.needed[reservations.needs] = profile
        reservations.needs += 1
    reservations.need[profile] += amount


@compiled
def take_in_hand(world: World, request: int) -> None:
    """Add up what an embedded request holds of each profile."""
    reservations, requests, allocations = world.reservations, world.requests, world.allocations
    for index in range(reservations.needs):
        reservations.need[reservations.needed[index]] = 0
    reservations.needs = 0
    for pod in range(requests.first_pod[request], requests.first_pod[request + 1]):
        server = int(allocations.server[pod])
        require(world, Held.CPU, server, allocations.cpu[pod])
        require(world, Held.RAM, server, allocations.ram[pod])
        require(world, Held.GPU, server, requests.pod_gpu[pod])
        require(
            world, Held.PODS, server, int(world.cluster.servers > 1)
        )  # only rankings count pods
    for link in range(requests.first_link[request], requests.first_link[request + 1]):
        for hop in range(allocations.hops[link]):
            cable = int(allocations.path[link * world.cluster.max_hops + hop])
            require(world, Held.CABLE, cable, allocations.bandwidth[link])


@compiled
def enter(world: World, start: int, end: int, sign: int) -> None:
    """Book the request in hand, or with a sign of -1 cancel it."""
    reservations, first_cable = world.reservations, profile_of(world, Held.CABLE, 0)
    for index in range(reservations.needs):
        profile = int(reservations.needed[index])
        if profile >= first_cable and reservations.profiles.room[profile] == 0 and not world.done:
            reservations.used_cables[reservations.cables] = profile - first_cable
            reservations.cables += 1
        profiles.add(world, profile, start, end, sign * reservations.need[profile])
    profiles.add(world, ENDS, world.now, end, sign)


@compiled
def release_rest(world: World, request: int) -> None:
    """Cancel what a request that has just finished had booked beyond now."""
    end = world.reservations.start[request] + length_of(world, request)
    if end > world.now:
        take_in_hand(world, request)
        enter(world, world.now, end, -1)
        world.reservations.ended_early = 1


@compiled
def least_free(world: World, held: Held, holder: int, start: int, end: int, free_now: int) -> int:
    reservations, profile = world.reservations, profile_of(world, held, holder)
    if start == world.now and reservations.profiles.last_rise[profile] < start:
        return free_now
    return reservations.capacity[profile] - profiles.peak(
        reservations.profiles, profile, start, end
    )


@compiled
def fill_cable(world: World, cable: int, start: int, end: int) -> None:
    free = least_free(world, Held.CABLE, cable, start, end, world.live.cable[cable])
    world.reservations.window.cable[cable] = free


@compiled
def fill_amounts(world: World, server: int, start: int, end: int) -> None:
    live, window = world.live, world.reservations.window
    window.cpu[server] = least_free(world, Held.CPU, server, start, end, live.cpu[server])
    window.ram[server] = least_free(world, Held.RAM, server, start, end, live.ram[server])


@compiled
def fill_server(world: World, server: int, start: int, end: int) -> None:
    cluster, window, now = world.cluster, world.reservations.window, world.live.seen
    fill_amounts(world, server, start, end)
    bandwidth = 0
    for port in range(cluster.first_port[server], cluster.first_port[server + 1]):
        bandwidth += window.cable[cluster.port_cable[port]]
    window.bandwidth[server] = bandwidth
    seen = window.seen
    seen.cpu.values[server] = window.cpu[server] >> cluster.scale.cpu_shift
    seen.ram.values[server] = window.ram[server] >> cluster.scale.ram_shift
    seen.bandwidth.values[server] = bandwidth >> cluster.scale.bandwidth_shift
    seen.gpu[server] = least_free(world, Held.GPU, server, start, end, now.gpu[server])
    # A server's capacity for pods is 0, so what is free is minus their number.
    seen.pods.values[server] = -least_free(
        world, Held.PODS, server, start, end, -now.pods.values[server]
    )


@compiled
def fill_window(world: World, request: int) -> None:
    """All threads bring the window resources to the booking being tried. What is unused stays."""
    reservations = world.reservations
    start, end = reservations.trying, reservations.trying + length_of(world, request)
    for index in share(reservations.cables, ThreadGroup.ALL):
        fill_cable(world, int(reservations.used_cables[index]), start, end)
    barrier()
    for server in share(reservations.window.seen.count, ThreadGroup.ALL):
        fill_server(world, server, start, end)
    sum_squares(reservations.window.seen, ThreadGroup.ALL)
