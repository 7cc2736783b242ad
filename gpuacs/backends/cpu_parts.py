"""Compiling, caching and loading the parts of the engine for this processor."""

import gc
import logging
import os
import pickle
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from threading import RLock, get_ident
from types import FunctionType, ModuleType

import numpy as np

from gpuacs.backends import machine
from gpuacs.backends.cache import PACKAGE, load_code, path_for, store_code
from gpuacs.build.plugin import OwnFunction, Plugin
from gpuacs.engine import loop
from gpuacs.engine.parts import USERS, Part
from gpuacs.engine.setup.generator import generate
from gpuacs.engine.stages import STAGES

log = logging.getLogger("gpuacs")

MOST_COMPILERS = 4
FIXED_COST = 200  # of compiling any function, in bytes of bytecode
LOADED: dict[Part, machine.NativeCode] = {}
LOADING = RLock()


def path_of(part: Part, digest: str = "") -> Path:
    return path_for(str(part.name), f"{machine.fingerprint()} {digest}")


def compile_here(part: Part) -> bytes:
    # Importing Numba takes longer than a small run, so only a cache miss does it.
    return bytes(import_module("gpuacs.backends.compiler.cpu").object_code(part))


def callees_of(function: machine.Hook) -> Iterator[machine.Hook]:
    """Yield the compiled functions that a function names, directly or through their modules."""
    names = function.__code__.co_names
    for value in filter(None, map(function.__globals__.get, names)):
        for each in map(vars(value).get, names) if isinstance(value, ModuleType) else [value]:
            if isinstance(each, FunctionType) and hasattr(each, "compiled"):
                yield each


@cache
def size_of(part: Part) -> int:
    """Estimate the time that a part takes to compile, as the bytecode of all its functions."""
    found, waiting = set[machine.Hook](), machine.hooks_of(part)
    while waiting:
        if (function := waiting.pop()) not in found and vars(function).get("part", part) == part:
            found.add(function)
            waiting += callees_of(function)
    return sum(len(function.__code__.co_code) + FIXED_COST for function in found)


def shares_of(parts: list[Part]) -> list[list[Part]]:
    """Divide the parts among this machine's cores, so that each has about as much to compile."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    shares: list[list[Part]] = [[] for _ in range(min(cores, len(parts), MOST_COMPILERS))]
    for part in sorted(parts, key=size_of, reverse=True):
        min(shares, key=lambda share: sum(map(size_of, share))).append(part)
    return shares


def start_compiler(share: list[Part]) -> "subprocess.Popen[bytes]":
    """Compile parts in another process. It writes only to its pipe, so a kill leaves no files."""
    path = os.pathsep.join([str(PACKAGE.parent), *filter(None, sys.path)])
    return subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, *(str(part.name) for part in share)],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | {"PYTHONPATH": path},
    )


def compile_all(parts: list[Part]) -> dict[Part, bytes]:
    """Compile on several cores. What another process fails to compile is compiled here."""
    mine, *others = shares_of(parts)
    codes: dict[Part, bytes] = {}
    with ExitStack() as stack:
        compilers = [stack.enter_context(start_compiler(share)) for share in others]
        for compiler in compilers:
            stack.callback(compiler.kill)
        codes.update({part: compile_here(part) for part in mine})
        for compiler in compilers:
            assert compiler.stdout
            with suppress(EOFError, pickle.UnpicklingError):  # it has failed
                codes.update(pickle.load(compiler.stdout))  # its exit would take half a second more
    return {part: codes.get(part) or compile_here(part) for part in parts}


def load(parts: Part) -> None:
    """Load these parts, other than a user's. Those that are not intact on disk are compiled."""
    with LOADING:
        codes = {part: load_code(path_of(part)) for part in parts & ~USERS if part not in LOADED}
        if missing := [part for part, code in codes.items() if code is None]:
            what = "the engine" if Part.CORE in missing else "more of the engine"
            log.info("Compiling %s for this CPU. This happens once, and takes some seconds.", what)
            built = compile_all(missing)
            codes.update({part: store_code(path_of(part), code) for part, code in built.items()})
        LOADED.update({part: machine.NativeCode(code) for part, code in codes.items() if code})


@cache
def load_plugin(part: Part, function: OwnFunction, thread: int) -> machine.NativeCode:
    """Load a user's function, once for each thread, so that halting one run spares the others."""
    path = path_of(part, function.digest)
    if not (code := load_code(path)):
        kind = "queue order" if part == Part.OWN_ORDER else "placement"
        what = f"the {kind} {function.code.name}" + " for groups" * (part == Part.OWN_GROUPS)
        log.info("Compiling %s for this CPU. This takes a few seconds, once.", what)
        compiler = import_module("gpuacs.backends.compiler.plugin")
        code = store_code(path, bytes(compiler.object_code(part, function)))
    return machine.NativeCode(code)


class LinkedEngine:
    """Loaded parts, with the table of addresses through which they call one another."""

    def __init__(self, parts: Part, plugin: Plugin | None) -> None:
        load(parts)
        codes = {part: LOADED[part] for part in parts & ~USERS}
        for part, function in plugin.functions.items() if plugin else ():
            if part in parts:
                codes[part] = load_plugin(part, function, get_ident())

        def address_of(hook: machine.Hook) -> int:
            code = codes.get(vars(hook)["part"])
            if code is None:
                return address_of(loop.missing_part)
            return code.address_of(machine.symbol_of(hook))

        self.table = np.array([*map(address_of, machine.HOOK_TABLE)], np.uint64)
        self.set_up, self.advance, self.measure = map(machine.as_stage, map(address_of, STAGES))
        self.generate = machine.as_stage(address_of(generate))
        self.halts = [code.halt for code in codes.values() if code.halt is not None]


@cache
def linked_for_thread(thread: int, parts: Part, plugin: Plugin | None) -> LinkedEngine:
    return LinkedEngine(parts, plugin)


def linked(parts: Part, plugin: Plugin | None = None) -> LinkedEngine:
    """Return the engine with these parts, compiling and loading what is missing."""
    return linked_for_thread(get_ident() if plugin else 0, parts | Part.CORE, plugin)


if __name__ == "__main__":
    gc.set_threshold(100_000)  # Numba makes millions of objects, and little garbage
    compiled = {Part[name]: compile_here(Part[name]) for name in sys.argv[1:]}
    sys.stdout.buffer.write(pickle.dumps(compiled))
    sys.stdout.flush()
