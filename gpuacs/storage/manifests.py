"""The JSON file that says what kind of result a folder holds, and in which format."""

import json
from pathlib import Path

RUN, SWEEP, TUNING = "summary.json", "sweep.json", "tune.json"
MANIFEST_BESIDE = {"scenario.yaml": RUN, "study.yaml": SWEEP, "best.yaml": TUNING}
LAST_OF_0_1 = {RUN: 3, SWEEP: 2, TUNING: 1}  # the newest formats that version 0.1 wrote


def version_of(manifest: Path) -> int | None:
    """Return a manifest's format, or None if there is none that gpuacs wrote."""
    try:
        content = json.loads(manifest.read_bytes())
        return int(content["format_version"]) if "gpuacs_version" in content else None
    except (OSError, ValueError, TypeError, KeyError, OverflowError, RecursionError):
        return None
