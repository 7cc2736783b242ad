"""Ray and its actors, started when the first run is missing and kept until they are dismissed."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING

from gpuacs.backends import cpu
from gpuacs.inputs import Inputs
from gpuacs.simulation.preparation import parts_needed
from pipeline.execution import cluster
from pipeline.store.index import RunIndex
from pipeline.study.model import Study

if TYPE_CHECKING:
    from pipeline.execution.pool import Pool


@dataclass
class Executor:
    study: Study  # it decides the time limit, and which parts of the engine are compiled ahead
    inputs: Inputs
    address: str | None
    workers: int | None
    backend: str
    pool: "Pool | None" = None
    connection: ExitStack | None = None

    def hired(self) -> "Pool":
        if self.pool:
            return self.pool
        scenarios = [each.scenario for each in self.study.configurations]
        parts = parts_needed(self.inputs, scenarios)
        if not self.address:  # here, where the user can be told that it is compiling
            cpu.prepare(parts)
        if not self.connection:
            self.connection = ExitStack()
            self.connection.enter_context(
                cluster.connection(self.address, self.workers, self.inputs.nbytes)
            )
        from pipeline.execution.pool import Pool  # Ray reads its settings when imported

        limits = self.study.time_limit, self.workers
        self.pool = Pool(self.inputs, self.backend, parts, *limits, self.study.is_timing)
        return self.pool

    def run_missing(
        self, run_index: RunIndex, watch: Callable[[bool], None], has_more: bool = False
    ) -> None:
        """Do the missing runs. If there is more to come, actors that run out of work stay.

        `watch` is called at least every second, and told whether runs were just committed.
        """
        if run_index.done == run_index.study.runs:
            return
        try:
            for ended in self.hired().outcomes(
                run_index.missing(), run_index.study.scenario, has_more
            ):
                watch(run_index.add(ended))
        finally:
            run_index.commit()

    def stop_workers(self) -> None:
        """The next actors get the inputs as they are then."""
        if pool := self.pool:
            self.pool = None
            pool.close()

    def close(self) -> None:
        with self.connection or ExitStack():
            self.connection = None
            self.stop_workers()
