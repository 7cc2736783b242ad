"""The check's findings as Markdown, ready for the manual."""

from collections.abc import Iterable, Sequence
from typing import Any

Result = dict[str, Any]


def table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [titles, ["---"] * len(titles), *rows]
    return "".join(f"| {' | '.join(cells)} |\n" for cells in lines) if len(lines) > 2 else ""


def outcome(result: Result) -> str:
    """Say in a few words how a step ended."""
    if "error" in result:
        return "FAILED: " + " ".join(result["error"].replace("|", "/").split())[:200]
    return f"skipped: {result['skipped']}" if "skipped" in result else "passed"


def rate_row(found: Result) -> list[str]:
    rates = (f"{found[device]:,.1f}" for device in ("one_core", "all_cores", "gpu"))
    ratios = (f"{found['gpu'] / found[device]:.3g}×" for device in ("one_core", "all_cores"))
    return [found["name"], f"{found['runs']:,}", *rates, *ratios, f"{found['packing_share']:.0%}"]


def as_markdown(results: Sequence[Result]) -> str:
    def measured(kind: str) -> list[Result]:
        return [each for each in results if each["kind"] == kind and outcome(each) == "passed"]

    machine = "".join(
        "{gpu} with {cores} cores of {processor}; gpuacs {gpuacs}, CuPy {cupy}, numba-cuda "
        "{numba-cuda}.\n".format_map(each)
        for each in measured("machine")
    )
    devices = "One core, runs/s", "All cores, runs/s", "GPU, runs/s"
    titles = "Sweep", "Runs", *devices, "Against one core", "Against all cores", "Packing"
    shapes = ([e["sweep"], str(e["threads"]), f"{e['gpu']:,.1f}"] for e in measured("shape"))
    steps = ([e["kind"], e["name"], outcome(e), f"{e['seconds']:.0f}"] for e in results)
    sections = (
        machine,
        table(titles, map(rate_row, measured("rate"))),
        table(("Sweep", "Threads for each run", "GPU, runs/s"), shapes),
        table(("Step", "Of", "Outcome", "Seconds"), steps),
    )
    return "\n".join(filter(None, sections))
