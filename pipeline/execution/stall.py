"""Telling the user, ever more rarely, that nothing is running and why."""

import logging
from time import monotonic

log = logging.getLogger("gpuacs")

PATIENCE_SECONDS = 30.0  # before the first warning
LONGEST_QUIET_SECONDS = 600.0  # between two warnings


class StallWarning:
    def __init__(self) -> None:
        self.worked_at, self.patience = monotonic(), PATIENCE_SECONDS

    def reset(self) -> None:
        """Record that a worker is running something."""
        self.worked_at, self.patience = monotonic(), PATIENCE_SECONDS

    def warn_if_due(self, cause: str) -> None:
        if (waited := monotonic() - self.worked_at) > self.patience:
            self.patience += min(self.patience, LONGEST_QUIET_SECONDS)
            log.warning("No worker has run anything for %.0f s: %s. Still waiting.", waited, cause)
