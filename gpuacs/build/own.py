"""The state that users' own policies need: compiled functions, and dispatches in Python."""

from dataclasses import replace
from typing import Any

import numpy as np

from gpuacs.build.memory import int32s, int64s
from gpuacs.build.problem import Problem
from gpuacs.engine.codes import NONE, Dispatch
from gpuacs.engine.parts import Part
from gpuacs.engine.state.inputs import Requests
from gpuacs.engine.state.own import Labels, Usage
from gpuacs.engine.state.queue import HostMessage


def with_room_for_pins(problem: Problem, requests: Requests) -> Requests:
    """Give a run that the host schedules pins of its own, in which the host can name servers."""
    if problem.dispatch != Dispatch.HOST:
        return requests
    pinned = requests.pinned.copy() if requests.has_pins else int32s(len(requests.pod_gpu), NONE)
    return replace(requests, has_pins=1, pinned=pinned)


def state_of_policies(problem: Problem, parts: Part) -> dict[str, Any]:
    """Return the records that the run's own policies use."""
    workload, count, plugin = problem.workload, problem.requests.count, problem.scheduler.plugin
    records: dict[str, Any] = {}
    if Part.STEPPING in parts:
        records["host"] = HostMessage(int32s(count), int32s(problem.requests.most_pods))
    if parts & (Part.OWN | Part.OWN_ORDER):
        user = int32s(count) if workload.user is None else workload.user
        priority = int64s(count) if workload.priority is None else workload.priority
        records["labels"] = Labels(np.ascontiguousarray(user), np.ascontiguousarray(priority))
        if plugin and plugin.order and "usage" in plugin.order.code.signature.arguments:
            users = int(user.max(initial=0)) + 1
            records["usage"] = Usage(1, np.zeros(users), np.zeros(users), int64s(users, NONE))
    return records
