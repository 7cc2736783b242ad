"""Telling the user, ever more rarely, that nothing is running and why."""

import logging
from collections.abc import Collection
from time import monotonic

from pipeline.execution.actor import Actor, Stage

log = logging.getLogger("gpuacs")

LOOK_SECONDS = 1.0  # between looks at the actors and the cluster's nodes
PATIENCE_SECONDS = 30.0  # before the first word
LONGEST_QUIET_SECONDS = 600.0  # between two


class Stall:
    def __init__(self, backend: str) -> None:
        self.wanted = "GPU" if backend == "gpu" else "core"
        self.worked_at, self.patience = monotonic(), PATIENCE_SECONDS

    def cause(self, stages: set[Stage]) -> str:
        if Stage.STARTING in stages:
            return "workers are starting, and may be compiling the engine"
        if Stage.WORKING in stages:
            return "the workers do not answer"
        return f"the cluster has no free {self.wanted}"

    def look_at(self, called: Collection[Actor]) -> None:
        since = monotonic() - LOOK_SECONDS - PATIENCE_SECONDS
        if any(actor.batch and actor.called_at > since for actor in called):
            self.worked_at, self.patience = monotonic(), PATIENCE_SECONDS
        elif (waited := monotonic() - self.worked_at) > self.patience:
            self.patience += min(self.patience, LONGEST_QUIET_SECONDS)
            why = self.cause({actor.stage for actor in called})
            log.warning("No worker has run anything for %.0f s: %s. Still waiting.", waited, why)
