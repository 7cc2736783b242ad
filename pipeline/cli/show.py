"""`gpuacs show`."""

import json
import re
import sys
from itertools import takewhile
from pathlib import Path
from typing import Annotated

import typer

from gpuacs.errors import InputError, quoted, suggestion
from pipeline.cli import terminal

KINDS = {"scenario": "Scenarios", "study": "Studies"}
RELATIVE_PATH = re.compile(r"(?<=[ \[])\.\./[\w./-]+")  # as shipped files write them


def show(
    name: Annotated[
        str | None,
        typer.Argument(metavar="NAME", help="A shipped scenario or study. Without it, list them."),
    ] = None,
) -> None:
    """Print a shipped scenario or study, to copy and edit.

    For example: gpuacs show quickstart > mine.yaml
    """
    from gpuacs.scenario.sources import shipped

    files = {f"{kind}/{stem}": path for kind in KINDS for stem, path in shipped(kind).items()}
    if name is None:
        list_shipped({key: path.read_text("utf-8") for key, path in files.items()})
        return
    if not (found := [key for key in files if name in (key, key.partition("/")[2])]):
        advice = suggestion(name, dict.fromkeys(key.partition("/")[2] for key in files))
        raise InputError(f"{quoted(name)} is not a shipped scenario or study. {advice}")
    if len(found) > 1:
        terminal.note(f"This is the study. For the scenario, use gpuacs show {found[0]}.")
    sys.stdout.buffer.write(movable(files[found[-1]]).encode())  # UTF-8, on any terminal


def movable(path: Path) -> str:
    """Return a shipped file's text with its paths made absolute, so that it runs in any folder."""

    def absolute(found: re.Match[str]) -> str:
        return json.dumps(str((path.parent / found[0]).resolve()), ensure_ascii=False)

    return RELATIVE_PATH.sub(absolute, path.read_text("utf-8"))


def purpose(text: str) -> str:
    """Return the first sentence of the comment with which a shipped file begins."""
    comment = " ".join(
        line[1:].strip() for line in takewhile(lambda s: s[:1] == "#", text.split("\n"))
    )
    return re.split(r"(?<=[.?]) ", comment)[0]


def list_shipped(texts: dict[str, str]) -> None:
    width = max(len(key.partition("/")[2]) for key in texts)
    for kind, heading in KINDS.items():
        terminal.say(f"{heading}:")
        for key, text in texts.items():
            if key.startswith(kind):
                terminal.say(f"  {key.partition('/')[2]:<{width}}  {purpose(text)}")
    terminal.say("To copy one: gpuacs show NAME > mine.yaml")
