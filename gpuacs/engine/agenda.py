"""All bookings, present and future, as a profile for each resource of each server and cable."""

from gpuacs.engine import profiles
from gpuacs.engine.codes import Held, Team
from gpuacs.engine.language import barrier, compiled
from gpuacs.engine.placement.survey import sum_squares
from gpuacs.engine.team import share
from gpuacs.engine.world import World

ENDS = 0  # the profile that counts bookings yet to end, so its steps are the planned ends


@compiled
def profile_of(world: World, held: Held, holder: int) -> int:
    return 1 + held * world.site.servers + holder


@compiled
def length_of(world: World, request: int) -> int:
    return max(1, world.demand.walltime[request])


@compiled
def require(world: World, held: Held, holder: int, amount: int) -> None:
    agenda, profile = world.agenda, profile_of(world, held, holder)
    if amount > 0 and agenda.need[profile] == 0:
        agenda.needed[agenda.needs] = profile
        agenda.needs += 1
    agenda.need[profile] += amount


@compiled
def take_in_hand(world: World, request: int) -> None:
    """Add up what an embedded request holds of each profile."""
    agenda, demand, embedding = world.agenda, world.demand, world.embedding
    for index in range(agenda.needs):
        agenda.need[agenda.needed[index]] = 0
    agenda.needs = 0
    for pod in range(demand.first_pod[request], demand.first_pod[request + 1]):
        server = int(embedding.server[pod])
        require(world, Held.CPU, server, embedding.cpu[pod])
        require(world, Held.RAM, server, embedding.ram[pod])
        require(world, Held.GPU, server, demand.pod_gpu[pod])
        require(world, Held.PODS, server, int(world.site.servers > 1))  # only rankings count pods
    for link in range(demand.first_link[request], demand.first_link[request + 1]):
        for hop in range(embedding.hops[link]):
            cable = int(embedding.path[link * world.site.max_hops + hop])
            require(world, Held.CABLE, cable, embedding.bandwidth[link])


@compiled
def enter(world: World, start: int, end: int, sign: int) -> None:
    """Book the request in hand, or with a sign of -1 cancel it."""
    agenda, first_cable = world.agenda, profile_of(world, Held.CABLE, 0)
    for index in range(agenda.needs):
        profile = int(agenda.needed[index])
        if profile >= first_cable and agenda.profiles.room[profile] == 0 and not world.done:
            agenda.used_cables[agenda.cables] = profile - first_cable
            agenda.cables += 1
        profiles.add(world, profile, start, end, sign * agenda.need[profile])
    profiles.add(world, ENDS, world.now, end, sign)


@compiled
def release_rest(world: World, request: int) -> None:
    """Cancel what a request that has just finished had booked beyond now."""
    end = world.agenda.start[request] + length_of(world, request)
    if end > world.now:
        take_in_hand(world, request)
        enter(world, world.now, end, -1)
        world.agenda.ended_early = 1


@compiled
def least_free(world: World, held: Held, holder: int, start: int, end: int, free_now: int) -> int:
    agenda, profile = world.agenda, profile_of(world, held, holder)
    if start == world.now and agenda.profiles.last_rise[profile] < start:
        return free_now
    return agenda.capacity[profile] - profiles.peak(agenda.profiles, profile, start, end)


@compiled
def fill_cable(world: World, cable: int, start: int, end: int) -> None:
    free = least_free(world, Held.CABLE, cable, start, end, world.live.cable[cable])
    world.agenda.window.cable[cable] = free


@compiled
def fill_amounts(world: World, server: int, start: int, end: int) -> None:
    live, window = world.live, world.agenda.window
    window.cpu[server] = least_free(world, Held.CPU, server, start, end, live.cpu[server])
    window.ram[server] = least_free(world, Held.RAM, server, start, end, live.ram[server])


@compiled
def fill_server(world: World, server: int, start: int, end: int) -> None:
    site, window, now = world.site, world.agenda.window, world.live.seen
    fill_amounts(world, server, start, end)
    bandwidth = 0
    for port in range(site.first_port[server], site.first_port[server + 1]):
        bandwidth += window.cable[site.port_cable[port]]
    window.bandwidth[server] = bandwidth
    seen = window.seen
    seen.cpu.values[server] = window.cpu[server] >> site.scale.cpu_shift
    seen.ram.values[server] = window.ram[server] >> site.scale.ram_shift
    seen.bandwidth.values[server] = bandwidth >> site.scale.bandwidth_shift
    seen.gpu[server] = least_free(world, Held.GPU, server, start, end, now.gpu[server])
    # A server's capacity for pods is 0, so what is free is minus their number.
    seen.pods.values[server] = -least_free(
        world, Held.PODS, server, start, end, -now.pods.values[server]
    )


@compiled
def fill_window(world: World, request: int) -> None:
    """All threads bring the window ledger to the booking being tried. What is unused stays."""
    agenda = world.agenda
    start, end = agenda.trying, agenda.trying + length_of(world, request)
    for index in share(agenda.cables, Team.TOGETHER):
        fill_cable(world, int(agenda.used_cables[index]), start, end)
    barrier()
    for server in share(agenda.window.seen.count, Team.TOGETHER):
        fill_server(world, server, start, end)
    sum_squares(agenda.window.seen, Team.TOGETHER)
