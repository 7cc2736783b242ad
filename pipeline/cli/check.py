"""`gpuacs check`."""

from pathlib import Path
from typing import Annotated

import typer

from pipeline.cli import terminal

NOUNS = {
    "requests": "request",
    "containers": "container",
    "links": "link",
    "servers": "server",
    "network": "physical link",
}


def check(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A folder that `gpuacs run --out` wrote.")
    ],
) -> None:
    """Audit a run's schedule and metrics, from its files alone."""
    from gpuacs.audit.checks import audit
    from pipeline.wording import counted

    result = audit(folder)
    sizes = ", ".join(counted(result.rows[table], noun) for table, noun in NOUNS.items())
    terminal.say(f"{folder}: {sizes}\n")
    for finding in result.findings:
        verdict = "skipped" if finding.count is None else "FAILED" if finding.count else "ok"
        terminal.say(f"{verdict:<9}{finding.check:<10}{finding.claim}")
        for example in finding.examples:
            terminal.say(f"{'':<9}- {example}")
        if more := (finding.count or 0) - len(finding.examples):
            terminal.say(f"{'':<9}  and {more:,} more")
    if result.violations:
        terminal.say(f"\nThe result is not sound: {counted(result.violations, 'violation')}.")
        raise typer.Exit(1)
    terminal.say("\nThe result is sound.")
