"""Drawing a workload of the `containers` generator, and the numbers of the `random` placement.

Each quantity has a stream of its own, which gives the same bits as NumPy's PCG64.
"""

from gpuacs.engine.codes import NEVER, Stream, ThreadGroup
from gpuacs.engine.language import (
    Int64s,
    barrier,
    compiled,
    multiply_add,
    rotate_right,
    thread_count,
    thread_index,
)
from gpuacs.engine.parts import Part, hook
from gpuacs.engine.reductions import sort_keys
from gpuacs.engine.threads import share
from gpuacs.engine.world import World
from gpuacs.scale import SECOND

PCG_HIGH, PCG_LOW = 0x2360ED051FC65DA4, 0x4385DF649FCCF645  # the words of PCG64's multiplier
STREAM_WORDS = 4  # the high and low words of a stream's state, and then those of its increment
DRAW_MASK = 2**53 - 1
DRAW_STEP = 2.0**-53  # a draw times this is uniform from 0 to 1


@hook(Part.GENERATOR)
def draw(world: World, stream: int, out: Int64s, count: int) -> None:
    """Fill an array with the first 53-bit draws of a stream.

    Each thread starts at its own draw, and then leaps over those of the other threads.
    """
    words, at = world.setup.streams, STREAM_WORDS * stream
    high, low = int(words[at]), int(words[at + 1])
    add_high, add_low = int(words[at + 2]), int(words[at + 3])
    for _ in range(thread_index() + 1):
        high, low = multiply_add(high, low, PCG_HIGH, PCG_LOW, add_high, add_low)
    by_high, by_low, leap_high, leap_low = 0, 1, 0, 0
    for _ in range(thread_count()):
        by_high, by_low = multiply_add(by_high, by_low, PCG_HIGH, PCG_LOW, 0, 0)
        leap_high, leap_low = multiply_add(
            leap_high, leap_low, PCG_HIGH, PCG_LOW, add_high, add_low
        )
    for index in share(count, ThreadGroup.ALL):
        out[index] = (rotate_right(high ^ low, (high >> 58) & 63) >> 11) & DRAW_MASK
        high, low = multiply_add(high, low, by_high, by_low, leap_high, leap_low)


@compiled
def draw_integers(world: World, stream: int, out: Int64s, count: int) -> None:
    """Fill an array with integers that are uniform between the stream's bounds."""
    low, high = world.generator.bounds[2 * stream], world.generator.bounds[2 * stream + 1]
    if low < high:
        draw(world, stream, out, count)
    for index in share(count, ThreadGroup.ALL):
        out[index] = min(low + int(out[index] * DRAW_STEP * (high + 1 - low)), high)


@compiled
def draw_ranges(world: World, stream: int, least: Int64s, most: Int64s, count: int) -> None:
    """Draw minimums from a stream. Draw each maximum from the next, up to the same bound."""
    high = world.generator.bounds[2 * stream + 1]
    draw_integers(world, stream, least, count)
    draw(world, stream + 1, most, count)
    for index in share(count, ThreadGroup.ALL):
        low = least[index]
        most[index] = min(low + int(most[index] * DRAW_STEP * (high + 1 - low)), high)


@compiled
def draw_multiples(world: World, stream: int, out: Int64s, low: float, high: float) -> None:
    """Fill an array with the walltimes, each multiplied by a factor between the bounds."""
    draw(world, stream, out, world.requests.count)
    for request in share(world.requests.count, ThreadGroup.ALL):
        factor = low + out[request] * DRAW_STEP * (high - low)
        out[request] = round(factor * world.requests.walltime[request])


@compiled
def draw_times(world: World) -> None:
    generator, requests, count = world.generator, world.requests, world.requests.count
    submit, walltime, runtime = requests.submit, requests.walltime, requests.runtime
    deadline, seconds = requests.deadline, world.scratch.reductions.keys
    draw_integers(world, Stream.SUBMIT, seconds, count)
    sort_keys(world, count)
    draw_integers(world, Stream.WALLTIME, walltime, count)
    for request in share(count, ThreadGroup.ALL):
        submit[request], walltime[request] = seconds[request] * SECOND, walltime[request] * SECOND
    if generator.has_runtimes:  # otherwise the runtimes and the walltimes are one array
        low, high = generator.least_runtime, generator.most_runtime
        draw_multiples(world, Stream.RUNTIME, runtime, low, high)
    if generator.has_deadlines:
        low, high = generator.least_deadline, generator.most_deadline
        draw_multiples(world, Stream.DEADLINE, deadline, low, high)
    for request in share(count, ThreadGroup.ALL):
        end = submit[request] + deadline[request] if generator.has_deadlines else NEVER
        deadline[request] = end
        requests.duration[request] = min(runtime[request], walltime[request])
        requests.latest_start[request] = min(end - walltime[request], NEVER - 1)


@compiled
def sum_groups(world: World, of_container: Int64s, sums: Int64s, groups: int) -> None:
    """Sum an amount over the containers of each request, dealt in turn to so many groups."""
    containers = world.generator.containers
    for request in share(world.requests.count, ThreadGroup.ALL):
        for group in range(groups):
            amount, at = 0, request * containers + group
            while at < request * containers + containers:
                amount, at = amount + int(of_container[at]), at + groups
            sums[request * groups + group] = amount


@hook(Part.GENERATOR)
def generate(world: World, _: int) -> None:
    """Draw the times and amounts of `world.requests`, whose pods and links are already laid out."""
    generator, requests, pods = world.generator, world.requests, world.requests.most_pods
    containers, links = requests.count * generator.containers, requests.count * requests.most_links
    cpu, ram = requests.cpu, requests.ram
    draw_times(world)
    draw_ranges(world, Stream.CPU_MIN, cpu.container_min, cpu.container_max, containers)
    draw_ranges(world, Stream.RAM_MIN, ram.container_min, ram.container_max, containers)
    draw_integers(world, Stream.GPU, generator.gpu, containers)
    if generator.has_choices:  # then the links' minimums and maximums are one array
        draw_integers(world, Stream.LINK_MIN, requests.link_min, links)
        for link in share(links, ThreadGroup.ALL):
            requests.link_min[link] = generator.choices[requests.link_min[link]]
    else:
        draw_ranges(world, Stream.LINK_MIN, requests.link_min, requests.link_max, links)
    barrier()
    sum_groups(world, cpu.container_min, cpu.request_min, 1)
    sum_groups(world, ram.container_min, ram.request_min, 1)
    sum_groups(world, generator.gpu, requests.request_gpu, 1)
    if pods < generator.containers:  # otherwise the pods' amounts are the containers' arrays
        sum_groups(world, cpu.container_min, cpu.pod_min, pods)
        sum_groups(world, cpu.container_max, cpu.pod_max, pods)
        sum_groups(world, ram.container_min, ram.pod_min, pods)
        sum_groups(world, ram.container_max, ram.pod_max, pods)
        sum_groups(world, generator.gpu, requests.pod_gpu, pods)
    barrier()
