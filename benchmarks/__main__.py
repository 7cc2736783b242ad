"""Run the benchmarks. Exits 1 if a result differs from its reference, but not if it is slow."""

import argparse
import json
import os
import sys
from contextlib import nullcontext

from benchmarks.cases import ON_ALL_CORES, ON_ONE_CORE
from benchmarks.measure import one_core
from gpuacs.backends.machine import processor

CASES = ON_ONE_CORE | ON_ALL_CORES

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("cases", nargs="*", metavar="CASE", help=f"{', '.join(CASES)}; default: all")
parser.add_argument("--json", action="store_true", help="print one JSON object at the end")
arguments = parser.parse_args()
chosen = arguments.cases or list(CASES)
if unknown := set(chosen) - set(CASES):
    parser.error(f"no such case: {', '.join(sorted(unknown))}")

os.environ.pop("RAY_ADDRESS", None)  # the figures are of this machine
out, values = sys.stderr if arguments.json else sys.stdout, {}
print(f"Processor: {processor()[0]}, {os.cpu_count()} cores", file=out)
for name in chosen:
    with one_core() if name in ON_ONE_CORE else nullcontext():
        for line in CASES[name]():
            print(line, file=out, flush=True)
            values |= line.values or {line.what: line.measured}
if arguments.json:
    print(json.dumps(values, indent=2))
