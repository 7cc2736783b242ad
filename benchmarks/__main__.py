"""Exits 1 if a result differs from its reference. A missed target is printed, not an error."""

import argparse

from benchmarks.cases import CASES
from benchmarks.measure import one_core
from gpuacs.backends.machine import processor

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("cases", nargs="*", metavar="CASE", help=f"{', '.join(CASES)}; default: all")
chosen = parser.parse_args().cases or list(CASES)
if unknown := set(chosen) - set(CASES):
    parser.error(f"no such case: {', '.join(sorted(unknown))}")

print(f"One core of a {processor()[0]} processor")
with one_core():
    for name in chosen:
        for finding in CASES[name]():
            print(finding, flush=True)
