"""Energy, carbon and cost: the servers' power, integrated over the makespan.

The attempts and outages are read in order of time once the run has ended, so the loop pays
nothing. Only virtualization's hosts, whose use no log holds, are metered as the run goes.
"""

from gpuacs.engine.codes import WHOLE_GPU, Cause, ThreadGroup
from gpuacs.engine.language import barrier, compiled
from gpuacs.engine.measure.row import Total
from gpuacs.engine.measure.statistics import record
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.power import draw, draw_host, is_kept
from gpuacs.engine.reductions import sum_terms
from gpuacs.engine.state.energy import ACCOUNTS, WATTS, Watts
from gpuacs.engine.threads import is_leader, share
from gpuacs.engine.world import World


@compiled
def settle(world: World, server: int, until: int) -> None:
    """Add what a server draws until a time for being on or off. One that is down draws nothing."""
    energy, since = world.energy, int(world.energy.since[server])
    if energy.down[server] == 0:
        off_at = min(max(int(energy.on_until[server]), since), until)
        draw(world, server, since, off_at, energy.model.watts[server * WATTS + Watts.ON])
        draw(world, server, off_at, until, energy.model.watts[server * WATTS + Watts.OFF])
        energy.off_time[server] += until - off_at
    energy.since[server] = max(since, until)


@compiled
def booking_time(world: World, attempt: int) -> int:
    """Return when an attempt took its servers, which may then have had to wake."""
    logs = world.logs
    return int(
        logs.details.booked[attempt] if world.restarts.is_used else logs.attempts.start[attempt]
    )


@compiled
def add_pod(world: World, attempt: int, pod: int, server: int, cpu: int) -> None:
    """Add what a pod's grants draw in an attempt, and keep its server on, as `sleep.py` does."""
    energy, sleep, booked = world.energy, world.sleep, booking_time(world, attempt)
    start, end = int(world.logs.attempts.start[attempt]), int(world.logs.attempts.end[attempt])
    gpu = int(world.requests.pod_gpu[pod]) * WHOLE_GPU
    gpu += int(world.devices.share[pod]) if world.devices.count > 0 else 0
    row = server * WATTS
    watts = cpu * energy.model.watts[row + Watts.CPU] + gpu * energy.model.watts[row + Watts.GPU]
    draw(world, server, start, end, watts)
    if world.provider.hosts == 0:
        settle(world, server, booked)
        if sleep.is_used:
            if booked >= energy.on_until[server]:
                energy.awake_at[server] = booked + sleep.wake
            end = max(end, int(energy.awake_at[server])) + max(sleep.after, 1)
        energy.on_until[server] = max(int(energy.on_until[server]), end)


@compiled
def first_allocation(world: World, attempt: int) -> int:
    """Return the first row that the log of allocations has of an interrupted attempt."""
    low, high = 0, world.logs.allocations.count
    while low < high:
        middle = (low + high) >> 1
        if world.logs.allocations.attempt[middle] < attempt:
            low = middle + 1
        else:
            high = middle
    return low


@compiled
def add_attempt(world: World, attempt: int) -> None:
    log, earlier, first_pod = world.logs.attempts, world.logs.allocations, world.requests.first_pod
    request, is_last = int(log.request[attempt]), log.cause[attempt] < Cause.PREEMPTED
    offset = 0 if is_last else first_allocation(world, attempt) - int(first_pod[request])
    for pod in range(first_pod[request], first_pod[request + 1]):
        server = int(world.allocations.server[pod] if is_last else earlier.server[pod + offset])
        cpu = int(world.allocations.cpu[pod] if is_last else earlier.cpu[pod + offset])
        if world.provider.hosts > 0:  # the hosts' meter has the CPU that was used
            server, cpu = int(world.meter.first_host[pod]), 0
        add_pod(world, attempt, pod, server, cpu)


@compiled
def pass_outages(world: World, first: int, until: int) -> int:
    """Apply the log of outages from a row on, until a time. Return the next row."""
    log, row = world.logs.outages, first
    while row < log.count and log.time[row] <= until:
        if log.unit[row] < world.cluster.servers and world.provider.hosts == 0:
            settle(world, int(log.unit[row]), int(log.time[row]))
            world.energy.down[log.unit[row]] += log.change[row]
        row += 1
    return row


@compiled
def replay_logs(world: World, end: int) -> None:
    """Go through the attempts in the order of their starts, and the outages between them."""
    log, details, outage = world.logs.attempts, world.logs.details, 0
    by_order = details.by_order if world.restarts.is_used else world.scratch.reductions.items
    for row in range(log.count):
        is_detailed = world.restarts.is_used
        by_order[details.order[row] if is_detailed else world.schedule.order[log.request[row]]] = (
            row
        )
    for place in range(log.count):
        outage = pass_outages(world, outage, booking_time(world, int(by_order[place])))
        add_attempt(world, int(by_order[place]))
    pass_outages(world, outage, end)


@compiled
def check_coverage(world: World, account: int, begin: int, end: int) -> None:
    """Record the run's span if an account's series does not cover it, for the host's error."""
    model = world.energy.model
    if begin < model.time[model.first[account]] or end > model.time[model.first[account + 1] - 1]:
        record(world, Total.UNCOVERED_BEGIN, begin, 1)
        record(world, Total.UNCOVERED_END, end, 1)


@hook(Part.ENERGY)
def measure_energy(world: World, makespan: int) -> None:
    """Measure each account that the run keeps."""
    energy, hosts, begin = world.energy, world.provider.hosts, int(world.requests.submit[0])
    servers, end = hosts if hosts > 0 else world.cluster.servers, begin + makespan
    for server in share(servers, ThreadGroup.ALL):
        energy.since[server] = begin
        energy.on_until[server] = begin + (max(world.sleep.after, 1) if world.sleep.is_used else 0)
    barrier()
    if is_leader():
        replay_logs(world, end)
    barrier()
    for server in share(servers, ThreadGroup.ALL):
        if hosts > 0:
            draw_host(world, server, end)
        else:
            settle(world, server, end)
    for account in range(ACCOUNTS):
        if is_kept(world, account):
            for server in share(servers, ThreadGroup.ALL):
                world.scratch.reductions.terms[server] = energy.drawn[server * ACCOUNTS + account]
            record(world, Total.ENERGY + account, sum_terms(world, servers), 1)
            check_coverage(world, account, begin, end)
