"""Check this machine's GPU against its CPU, and time it. Results are written as they come."""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from time import monotonic

from gpuacs.backends import gpu
from gpuacs.backends.gpu_shapes import SHAPES
from gpuacs.gpucheck.steps import Step, steps
from gpuacs.gpucheck.table import Result, as_markdown, outcome
from gpuacs.gpucheck.timing import TooSlowError, process_pool
from gpuacs.storage.atomic import write_atomically


def attempt(step: Step, deadline: float) -> Result:
    """Do a step if there is time left. A failure is a result too, so that later steps go on."""
    began = monotonic()
    try:
        found = step.do(deadline - began) if began < deadline else {"skipped": "no time was left"}
    except (TooSlowError, subprocess.TimeoutExpired) as error:
        found = {"skipped": str(error)}
    except Exception as error:  # drivers and compilers raise many kinds
        found = {"error": f"{type(error).__name__}: {error}"}
    return {"kind": step.kind, "name": step.name, **found, "seconds": monotonic() - began}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m gpuacs.gpucheck", description=__doc__)
    add = parser.add_argument
    add("--out", type=Path, default=Path("gpucheck"), help="the folder for the results")
    add("--minutes", type=float, default=9, help="start no step after this long")
    add("--size", type=float, default=1, help="scale the timed sweeps' requests and runs")
    add("--shapes", type=int, nargs="+", choices=SHAPES, default=[*SHAPES], help="threads a run")
    arguments = parser.parse_args()
    deadline, results = monotonic() + 60 * arguments.minutes, list[Result]()
    try:
        gpu.cupy_module()
        arguments.out.mkdir(parents=True, exist_ok=True)
    except (gpu.NoGpuError, OSError) as error:
        print(error, file=sys.stderr)
        return 2
    with process_pool() as pool:
        for step in steps(pool, arguments.size, arguments.shapes):
            results.append(result := attempt(step, deadline))
            print(f"{step.kind}, {step.name}: {outcome(result)}", file=sys.stderr, flush=True)
            write_atomically(arguments.out / "results.json", json.dumps(results, indent=1).encode())
            write_atomically(arguments.out / "results.md", as_markdown(results).encode())
    print(as_markdown(results), end="")
    return int(any("error" in each for each in results))


if __name__ == "__main__":
    sys.exit(main())
