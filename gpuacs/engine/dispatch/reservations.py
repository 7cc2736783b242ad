"""All bookings, present and future, as a profile for each resource of each server and cable."""

from gpuacs.engine.booking import first_crossing, smaller_side
from gpuacs.engine.codes import NONE, WHOLE_GPU, Resource, ThreadGroup
from gpuacs.engine.devices import each_of, place_of
from gpuacs.engine.dispatch import holes, profiles
from gpuacs.engine.language import barrier, compiled, inlined
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.placement.criteria import sum_squares
from gpuacs.engine.requests import has_traffic, is_elastic, is_on
from gpuacs.engine.threads import share
from gpuacs.engine.world import World

ENDS = 0  # the profile that counts bookings yet to end, so its steps are the planned ends


@compiled
def profile_of(world: World, resource: int, server: int) -> int:
    return 1 + resource * world.cluster.servers + server


@compiled
def cable_profile(world: World, cable: int) -> int:
    return 1 + (Resource.EXTRA + world.extras.count) * world.cluster.servers + cable


@compiled
def length_of(world: World, request: int) -> int:
    """Return how long a request's booking lasts. It is never 0."""
    return max(1, world.requests.walltime[request])


@inlined
@compiled
def require(world: World, profile: int, amount: int) -> None:
    """Add an amount to what the loaded request holds of a profile."""
    state = world.reservations
    if amount > 0:
        if state.holds[profile] == 0:
            state.listed[state.held] = profile
            state.held += 1
        state.holds[profile] += amount


@compiled
def require_extras(world: World, request: int) -> None:
    """List what its pods hold of the further resources, and after that what they need free."""
    state, extras, first_pod = world.reservations, world.extras, world.requests.first_pod
    for of_needs in range(2):
        state.count = state.held
        for pod in range(first_pod[request], first_pod[request + 1]):
            kind, server = extras.kind_of[pod], int(world.allocations.server[pod])
            for entry in range(extras.first[kind], extras.first[kind + 1]):
                profile = profile_of(world, Resource.EXTRA + extras.resource[entry], server)
                if not of_needs:
                    require(world, profile, extras.holds[entry])
                elif extras.needs[entry] > extras.holds[entry]:
                    state.listed[state.count] = profile
                    state.needs[state.count] = extras.needs[entry]
                    state.count += 1


@compiled
def load_holdings(world: World, request: int) -> None:
    """Load a placed request: list the profiles that it holds, and how much of each."""
    state, requests, allocations = world.reservations, world.requests, world.allocations
    for index in range(state.held):
        state.holds[state.listed[index]] = 0
    state.held, is_ranked = 0, int(world.cluster.servers > 1)  # only rankings count pods
    for pod in range(requests.first_pod[request], requests.first_pod[request + 1]):
        server = int(allocations.server[pod])
        require(world, profile_of(world, Resource.CPU, server), allocations.cpu[pod])
        require(world, profile_of(world, Resource.RAM, server), allocations.ram[pod])
        require(world, profile_of(world, Resource.GPU, server), requests.pod_gpu[pod])
        require(world, profile_of(world, Resource.PODS, server), is_ranked)
        if world.devices.count > 0:
            for entry in range(world.devices.first_held[pod], world.devices.first_held[pod + 1]):
                place = place_of(world, server, allocations.device[entry])
                require(world, profile_of(world, Resource.EXTRA, place), each_of(world, pod))
    for link in range(requests.first_link[request], requests.first_link[request + 1]):
        for hop in range(0 if world.flows.is_used else allocations.hops[link]):
            cable = allocations.path[link * world.cluster.max_hops + hop]
            require(world, cable_profile(world, cable), allocations.bandwidth[link])
    if is_elastic(world, request):
        first, bandwidth = first_crossing(world, request), allocations.vm_bandwidth[request]
        for crossing in range(first, first + allocations.crossings[request]):
            amount = smaller_side(world, allocations, request, crossing) * bandwidth
            require(world, cable_profile(world, allocations.crossed[crossing]), amount)
    state.count = state.held
    if world.extras.count > 0:
        require_extras(world, request)


@compiled
def add(world: World, profile: int, start: int, end: int, amount: int) -> None:
    profiles.add(world, profile, start, end, amount)
    index = world.reservations.holes
    if amount < 0 and profile == index.profile and index.is_kept:
        holes.note_release(world, start, end)


@compiled
def enter(world: World, start: int, end: int, sign: int) -> None:
    """Book the loaded request from start to end, or with a sign of -1 cancel its booking."""
    state, first_cable = world.reservations, cable_profile(world, 0)
    for index in range(state.held):
        profile = int(state.listed[index])
        if profile >= first_cable and state.profiles.room[profile] == 0 and not world.done:
            state.used_cables[state.cables] = profile - first_cable
            state.cables += 1
        add(world, profile, start, end, sign * state.holds[profile])
    profiles.add(world, ENDS, world.now, end, sign)


@compiled
def slide(world: World, booked: int, start: int, length: int) -> None:
    """Move the loaded request's booking to an earlier start. Where the two overlap, it stays."""
    state, end = world.reservations, start + length
    for index in range(state.held):
        profile = int(state.listed[index])
        add(world, profile, start, min(booked, end), state.holds[profile])
        add(world, profile, max(booked, end), booked + length, -state.holds[profile])
    profiles.add(world, ENDS, end, booked + length, -1)


@compiled
def enter_request(world: World, request: int, start: int, end: int, sign: int) -> None:
    if start < end:
        load_holdings(world, request)
        enter(world, start, end, sign)


