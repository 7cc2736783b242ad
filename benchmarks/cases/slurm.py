"""A large site's log under Slurm's rules, against the pace that FastSim's authors publish."""

import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from time import perf_counter

from benchmarks.cases.commands import peak_bytes
from benchmarks.measure import ResultLine, at_most, speedup
from gpuacs import simulate

CURIE = "swf/CEA-Curie-2011-2.1-cln.swf.gz"
FASTSIM_JOBS_A_SECOND = 23
CONF = """
SelectTypeParameters=CR_CPU
PriorityType=priority/multifactor
PriorityWeightFairshare=10000
PriorityWeightAge=1000
PriorityWeightJobSize=1000
NodeName=n[0001-5832] CPUs=16
PartitionName=batch Nodes=ALL Default=YES
"""


def curie() -> Iterator[ResultLine]:
    """Time the whole command on Curie's log, with fair share and Slurm's default backfilling."""
    if not (data := os.environ.get("GPUACS_TEST_DATA")):
        yield ResultLine(
            "Slurm on Curie", f"skipped: GPUACS_TEST_DATA must name a folder with {CURIE}"
        )
        return
    with tempfile.TemporaryDirectory() as folder:
        (conf := Path(folder, "slurm.conf")).write_text(CONF)
        log = Path(data, CURIE)
        simulate({"workload": {"trace": log, "first": 10}, "slurm.conf": conf})  # to compile
        run, out = ("run", "--trace", str(log), "--set", f"slurm.conf={conf}"), f"{folder}/out"
        began = perf_counter()
        peak, seconds = peak_bytes(*run), perf_counter() - began
        peak_bytes(*run, "--out", out)
        of_report = peak_bytes("report", out)
    yield speedup("Slurm on Curie, against FastSim", seconds, 312_826 / FASTSIM_JOBS_A_SECOND, 200)
    yield at_most("  peak memory", peak / 1e9, " GB", 2)
    yield at_most("  peak memory of its report", of_report / 1e9, " GB", 2)
