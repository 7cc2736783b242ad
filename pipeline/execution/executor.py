"""The executor, through which a sweep or a search has its missing runs done."""

import socket
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from gpuacs.backends import cpu
from gpuacs.backends.cache import source_digest
from gpuacs.errors import InputError
from gpuacs.inputs import Inputs
from gpuacs.simulation.preparation import Preparer, parts_needed
from pipeline.execution import cluster, jobs
from pipeline.execution.driver import DriverProcess, driver_process
from pipeline.execution.runner import WorkerSettings
from pipeline.store.index import RunIndex
from pipeline.store.receipts import Receipt
from pipeline.study.model import Study

if TYPE_CHECKING:
    from pipeline.execution.dispatcher import Dispatcher


@dataclass
class Executor:
    """Starts Ray when the first run is missing, and keeps it until `close`."""

    study: Study  # it decides the time limit, and which parts of the engine are compiled ahead
    inputs: Inputs
    address: str | None
    workers: int | None
    backend: str
    dispatcher: "Dispatcher | DriverProcess | None" = None
    has_sent_inputs: bool = False
    cleanup: ExitStack = field(default_factory=ExitStack)

    def run_missing(
        self, run_index: RunIndex, watch: Callable[[bool], None], has_more: bool = False
    ) -> None:
        """Do the runs that an index lacks, and add their outcomes to it.

        Args:
            run_index: The runs of a study, and which of them are done.
            watch: Called at least every second, with whether runs were just committed.
            has_more: Whether another call will follow. If so, idle actors keep their GPUs.
        """
        if run_index.done == run_index.study.runs:
            return
        settings = None if self.has_sent_inputs else self.worker_settings()
        self.dispatcher, self.has_sent_inputs = self.dispatcher or self.start(), True
        runs, scenario_of = run_index.missing(), run_index.study.scenario
        try:
            for finished in self.dispatcher.run(runs, scenario_of, settings, has_more):
                watch(run_index.add(finished))
        finally:
            run_index.commit()

    def worker_settings(self) -> WorkerSettings:
        parts = parts_needed(
            Preparer(self.inputs), [each.scenario for each in self.study.configurations]
        )
        # Compile here, where the user can be told of it. Only to look would load LLVM, at 50 MB.
        compiled = Receipt.of(source_digest(), parts, socket.gethostname(), cpu.jit_is_off())
        if not (self.address or compiled.exists()):
            cpu.prepare(parts)
            compiled.write()
        limit, may_feed = self.study.time_limit, self.workers is None
        return WorkerSettings(
            self.inputs, parts, limit, self.backend, may_feed, self.study.percents
        )

    def start(self) -> "Dispatcher | DriverProcess":
        """Start a dispatcher: in this process if it has joined a Ray, and otherwise in a child."""
        options = self.backend, self.workers, self.study.is_timing
        if not jobs.is_connected():
            driver = driver_process(self.address, *options, self.inputs.nbytes)
            return self.cleanup.enter_context(driver)
        if self.address:
            raise InputError("address: this process is already connected to a Ray")
        from pipeline.execution.dispatcher import Dispatcher  # it imports Ray

        cluster.log_resources("the Ray that this process has joined")
        return self.cleanup.enter_context(closing(Dispatcher(*options)))

    def resend_inputs(self) -> None:
        """Have the next call send the inputs again, because they have grown."""
        self.has_sent_inputs = False

    def close(self) -> None:
        """Stop all work, and the private Ray if there is one."""
        self.dispatcher, self.has_sent_inputs = None, False
        self.cleanup.close()
