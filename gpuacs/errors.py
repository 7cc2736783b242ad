"""The error for bad input, and the wording that its messages share."""

import json
from collections.abc import Iterable
from difflib import get_close_matches

COPIES: list[str] = []  # the temporary folders that stand for s3://, each with its last slash


def with_urls(text: str) -> str:
    """Return a text in which each local copy of something in S3 is named by its URL."""
    for folder in COPIES:
        text = text.replace(folder, "s3://")
    return text


class InputError(ValueError):
    """Bad input. The message names the place (file, line or key) and the cause."""

    def __str__(self) -> str:
        return with_urls(super().__str__())


class LineError(ValueError):
    """An error on one line of a text. Whoever catches it adds the file's name."""

    def __init__(self, line: int, cause: str) -> None:
        self.line, self.cause = line, cause


def quoted(value: object) -> str:
    """Format a user's value for a message: on one line, in at most 80 characters."""
    try:
        text = json.dumps(value, ensure_ascii=False, default=str, skipkeys=True)
    except RecursionError:
        return "a deeply nested value"
    return text if len(text) <= 80 else f"{text[:77]}..."


def suggestion(word: object, choices: Iterable[str]) -> str:
    """Return a sentence that offers the nearest choice, or else lists them all."""
    by_folded = {choice.lower(): choice for choice in choices}
    if close := get_close_matches(str(word)[:80].lower(), by_folded, n=1, cutoff=0.7):
        return f'Did you mean "{by_folded[close[0]]}"?'
    return f"Choose from: {', '.join(by_folded.values())}."
