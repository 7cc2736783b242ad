"""Saying why a user's compiled placement failed, by calling it again as plain Python."""

import math

import numpy as np

from gpuacs.backends import dialect
from gpuacs.build.plugin import Plugin, as_python
from gpuacs.engine.placement.own.views import Pod, Server
from gpuacs.engine.world import World
from gpuacs.errors import InputError
from gpuacs.policies.code import cause_of

GAVE_NAN = "the function gave NaN. Every server with room needs a score; -math.inf passes one over"
DIFFERS = (
    "the function fails when compiled, though not as Python. "
    "Look for a negative power where an integer is needed, or a division of NumPy's numbers by 0"
)


def explain(world: World) -> InputError:
    plugin: Plugin = world.policy.plugin
    code, values = plugin.code, world.failed_call.tolist()
    server, pod = as_python(Server, values), as_python(Pod, values[len(Server._fields) :])
    where = code.origin()
    checked = plugin.with_parameters(dialect.namespace_of(code)[code.name])
    try:
        with np.errstate(all="ignore"):
            cause = GAVE_NAN if math.isnan(checked(world.policy, server, pod, True)) else DIFFERS
    except Exception as error:  # the user's code may raise anything
        where, cause = code.origin_of(error), cause_of(error)
    return InputError(f"{where}: {cause} (scoring server {server.number} for pod {pod.number})")
