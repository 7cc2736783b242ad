"""Telling NVVM which functions to inline and which loops to unroll, in the text of LLVM modules.

A call is slow on a GPU, as it passes results and saves registers through memory. But with every
function inlined and every loop unrolled, the kernel takes minutes to compile.
"""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache

from gpuacs.engine.parts import HOOKS, Part

MAX_COPIED = 1000  # uses of the world's fields, in all the extra copies of a function
# These hold all the placements. Each has one caller, but that is inlined in several places.
NEVER_INLINED = re.compile(r"\dchoose_(alone|together)B")
# The hooks of these parts stay calls, or a kernel that has many parts is one vast function.
APART = (
    (Part.OUTAGES | Part.RESTARTS | Part.RULES | Part.PREEMPTION | Part.MULTIFACTOR | Part.FLOWS)
    | (Part.SLURM | Part.SLURM_BACKFILL | Part.NODES | Part.DEVICES | Part.STEPPING)
    | (Part.PRIORITIES | Part.RESERVE | Part.ELASTIC_DISPATCH | Part.LOWEST_SUBTREE | Part.GRAPHS)
    | (Part.MIGRATION | Part.POD_MIGRATION | Part.LINK_SHARES)
)
FUNCTION = re.compile(r'(?ms)^define [^@]*@"?([\w.]+)"?(\([^\n]*\))([^\n]*\n.*?^})')
CALL = re.compile(r'call [^@\n]*@"?([\w.]+)')
JUMP = re.compile(r'(?m)^  br label %"?[\w.]+"?$')
NO_UNROLLING = '\n!9000 = distinct !{!9000, !9001}\n!9001 = !{!"llvm.loop.unroll.disable"}\n'


def takes_threads(parameters: str) -> bool:
    """Return whether a function scans. It is always inlined, so that its stride is a constant."""
    return '%"threads"' in parameters


@cache
def kept_apart() -> tuple[str, ...]:
    """Return how the mangled names of the hooks that stay calls begin."""
    paths = (f"{each.__module__}.{each.__name__}" for each in HOOKS if vars(each)["part"] in APART)
    return tuple(
        f"_ZN{''.join(f'{len(word)}{word}' for word in path.split('.'))}B" for path in paths
    )


def too_large_to_inline(modules: Iterable[str]) -> set[str]:
    """Return the functions whose copies, one at each call, would add too much code."""
    functions = {found[1]: found for module in modules for found in FUNCTION.finditer(module)}
    calls = {
        name: [callee for callee in CALL.findall(found[3]) if callee in functions]
        for name, found in functions.items()
    }
    sites = Counter(callee for each in calls.values() for callee in each)
    too_large: set[str] = set()

    @cache
    def size_in_caller(name: str) -> int:
        _, parameters, body = functions[name].groups()
        size = body.count("addrspacecast") + sum(map(size_in_caller, calls[name]))
        is_small = size * (sites[name] - 1) <= MAX_COPIED and not NEVER_INLINED.search(name)
        if takes_threads(parameters) or (is_small and not name.startswith(kept_apart())):
            return size
        too_large.add(name)
        return 1

    for name in functions:
        size_in_caller(name)
    return too_large


def with_inlining_hints(modules: Iterable[str]) -> list[str]:
    """Add the hints to the modules, and drop the copies that Numba makes for each caller."""
    modules = list(dict.fromkeys(modules))
    too_large = too_large_to_inline(modules)

    def add_hints(found: re.Match[str]) -> str:
        name, parameters, body = found.groups()
        if "linkonce_odr" not in found[0].partition("@")[0]:  # the kernel
            return found[0]
        # Unless it is convergent, a call that leads to a barrier may be copied into both arms of a
        # branch on which threads differ.
        attributes = " convergent " + ("noinline" if name in too_large else "alwaysinline")
        if not takes_threads(parameters):
            body = JUMP.sub(r"\g<0>, !llvm.loop !9000", body)
        return found[0][: found.start(3) - found.start()] + attributes + body

    return [FUNCTION.sub(add_hints, module) + NO_UNROLLING for module in modules]
