"""The run of one episode, which can be wound back to its start far faster than it can be built."""

from dataclasses import fields, replace
from typing import Any

from gpuacs.backends import layout
from gpuacs.backends.stepping import Stepper
from gpuacs.build.problem import Problem
from gpuacs.build.world import new_world
from gpuacs.engine.codes import Stop
from gpuacs.engine.state.learning import Exchange
from gpuacs.envs.tasks import Task
from gpuacs.results.metrics import METRICS
from gpuacs.results.result import Result
from gpuacs.results.run import Run
from gpuacs.scenario.model import Scenario
from gpuacs.simulation.execution import raise_if_failed

EXCHANGE = layout.word_of("episode", "exchange", fields(Exchange)[0].name)
NOT_RESTORED = {  # their arrays are written before they are read
    *(("scratch", "reductions"), ("episode", "exchange")),
    *(("logs", log) for log in ("attempts", "allocations", "details")),
}


class Slot:
    """One row of an environment's arrays, and the addresses that a table has for it."""

    def __init__(self, exchange: Exchange) -> None:
        self.exchange = exchange
        self.addresses = [each.ctypes.data for each in vars(exchange).values()]


class Rollout:
    def __init__(self, scenario: Scenario, problem: Problem, task: Task, slot: Slot) -> None:
        self.run = Run(scenario, problem, world := new_world(problem), "")
        world.episode = task.episode(problem, slot.exchange)
        self.stepper, self.logs = Stepper(world), world.logs
        self.native = self.stepper.runner.native
        arrays = [
            field.value(world)
            for _, field, _ in layout.array_fields()
            if not field.constant and field.path[:2] not in NOT_RESTORED
        ]
        views = [each.data.cast("B") for each in arrays if each.size and each.flags.writeable]
        self.saved = [(view, bytes(view)) for view in views]
        self.nbytes = 2 * sum(map(len, views))
        self.words: Any = {word: self.stepper.words[word] for word in layout.changing_words()}
        if self.native:
            self.words = self.native.table.copy()

    @property
    def can_rewind(self) -> bool:
        """Whether it still has the arrays that it began with. Logs that have filled are new."""
        return self.run.world.logs is self.logs

    def rewind(self, slot: Slot) -> None:
        """Go back to before the first event, and talk through this slot from now on."""
        for view, content in self.saved:
            view[:] = content
        self.run.world.episode.exchange = slot.exchange
        if self.native:
            self.native.table[:] = self.words
            self.native.table[EXCHANGE : EXCHANGE + len(slot.addresses)] = slot.addresses
        else:
            for word, value in self.words.items():
                self.stepper.words[word] = value

    def settle(self) -> bool:
        """Deal with a stop that is not at a decision, and return whether the episode has ended."""
        stop = self.run.world.episode.exchange.stop
        while stop[0] == Stop.LOG_FULL:
            self.stepper.lengthen_logs()
            self.stepper.play(0)
        if stop[0] > Stop.FINISHED:
            self.stepper.read_scalars()
            raise_if_failed(self.run)
        return bool(stop[0])

    def metrics(self) -> dict[str, Any]:
        """Measure the episode, which must have ended."""
        self.stepper.runner.sync()
        summary = Result(replace(self.run), "cpu", 0.0).summary
        return {name: value for name, value in summary.items() if name in METRICS}
