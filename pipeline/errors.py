"""The error for work that fails through no fault of its input."""


class PipelineError(RuntimeError):
    """The work cannot go on, though its input is valid."""


def gist(error: object) -> str:
    """Return the first line of another library's message, cut to 400 characters."""
    line = str(error).strip().partition("\n")[0] or type(error).__name__
    return line if len(line) <= 400 else f"{line[:397]}..."
