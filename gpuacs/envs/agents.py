"""Running a trained agent as a dispatch. It sees exactly what it saw in its environment."""

from collections.abc import Callable
from typing import SupportsIndex
from weakref import WeakKeyDictionary

from gpuacs.backends.stepping import RunStopped
from gpuacs.engine.codes import Stop
from gpuacs.engine.language import Float32s, Int8s
from gpuacs.envs.tasks import OFFERING, Exchanges, Task
from gpuacs.errors import InputError, quoted, suggestion
from gpuacs.scheduling.state import State

Agent = Callable[[Float32s, Int8s], SupportsIndex]  # from an observation and a mask to an action
ATTACHED: WeakKeyDictionary[State, tuple[Task, Exchanges]] = WeakKeyDictionary()


def make_pass(state: State, agent: Agent, task: Task) -> None:
    stepper, problem = state._stepper, state._problem
    if state not in ATTACHED or ATTACHED[state][0] != task:
        ATTACHED[state] = task, Exchanges(task, problem, 1)
        stepper.attach(task.episode(problem, ATTACHED[state][1].row(0), is_one_pass=True))
    rows = ATTACHED[state][1]
    while True:
        stepper.play(0)
        if (stop := rows.stop[0]) == Stop.ASKING:
            return
        if stop == Stop.LOG_FULL:
            stepper.lengthen_logs()
        elif stop:
            raise RunStopped
        else:
            rows.action[0] = agent(rows.observation[0].copy(), rows.mask[0].copy())


def choose_requests(state: State, agent: Agent, visible: int = 32) -> None:
    """Make a dispatch's pass as `gpuacs/Queue-v0` would, with `agent(observation, mask)` acting."""
    make_pass(state, agent, Task(visible))


def choose_servers(state: State, agent: Agent, dispatch: str = "greedy") -> None:
    """Make a dispatch's pass as `gpuacs/Placement-v0` would, under one of its three dispatches."""
    codes = {each.name.lower(): each for each in OFFERING}
    if dispatch not in codes:
        raise InputError(f"dispatch: {quoted(dispatch)} is unknown. {suggestion(dispatch, codes)}")
    make_pass(state, agent, Task(None, dispatch=codes[dispatch]))
