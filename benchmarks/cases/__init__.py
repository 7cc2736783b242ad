"""The benchmarks by name. Each yields the lines of its results."""

from benchmarks.cases import (
    batch_logs,
    commands,
    elastic,
    fgd,
    gpu_host,
    growth,
    neighbours,
    policies,
    rankings,
    readers,
    released,
    schedules,
    slurm,
    sweeps,
    tuning,
)

ON_ONE_CORE = {
    "schedules": schedules.unchanged,
    "default": rankings.default,
    "large": rankings.large,
    "own": policies.own,
    "locality": policies.locality,
    "retry": policies.retry,
    "easy": batch_logs.easy,
    "slurm": slurm.curie,
    "fgd": fgd.fill,
    "lookahead": fgd.lookahead,
    "scalability": growth.scalability,
    "growth": growth.ten_times,
    "forest": growth.forest,
    "elastic": elastic.batch,
    "optimum": elastic.optimum,
    "migrations": neighbours.migrations,
    "interference": neighbours.interference,
    "gpu_host": gpu_host.host_cost,
    "released": released.side_by_side,
}
ON_ALL_CORES = {
    "start-up": commands.start_up,
    "readers": readers.readers,
    "million": commands.million,
    "sweep": commands.sweep,
    "many-runs": sweeps.many_runs,
    "tune": tuning.weights,
}
