"""Telling NVVM which functions to inline and which loops to unroll, in the text of LLVM modules.

A call costs a GPU dearly, as it passes results and saves registers through memory. But with every
function inlined and every loop unrolled, the kernel takes minutes to compile.
"""

import re
from collections import Counter
from collections.abc import Iterable
from functools import cache

MOST_COPIED = 1000  # uses of the world's fields, in all the extra copies of a function
FUNCTION = re.compile(r'(?ms)^define [^@]*@"?([\w.]+)"?(\([^\n]*\))([^\n]*\n.*?^})')
CALL = re.compile(r'call [^@\n]*@"?([\w.]+)')
JUMP = re.compile(r'(?m)^  br label %"?[\w.]+"?$')
ROLLED = '\n!9000 = distinct !{!9000, !9001}\n!9001 = !{!"llvm.loop.unroll.disable"}\n'


def takes_team(parameters: str) -> bool:
    """Such a function is always inlined: its scans' stride is then a constant."""
    return '%"threads"' in parameters


def too_large_to_copy(modules: Iterable[str]) -> set[str]:
    functions = {found[1]: found for module in modules for found in FUNCTION.finditer(module)}
    calls = {
        name: [callee for callee in CALL.findall(found[3]) if callee in functions]
        for name, found in functions.items()
    }
    sites = Counter(callee for each in calls.values() for callee in each)
    apart: set[str] = set()

    @cache
    def size_in_caller(name: str) -> int:
        _, parameters, body = functions[name].groups()
        size = body.count("addrspacecast") + sum(map(size_in_caller, calls[name]))
        if takes_team(parameters) or size * (sites[name] - 1) <= MOST_COPIED:
            return size
        apart.add(name)
        return 1

    for name in functions:
        size_in_caller(name)
    return apart


def advised(modules: Iterable[str]) -> list[str]:
    """The modules with their advice, and each once: Numba repeats one for every caller."""
    modules = list(dict.fromkeys(modules))
    apart = too_large_to_copy(modules)

    def advise(found: re.Match[str]) -> str:
        name, parameters, body = found.groups()
        if "linkonce_odr" not in found[0].partition("@")[0]:  # the kernel
            return found[0]
        # Unless it is convergent, a call that leads to a barrier may be copied into both arms of a
        # branch on which threads differ.
        attributes = " convergent " + ("noinline" if name in apart else "alwaysinline")
        if not takes_team(parameters):
            body = JUMP.sub(r"\g<0>, !llvm.loop !9000", body)
        return found[0][: found.start(3) - found.start()] + attributes + body

    return [FUNCTION.sub(advise, module) + ROLLED for module in modules]