@hook(Part.RESERVE)
def add_started(world: World, request: int) -> None:
    """Book a request that starts now, for its walltime."""
    end = world.schedule.planned_end[request] = world.now + length_of(world, request)
    enter_request(world, request, world.now, end, 1)


@hook(Part.RESERVE)
def release_rest(world: World, request: int, stops: bool) -> None:
    """Cancel what a running request had booked beyond now."""
    end = world.schedule.planned_end[request]
    enter_request(world, request, world.now, end, -1)
    world.reservations.ended_early |= int(stops and end > world.now)


@hook(Part.RESERVE)
def restore_running(world: World, request: int) -> None:
    """Book a running request again until its planned end, and ask for the others' rebooking."""
    enter_request(world, request, world.now, world.schedule.planned_end[request], 1)
    world.reservations.disturbed = 1


@hook(Part.RESERVE)
def cancel(world: World, request: int) -> None:
    """Cancel a waiting request's booking, if it has one."""
    state, start = world.reservations, world.reservations.start[request]
    if start != NONE:
        enter_request(world, request, start, start + length_of(world, request), -1)
        state.start[request], state.ended_early = NONE, 1


@hook(Part.RESERVE)
def cancel_on(world: World, server: int) -> None:
    """Cancel the booking of every waiting request that has a pod on the server.

    For NONE, cancel those of all that have links.
    """
    queue, request = world.queue, int(world.queue.after[world.queue.end])
    while request != queue.end:
        if has_traffic(world, request) if server == NONE else is_on(world, request, server):
            cancel(world, request)
        request = int(queue.after[request])


@compiled
def least_free(world: World, profile: int, start: int, end: int, free_now: int) -> int:
    """Return the least of a profile's resource that is free from start to end."""
    state = world.reservations
    if start == world.now and state.profiles.last_rise[profile] < start:
        return free_now
    return state.capacity[profile] - profiles.peak(state.profiles, profile, start, end)


@compiled
def fill_cable(world: World, cable: int, start: int, end: int) -> None:
    free = least_free(world, cable_profile(world, cable), start, end, world.live.cable[cable])
    is_down = world.outages.cables_down > 0 and world.outages.cable_down[cable] > 0
    world.reservations.window.cable[cable] = min(free, world.live.cable[cable]) if is_down else free


@compiled
def fill_amounts(world: World, server: int, start: int, end: int) -> None:
    live, window = world.live, world.reservations.window
    cpu, ram = profile_of(world, Resource.CPU, server), profile_of(world, Resource.RAM, server)
    window.cpu[server] = least_free(world, cpu, start, end, live.cpu[server])
    window.ram[server] = least_free(world, ram, start, end, live.ram[server])


@compiled
def fill_server(world: World, server: int, start: int, end: int) -> None:
    """Set a server's amounts in the window to the least that is free from start to end."""
    cluster, window, live = world.cluster, world.reservations.window, world.live
    fill_amounts(world, server, start, end)
    bandwidth = 0
    for port in range(cluster.first_port[server], cluster.first_port[server + 1]):
        bandwidth += max(0, window.cable[cluster.port_cable[port]])
    window.bandwidth[server], seen = bandwidth, window.seen
    seen.cpu.values[server] = window.cpu[server] >> cluster.scale.cpu_shift
    seen.ram.values[server] = window.ram[server] >> cluster.scale.ram_shift
    seen.bandwidth.values[server] = bandwidth >> cluster.scale.bandwidth_shift
    gpu, pods = profile_of(world, Resource.GPU, server), profile_of(world, Resource.PODS, server)
    seen.gpu[server] = least_free(world, gpu, start, end, live.seen.gpu[server])
    # A server's capacity for pods is 0, so what is free is minus their number.
    seen.pods.values[server] = -least_free(world, pods, start, end, -live.seen.pods.values[server])
    for at in range(server, world.extras.count * cluster.servers, cluster.servers):
        profile = profile_of(world, Resource.EXTRA, at)
        window.extra[at] = least_free(world, profile, start, end, live.extra[at])
    if world.devices.count > 0:
        seen.gpu[server] = 0
        for device in range(world.devices.count):
            seen.gpu[server] += window.extra[place_of(world, server, device)] == WHOLE_GPU


@hook(Part.RESERVE_WINDOW)
def fill_window(world: World, request: int) -> None:
    """Set the window to what is free throughout the booking being tried. All threads share it."""
    state = world.reservations
    start, end = state.trying, state.trying + length_of(world, request)
    for cable in share(world.cluster.cables if world.flows.is_used else 0, ThreadGroup.ALL):
        state.window.cable[cable] = world.live.cable[cable]  # shared cables are not booked ahead
    for index in share(state.cables, ThreadGroup.ALL):
        fill_cable(world, int(state.used_cables[index]), start, end)
    barrier()
    for server in share(state.window.seen.count, ThreadGroup.ALL):
        fill_server(world, server, start, end)
    sum_squares(state.window.seen, ThreadGroup.ALL)


@hook(Part.RESERVE_WINDOW)
def fill_held(world: World, request: int, end: int) -> None:
    """Set the window for a booking that starts now, on only its own servers and cables."""
    requests, allocations, max_hops = world.requests, world.allocations, world.cluster.max_hops
    for pod in range(requests.first_pod[request], requests.first_pod[request + 1]):
        fill_amounts(world, allocations.server[pod], world.now, end)
    for link in range(requests.first_link[request], requests.first_link[request + 1]):
        for hop in range(link * max_hops, link * max_hops + int(allocations.hops[link])):
            fill_cable(world, allocations.path[hop], world.now, end)
