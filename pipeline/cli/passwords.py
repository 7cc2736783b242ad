"""Keeping the password of a tracking URI out of process lists, and out of printed commands."""

import shlex
import sys

from setproctitle import setproctitle

from pipeline.tracking.store import VARIABLE, TrackingStore

OPTION = "--tracking-uri"


def without_option(arguments: list[str]) -> list[str]:
    """Return a command line without its tracking URI."""
    return [
        argument
        for previous, argument in zip(["", *arguments], arguments, strict=False)
        if OPTION not in (previous, argument.partition("=")[0])
    ]


def hide_password(option: str | None) -> None:
    """Take a URI with a password out of this process's title, which `ps` shows and Ray logs."""
    if option and TrackingStore(option).has_password:
        setproctitle(shlex.join(without_option(sys.orig_argv)))


def printable_command(arguments: list[str], option: str | None) -> str:
    """Return a gpuacs command that uses the same store, without showing a password."""
    command = shlex.join(["gpuacs", *without_option(arguments)])
    if not option:
        return command
    if (store := TrackingStore.of(option)).has_password:
        return f"{command}  # with {VARIABLE} set to {store}"
    return f"{command} {OPTION} {shlex.quote(store.uri)}"
