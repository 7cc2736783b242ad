class PipelineError(RuntimeError):
    """The work cannot go on, though its input is good."""


def gist(error: object) -> str:
    """The first line of another library's message, cut short."""
    line = str(error).strip().partition("\n")[0] or type(error).__name__
    return line if len(line) <= 400 else f"{line[:397]}..."
