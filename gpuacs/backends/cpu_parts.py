"""Compiling, caching and loading the parts of the engine for this processor."""

import logging
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from contextlib import ExitStack
from functools import cache
from importlib import import_module
from pathlib import Path
from threading import RLock, get_ident

import numpy as np

from gpuacs.backends import hooks, machine
from gpuacs.backends.cache import PACKAGE, load_code, path_for, store_code
from gpuacs.build.plugin import Plugin
from gpuacs.engine import loop
from gpuacs.engine.parts import USERS, Part

log = logging.getLogger("gpuacs")

MOST_COMPILERS = 4
LOADED: dict[Part, machine.NativeCode] = {}
LOADING = RLock()


def path_of(part: Part, digest: str = "") -> Path:
    return path_for(str(part.name), f"{machine.fingerprint()} {digest}")


def compile_here(part: Part) -> bytes:
    # Importing Numba takes longer than a small run, so only a cache miss does it.
    return bytes(import_module("gpuacs.backends.cpu_compiler").object_code(part))


def shares_of(parts: list[Part]) -> list[list[Part]]:
    """Deal the parts among this machine's cores, so that each has about as much to compile."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    shares: list[list[Part]] = [[] for _ in range(min(cores, len(parts), MOST_COMPILERS))]
    for part in sorted(parts, key=hooks.size_of, reverse=True):
        min(shares, key=lambda share: sum(map(hooks.size_of, share))).append(part)
    return shares


def start_compiler(share: list[Part]) -> "subprocess.Popen[bytes]":
    """The process writes only to its pipe, so it leaves nothing behind if this one is killed."""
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
            output = compiler.communicate()[0]
            codes.update(pickle.loads(output) if compiler.returncode == 0 else {})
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
def load_users(part: Part, plugin: Plugin, thread: int) -> machine.NativeCode:
    """Each thread loads a copy of its own, so that halting its run leaves the others running."""
    path = path_of(part, plugin.code.digest)
    if not (code := load_code(path)):
        what = f"the placement {plugin.code.name}" + " for groups" * (part == Part.OWN_GROUPS)
        log.info("Compiling %s for this CPU. This takes a few seconds, once.", what)
        compiler = import_module("gpuacs.backends.plugin_compiler")
        code = store_code(path, bytes(compiler.object_code(part, plugin)))
    return machine.NativeCode(code)


class Linked:
    """Some parts, with the table of addresses through which they call one another."""

    def __init__(self, parts: Part, plugin: Plugin | None) -> None:
        load(parts)
        codes = {part: LOADED[part] for part in parts & ~USERS}
        codes |= {part: load_users(part, plugin, get_ident()) for part in parts & USERS if plugin}

        def address_of(hook: hooks.Hook) -> int:
            code = codes.get(vars(hook)["part"])
            return code.address_of(hooks.symbol_of(hook)) if code else address_of(loop.missing_part)

        self.table = np.array([*map(address_of, hooks.TABLE)], np.uint64)
        self.advance: Callable[[int, int], None] = machine.as_advance(address_of(loop.advance))
        self.halts = [code.halt for code in codes.values() if code.halt is not None]


@cache
def linked_in(thread: int, parts: Part, plugin: Plugin | None) -> Linked:
    return Linked(parts, plugin)


def linked(parts: Part, plugin: Plugin | None = None) -> Linked:
    return linked_in(get_ident() if plugin else 0, parts | Part.CORE, plugin)


if __name__ == "__main__":
    compiled = {Part[name]: compile_here(Part[name]) for name in sys.argv[1:]}
    sys.stdout.buffer.write(pickle.dumps(compiled))
