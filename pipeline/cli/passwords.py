"""Keeping the password of a tracking URI out of process lists, and out of printed commands."""

import os
import shlex
import sys

from pipeline.tracking.store import VARIABLE, TrackingStore

OPTION = "--tracking-uri"
MOVED = "GPUACS_URI_WAS_AN_OPTION"


def without_option(arguments: list[str]) -> list[str]:
    before = ["", *arguments]
    return [
        argument
        for previous, argument in zip(before, arguments, strict=False)
        if OPTION not in (previous, argument.partition("=")[0])
    ]


def hide(given: str | None) -> None:
    """Start again with the URI in the environment: anyone can read arguments. Ray logs them."""
    rest = without_option(sys.orig_argv)
    if given and TrackingStore(given).has_password and rest != sys.orig_argv and os.name == "posix":
        TrackingStore.of(given)  # a fault in it is told as the option's
        os.execve(
            sys.executable, [sys.executable, *rest[1:]], os.environ | {VARIABLE: given, MOVED: "1"}
        )


def command(arguments: list[str], given: str | None, store: TrackingStore) -> str:
    """A gpuacs command on the same store, as a user can type it."""
    typed = shlex.join(["gpuacs", *without_option(arguments)])
    if store.has_password and (given or MOVED in os.environ):
        return f"{typed}  # with {VARIABLE} set to {store}"
    return f"{typed} {OPTION} {shlex.quote(store.uri)}" if given else typed
