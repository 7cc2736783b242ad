"""Running a user's file to get the policy that a scenario names as FILE.py:NAME."""

import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from traceback import extract_tb
from types import ModuleType

from gpuacs.errors import InputError, suggestion
from gpuacs.policies.capture import capture, is_policy, signature_of
from gpuacs.policies.code import PolicyCode, cause_of
from gpuacs.policies.writer import MAX_CHARACTERS, is_installed
from gpuacs.text import files
from gpuacs.text.document import Document

MAX_BYTES = files.MIB
STORED_NAME = re.compile(r"policy-[0-9a-f]{12}\.py")  # of the copy in a result's folder
WHAT = {
    "placement": "function",
    "queue": "function or Polars expression",
    "dispatch": "function, or class with a method schedule,",
}
RUN_AS = "gpuacs_policy_file"  # not __main__, so that a script's own work is skipped


def split(given: object) -> tuple[str, str] | None:
    """Split FILE.py:NAME into the file and the name. Return None for anything else."""
    path, _, name = given.rpartition(":") if isinstance(given, str) else ("", "", "")
    is_valid = path.lower().endswith(".py") and "\0" not in path and name.strip().isidentifier()
    return (path, name.strip()) if is_valid else None


def unload_local_modules(names: set[str], folder: str) -> None:
    """Unload those of the named modules that came from a policy's folder.

    They may be edited before the next run, and another folder may have modules of the same names.
    """
    tops = {name.partition(".")[0] for name in names} & names
    own = {top for top in tops if is_in(sys.modules[top], folder) and not is_installed(top)}
    for name in names:
        if name.partition(".")[0] in own:
            del sys.modules[name]


def is_in(module: ModuleType, folder: str) -> bool:
    places = getattr(module, "__path__", None) or [getattr(module, "__file__", None) or ""]
    return any(Path(place).parent == Path(folder) for place in places)


@contextmanager
def running(module: ModuleType, folder: str) -> Iterator[None]:
    """Let a policy's file import from its folder, and send what it prints to stderr."""
    if RUN_AS in sys.modules:
        raise InputError(
            'runs a simulation as it is loaded. Put that under if __name__ == "__main__":'
        )
    sys.modules[RUN_AS] = module
    before, was_off = set(sys.modules), sys.dont_write_bytecode
    sys.dont_write_bytecode = True  # a .pyc file would hide an edit made within the same second
    sys.path.insert(0, folder)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        unload_local_modules(sys.modules.keys() - before, folder)
        sys.dont_write_bytecode = was_off
        with suppress(ValueError):
            sys.path.remove(folder)
        del sys.modules[RUN_AS]


def run_file(path: Path, text: str) -> ModuleType:
    """Run a file as a module. Any error becomes an InputError with its line."""
    module = ModuleType(RUN_AS)
    module.__file__ = str(path)
    try:
        code = compile(text, str(path), "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        cause = getattr(error, "msg", None) or cause_of(error)
        raise InputError(f"{path}:{getattr(error, 'lineno', None) or 1}: {cause}") from None
    with running(module, str(path.parent)):
        try:
            exec(code, vars(module))
        except (Exception, SystemExit) as error:
            if isinstance(error, InputError) and str(error).startswith(str(path)):
                raise
            frames = [
                each for each in extract_tb(error.__traceback__) if each.filename == str(path)
            ]
            cause = error if isinstance(error, InputError) else cause_of(error)
            raise InputError(f"{path}:{frames[-1].lineno}: {cause}") from None
    return module


def load(path: Path, name: str, kind: str) -> PolicyCode:
    """Run a file and return its policy. A result's copy is taken as it is, to keep its hash."""
    limit = 4 * MAX_CHARACTERS if STORED_NAME.fullmatch(path.name) else MAX_BYTES
    text = Document.read(path, limit).text
    found = vars(run_file(path, text))
    if not is_policy(found.get(name), kind):
        others = [each for each, value in found.items() if is_policy(value, kind)]
        advice = f" {suggestion(name, others)}" if others else ""
        raise InputError(f"{path}: has no {WHAT[kind]} named {name}.{advice}")
    locations = {line: f"{path}:{line or name}" for line in range(text.count("\n") + 1)}
    if (stored := PolicyCode(name, text, locations)).file_name == path.name:
        stored.signature = signature_of(found[name], kind)
        return stored
    return capture(found[name], kind, f"{path}:{name}", {str(path): text})
