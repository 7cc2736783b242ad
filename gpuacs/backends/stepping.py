"""Scheduling a run from Python, pass by pass. The engine still places and measures."""

from collections.abc import Callable, Sequence
from functools import partial

from gpuacs.backends import cpu, layout
from gpuacs.backends.layout import word_of
from gpuacs.engine.codes import Command, Status, Stop
from gpuacs.engine.dispatch.commands import COMMAND_BITS, list_waiting, obey, resume
from gpuacs.engine.learning.episodes import play
from gpuacs.engine.state.learning import Episode
from gpuacs.engine.world import World

NOW, DONE, ARRIVED = word_of("now"), word_of("done"), word_of("arrived")
WAITING, RUNNING = word_of("queue", "length"), word_of("finishes", "count")
STARTS, STOPS = word_of("schedule", "starts"), word_of("logs", "attempts", "count")
WAKE_AT = word_of("host", "wake_at")
# As plain integers, since reading an enum's member takes as long as a step of the engine.
START, START_ON, END_PASS = Command.START.value, Command.START_ON.value, Command.END_PASS.value
ASKING, IS_WAITING = Stop.ASKING.value, Status.WAITING.value


class RunStopped(BaseException):
    """A user's compiled function has failed within a pass. No dispatch should catch this."""


class PlainWords:
    """The words of a world that has no table, because compiling is off."""

    def __init__(self, world: World) -> None:
        self.world = world

    def __getitem__(self, word: int) -> int:
        return int(layout.table_fields()[word].value(self.world))

    def __setitem__(self, word: int, value: int) -> None:
        layout.table_fields()[word].assign(self.world, value)


class Stepper:
    """Drives a world whose dispatch is `host`. Requests are given by their numbers.

        while stepper.next_instant():
            for request in stepper.queue:
                stepper.start(request)

    The world's arrays are always up to date, but its scalars only once the run has stopped.
    Until then they are read from `words`.
    """

    def __init__(self, world: World) -> None:
        self.world, self.runner = world, cpu.Runner(world)
        self.status, self.listed = world.schedule.status.data, world.host.waiting.data
        self.heap = world.finishes.request.data
        self.bind()

    def bind(self) -> None:
        """Take the words and the entry points of the runner's present table."""
        native = self.runner.native
        self.words = native.table.data if native else PlainWords(self.world)
        self.obey, self.resume = self.entry(obey), self.entry(resume)
        self.list_waiting, self.play = self.entry(list_waiting), self.entry(play)

    def entry(self, hook: Callable[[World, int], None]) -> Callable[[int], object]:
        native = self.runner.native
        return native.entry(hook) if native else partial(hook, self.world)

    def attach(self, episode: Episode) -> None:
        """Let an agent make this run's decisions, through `play`."""
        self.read_scalars()
        self.world.episode = episode
        self.runner.native = cpu.native_runner(self.world)
        self.bind()

    def read_scalars(self) -> None:
        if native := self.runner.native:
            layout.read_scalars(native.table, self.world)

    def lengthen_logs(self) -> None:
        self.runner.sync()
        self.bind()

    def settle(self) -> bool:
        """Deal with a stop that is no question, and return whether the run goes on."""
        while self.words[DONE] == Stop.LOG_FULL:
            self.lengthen_logs()
            self.resume(0)
        if self.words[DONE] != ASKING:  # a run that has left requests waiting cannot be measured
            self.read_scalars() if self.words[WAITING] else self.runner.sync()
        return self.words[DONE] == ASKING

    def send(self, command: int, request: int) -> None:
        """Give a command within a pass."""
        if self.words[DONE] != ASKING:
            raise RuntimeError("no pass is under way")
        self.obey(request << COMMAND_BITS | command)
        if self.words[DONE] != ASKING and not self.settle():
            raise RunStopped

    @property
    def queue(self) -> list[int]:
        self.list_waiting(0)
        return self.listed[: self.words[WAITING]].tolist()

    @property
    def running(self) -> list[int]:
        """The running requests by arrival. The heap's own order would tell which ends first."""
        return sorted(self.heap[: self.words[RUNNING]])

    def is_waiting(self, request: int) -> bool:
        return 0 <= request < len(self.status) and self.status[request] == IS_WAITING

    def is_running(self, request: int) -> bool:
        return 0 <= request < len(self.status) and bool(self.world.progress.rate[request])

    def next_instant(self) -> bool:
        """End this pass, and return whether another has begun. Requests may be left waiting."""
        if self.words[DONE] not in (0, ASKING):
            return False
        self.obey(END_PASS)
        return self.words[DONE] == ASKING or self.settle()

    def start(self, request: int, servers: Sequence[int] | None = None) -> bool:
        """Try to start a request, and return whether it started.

        `servers` has one for each pod. Without them, the run's placement chooses.
        """
        if not self.is_waiting(request):
            raise ValueError(f"request {request} is not waiting")
        if servers is not None:
            self.world.host.servers[: len(servers)] = servers
        self.send(START if servers is None else START_ON, request)
        return self.status[request] != IS_WAITING

    def preempt(self, request: int) -> None:
        """Stop a running request, by the run's rule of preemption or else to queue again."""
        if not self.is_running(request):
            raise ValueError(f"request {request} is not running")
        self.send(Command.PREEMPT, request)

    def reject(self, request: int) -> None:
        if not self.is_waiting(request):
            raise ValueError(f"request {request} is not waiting")
        self.send(Command.REJECT, request)

    def wake_at(self, time: int) -> None:
        """Ask for a pass at this time, in microseconds, in place of any earlier such request."""
        self.words[WAKE_AT] = time
