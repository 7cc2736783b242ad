"""How large a batch a core or a GPU should get, by the pace that it has shown in this sweep.

A GPU does many runs at once, each far more slowly than a core. So a batch takes as long as its
longest run, plus a little for each run, and only a large batch is worth sending.
"""

from dataclasses import dataclass

from pipeline.execution.runner import FEWEST_FOR_A_GPU

GPU_BATCH = 4096  # its actor splits it as memory requires
RETRY_FACTOR = 10  # a GPU that seemed too slow is tried again after this many times its last batch
CORE_BATCH_SECONDS = 2.0  # a task costs about 10 ms
CORE_BATCH = 1024  # at most, so that the outcomes on their way take little memory
DRIVER_SECONDS = 0.01  # to allow the driver for each batch, since it serves all the workers


@dataclass
class CorePace:
    """The pace of the core that reported last."""

    rate: float | None = None  # runs a second
    batch_size: int = 1

    def record(self, runs: int, seconds: float, workers: int) -> None:
        """Size the next batch. It grows at most fourfold, since later runs may be slower."""
        self.rate = runs / max(seconds, 1e-6)
        target = max(CORE_BATCH_SECONDS, workers * DRIVER_SECONDS)
        self.batch_size = max(1, min(4 * runs, int(self.rate * target), CORE_BATCH))


@dataclass(frozen=True)
class Load:
    """The runs that remain, and the other devices that share them. Rates are runs a second."""

    waiting: int
    on_other_gpus: int
    gpus: int  # that take a share, this one included
    other_cores_rate: float
    own_core_rate: float | None  # None until some core has finished a run


@dataclass
class GpuPace:
    """The pace of a node's GPUs, from their last batch."""

    batches: int = 0
    longest_run: float = 0.0  # seconds, as are the next two
    per_run: float = 0.0
    retry_at: float = 0.0
    finished_share: float = 1.0  # the other runs timed out, and a core had to do them again

    def record(
        self, runs: int, finished: int, seconds: float, longest_run: float, now: float
    ) -> None:
        self.batches += 1
        self.longest_run = min(longest_run, seconds)
        self.per_run = (seconds - self.longest_run) / runs
        self.finished_share = finished / runs
        # The first batch may have waited for a compiler, so it gets its second try at once.
        self.retry_at = now + (RETRY_FACTOR * seconds if self.batches > 1 else 0)

    def seconds(self, runs: int) -> float:
        return self.longest_run + self.per_run * runs

    def share(self, load: Load) -> int:
        """Return the most runs that it would finish before the other devices finish the rest."""
        left = load.waiting - self.longest_run * load.other_cores_rate
        beside_each = self.per_run * load.other_cores_rate  # runs that the cores do meanwhile
        evenly = (left + load.on_other_gpus) / (load.gpus + beside_each)
        return int(min(GPU_BATCH, left / (1 + beside_each), evenly))

    def batch_size(self, load: Load, now: float) -> int:
        """Return the size of its next batch, or 0 if its actor had better use its core."""
        if load.waiting < FEWEST_FOR_A_GPU:
            return 0
        if not self.batches:
            return FEWEST_FOR_A_GPU
        if load.own_core_rate is None:
            return 0
        size = self.share(load)
        on_its_core = load.own_core_rate * self.seconds(size)
        if size >= FEWEST_FOR_A_GPU and size * self.finished_share > on_its_core:
            return size
        cores_need = load.waiting / (load.other_cores_rate + load.own_core_rate)
        can_retry = now >= self.retry_at and self.seconds(FEWEST_FOR_A_GPU) < cores_need / 2
        return FEWEST_FOR_A_GPU if can_retry else 0
