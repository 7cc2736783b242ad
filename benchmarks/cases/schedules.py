"""A fixed set of scenarios, whose schedules no optimisation may change."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path

from benchmarks.measure import ResultLine, expect
from gpuacs import simulate

BUSY = {"datacenter.k": 4, "workload": {"requests": 5000, "runtime_factor": [0.5, 1.1]}}
TIGHT = {"datacenter.k": 6, "workload": {"requests": 2000, "bandwidth": ["1Mbps", "150Mbps"]}}
LARGE = {"datacenter.k": 20, "workload": {"requests": 40_000, "arrival_window": 250}}
SCENARIOS = {
    **{name: {"scheduler.placement": name} for name in ("ahp", "topsis", "best_fit", "worst_fit")},
    **{
        f"busy {name}": BUSY | {"scheduler.dispatch": name} for name in ("greedy", "strict", "easy")
    },
    **{f"tight {name}": TIGHT | {"scheduler.dispatch": name} for name in ("easy", "reserve")},
    "busy saf_max": BUSY | {"scheduler": {"queue": "saf_max", "placement": "first_fit"}},
    "tight shortest": TIGHT | {"scheduler": {"routing": "shortest", "placement": "ahp_published"}},
    "large topsis": LARGE | {"scheduler.placement": "topsis"},
    "large groups": LARGE | {"scheduler.groups": "mcl"},
}
RETRIED = ("topsis", "tight easy", "tight reserve", "tight shortest")
SCENARIOS = {
    **{name: each | {"scheduler.on_no_route": "give_up"} for name, each in SCENARIOS.items()},
    **{f"{name}, retried": SCENARIOS[name] for name in RETRIED},
}


def digest(scenario: dict[str, object]) -> str:
    result = simulate(scenario)
    decisions = (
        result.requests["status", "start", "order"],
        result.containers["server", "cpu", "ram_gb"],
        result.links["bandwidth_mbps", "path"],
    )
    return hashlib.sha256(repr([table.rows() for table in decisions]).encode()).hexdigest()[:16]


def unchanged() -> Iterator[ResultLine]:
    """Compare each schedule with its recorded digest.

    Those with `give_up` were recorded without any of the shortcuts in the queue or in the scans.
    """
    recorded = json.loads(Path(__file__).with_suffix(".json").read_text())
    for name, scenario in SCENARIOS.items():
        expect(f'The schedule of "{name}"', digest(scenario), recorded[name])
    yield ResultLine(f"The schedules of {len(SCENARIOS)} fixed scenarios", "unchanged")
