"""Which metrics a sweep shows: those that differ, and never a mean wait without its tail."""

from gpuacs.results.metrics import REPORTED
from pipeline.report.capacity import PARTS
from pipeline.report.formatting import OF_FILLS, OF_SERVERS
from pipeline.report.sweep.ranking import CLEAR, OF_GPUS, Comparison, is_of_gpus
from pipeline.report.sweep.work import work_tells_more

MOST_COLUMNS = 7
ENOUGH_COLUMNS = 5  # the minor metrics only fill up to this many
OF_WORK = ("reward_ratio", "acceptance_ratio", "work_ratio", "utility")
COSTS = ("carbon_kg", "energy_cost")
# Any metric that is not named in this file is shown when it differs, before these.
MINOR = (
    *("link_utility", "server_fragmentation", "link_fragmentation", "killed", "makespan"),
    *("cpu_footprint", "ram_footprint", "bandwidth_footprint", "gpu_footprint"),
)
# These say again what another column says.
REDUNDANT = (
    *("requests", "accepted", "rejected", "total_delay", "p50_delay", "p90_delay", "p99_delay"),
    *("engine_seconds", "migration_successes", "migration_failures", "cpu_shed", "penalty_time"),
)


def is_wait(metric: str) -> bool:
    return metric.endswith("_delay") or metric == "mean_bounded_slowdown"


def has(comparison: Comparison, metric: str) -> bool:
    return any(entry.mean(metric) for entry in comparison.entries)


def of_waits(comparison: Comparison) -> list[str]:
    """Return the mean wait, its tail and the slowdown. Older sweeps lack the 95th percentile."""
    is_new = any(entry.mean("p95_delay") is not None for entry in comparison.entries)
    tail = "p95_delay" if is_new else "p90_delay"
    return ["mean_delay", tail, "max_delay", "mean_bounded_slowdown"]


def shown_metrics(comparison: Comparison, most: int = MOST_COLUMNS) -> list[str]:
    """Choose the ranked metric, the waits if any request waited, and then what differs."""
    entries, metric = comparison.entries, comparison.metric

    def tells(name: str) -> bool:
        return has(comparison, name) if len(entries) == 1 else comparison.varies(name, CLEAR)

    has_work = work_tells_more(entry.row for entry in entries)
    work = [name for name in OF_WORK if comparison.varies(name) or tells(name)]
    work = [name for name in work if name != "work_ratio" or has_work]
    if any(entry.mean("acceptance_ratio") not in (None, 1) for entry in entries):
        work = [name for name in OF_WORK if name in work or name == "acceptance_ratio"]
    waits = of_waits(comparison) if has(comparison, "max_delay") else []
    gpus = [*filter(tells, OF_GPUS)] if any(map(is_of_gpus, entries)) else []
    usual = [*waits, *gpus, *work] if is_wait(metric) else [*gpus, *work, *waits]
    usual += filter(comparison.varies, COSTS)
    usual += ["goodput"] * (has(comparison, "interruptions") and tells("goodput"))
    unshown = {*REDUNDANT, *OF_WORK, *(OF_SERVERS if comparison.sweep.is_on_pools else ())}
    unshown.add("gpu_fragmentation")  # outside a GPU study, it is only the idle GPUs
    if not has(comparison, "interruptions"):
        unshown |= {*PARTS}
    if not has(comparison, "throughput"):  # with no slowdown, they only repeat the wait
        unshown |= {"mean_total_time", "p90_total_time"}
    others = [name for name in REPORTED if name not in MINOR and not name.startswith("steady_")]
    shown = dict.fromkeys([metric, *usual])
    for names, room in ((others, most), (MINOR, min(most, ENOUGH_COLUMNS))):
        new = [name for name in names if name not in {*unshown, *shown} and tells(name)]
        shown |= dict.fromkeys(new[: max(0, room - len(shown))])
    is_fill = has(comparison, "gpu_allocation")
    return [name for name in shown if not is_fill or name in (metric, *OF_FILLS)]
