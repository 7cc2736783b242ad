class PipelineError(RuntimeError):
    """The work cannot go on, though its input is good."""
