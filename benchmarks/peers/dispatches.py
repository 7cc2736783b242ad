"""Greedy and EASY as dispatches in plain Python, exactly as docs/schedulers.md shows them."""

from gpuacs.scheduling.state import State


def greedy(state: State) -> None:
    for request in state.queue:
        state.start(request)


def easy(state: State) -> None:
    """EASY backfilling on a pool of cores."""
    free, shadow, spare = state.servers[0].free_cpu, None, 0.0
    for request in state.queue:
        size = request.cpu_min
        outlasts = shadow is not None and state.now + request.walltime > shadow
        if size <= free and not (outlasts and size > spare) and state.start(request):
            free, spare = free - size, spare - size * outlasts
        elif shadow is None:  # the head must wait: find when it will have room, and what is left
            shadow, spare = state.now, free - size
            for end, cores in sorted([(each.end, each.cpu_min) for each in state.running]):
                if spare >= 0 and end > shadow:
                    break
                shadow, spare = end, spare + cores
