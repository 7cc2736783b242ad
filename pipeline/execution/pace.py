"""How much work a GPU should get, by the pace that it has shown in this sweep.

A GPU does many runs at once, each far more slowly than a core. So a batch takes as long as its
longest run, plus a little for each run, and only a large batch is worth sending.
"""

from dataclasses import dataclass

from pipeline.execution.runner import FEWEST_FOR_A_GPU

GPU_BATCH = 4096  # its actor splits it as memory requires
REST = 10  # times its last batch's seconds, after which a GPU that seemed too slow is tried again


@dataclass(frozen=True)
class Demand:
    """What there is to do, and who else is there to do it. Rates are runs a second."""

    waiting: int
    on_other_gpus: int
    gpus: int  # that take a share, this one included
    other_cores_rate: float
    own_core_rate: float | None  # None until some core has finished a run


@dataclass
class GpuPace:
    batches: int = 0
    longest_run: float = 0.0  # seconds, as are the next two
    per_run: float = 0.0
    retry_at: float = 0.0
    finished_share: float = 1.0  # the other runs timed out, and a core had to do them again

    def note(
        self, runs: int, finished: int, seconds: float, longest_run: float, now: float
    ) -> None:
        self.batches += 1
        self.longest_run = min(longest_run, seconds)
        self.per_run = (seconds - self.longest_run) / runs
        self.finished_share = finished / runs
        # The first batch may have waited for a compiler, so it gets its second try at once.
        self.retry_at = now + (REST * seconds if self.batches > 1 else 0)

    def seconds(self, runs: int) -> float:
        return self.longest_run + self.per_run * runs

    def share(self, demand: Demand) -> int:
        """The most runs that it would finish before the other devices finish the rest."""
        left = demand.waiting - self.longest_run * demand.other_cores_rate
        beside_each = self.per_run * demand.other_cores_rate  # runs that the cores do meanwhile
        evenly = (left + demand.on_other_gpus) / (demand.gpus + beside_each)
        return int(min(GPU_BATCH, left / (1 + beside_each), evenly))

    def batch_size(self, demand: Demand, now: float) -> int:
        """The size of its next batch, or 0 if its actor had better use its core."""
        if demand.waiting < FEWEST_FOR_A_GPU:
            return 0
        if not self.batches:
            return FEWEST_FOR_A_GPU
        if demand.own_core_rate is None:
            return 0
        size = self.share(demand)
        on_its_core = demand.own_core_rate * self.seconds(size)
        if size >= FEWEST_FOR_A_GPU and size * self.finished_share > on_its_core:
            return size
        cores_need = demand.waiting / (demand.other_cores_rate + demand.own_core_rate)
        can_retry = now >= self.retry_at and self.seconds(FEWEST_FOR_A_GPU) < cores_need / 2
        return FEWEST_FOR_A_GPU if can_retry else 0
