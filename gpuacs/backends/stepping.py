"""Scheduling a run from Python, pass by pass. The engine still places and measures."""

from gpuacs.backends import cpu
from gpuacs.backends.slices import FIRST_STEPS
from gpuacs.engine.codes import NONE, Command, Status, Stop
from gpuacs.engine.dispatch.stepping import COMMAND, REQUEST, WAKE_AT
from gpuacs.engine.world import World


class Stepper:
    """Drives a world whose dispatch is `host`. Requests are given by their numbers.

    while stepper.next_instant():
        for request in stepper.queue:
            stepper.start(request)
    """

    def __init__(self, world: World) -> None:
        self.world, self.runner = world, cpu.Runner(world)

    @property
    def queue(self) -> list[int]:
        queue, waiting = self.world.queue, [self.world.queue.end]
        for _ in range(queue.length):
            waiting.append(int(queue.after[waiting[-1]]))
        return waiting[1:]

    @property
    def running(self) -> list[int]:
        return sorted(self.world.finishes.request[: self.world.finishes.count].tolist())

    def send(self, command: Command, request: int = NONE) -> None:
        world = self.world
        if world.done not in (Stop.NOT_YET, Stop.ASKING):
            raise RuntimeError(f"the run has stopped: {Stop(world.done).name}")
        world.host.message[[COMMAND, REQUEST]] = command, request
        self.runner.set_done(Stop.NOT_YET)
        while not world.done:
            self.runner.advance(FIRST_STEPS)
            self.runner.sync()

    def check_waiting(self, request: int) -> None:
        if not 0 <= request < self.world.arrived or not self.is_waiting(request):
            raise ValueError(f"request {request} is not waiting")

    def is_waiting(self, request: int) -> bool:
        return bool(self.world.schedule.status[request] == Status.WAITING)

    def next_instant(self) -> bool:
        """End this pass, and return whether another has begun. Requests may be left waiting."""
        self.send(Command.END_PASS)
        return self.world.done == Stop.ASKING

    def start(self, request: int) -> bool:
        """Try to start a request with the run's placement, and return whether it started."""
        self.check_waiting(request)
        self.send(Command.START, request)
        return not self.is_waiting(request)

    def preempt(self, request: int) -> None:
        """Stop a running request. It loses its work, and queues again."""
        if not 0 <= request < self.world.arrived or not self.world.progress.rate[request]:
            raise ValueError(f"request {request} is not running")
        self.send(Command.PREEMPT, request)

    def reject(self, request: int) -> None:
        self.check_waiting(request)
        self.send(Command.REJECT, request)

    def wake_at(self, time: int) -> None:
        """Ask for a pass at this time, in microseconds, in place of any earlier such request."""
        self.world.host.message[WAKE_AT] = time
