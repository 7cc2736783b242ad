"""`gpuacs check`: verify stored results."""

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
    given: Annotated[
        str, typer.Argument(metavar="DIR", help="A folder written by run --out, sweep or tune.")
    ],
) -> None:
    """Check that stored results are undamaged and valid.

    Every file is compared with its checksum. For a single run, the schedule and the metrics are
    also audited, from the stored tables alone.
    """
    from gpuacs.results.folder import damaged_files, kinds_in
    from gpuacs.storage import urls
    from gpuacs.storage.checksums import damage_to
    from gpuacs.storage.manifests import RUN
    from pipeline.report.formatting import counted

    folder = urls.reading(given)
    for path in (damaged := damaged_files(folder)):
        terminal.note(damage_to(path))
    kinds, violations = kinds_in(folder), 0
    if RUN in kinds or not kinds:
        violations = audit_run(folder)
    else:
        damaged += check_sweep(folder, has_sound_tables=not damaged)
    if violations or damaged:
        changed = counted(len(damaged), "damaged or changed file")
        cause = counted(violations, "violation") if violations else changed
        terminal.say(f"\nThe result is not sound: {cause}.")
        raise typer.Exit(1)
    terminal.say("\nThe result is sound.")


def check_sweep(folder: Path, has_sound_tables: bool) -> list[Path]:
    """Print the checks of a sweep or a tuning, and return the damaged files in its parts/."""
    from gpuacs.results.upgrades import has_checksums
    from gpuacs.storage.checksums import damage_to
    from pipeline.report.formatting import counted
    from pipeline.report.stored import read_sweep, result_in
    from pipeline.store.parts import damaged_parts

    for path in (damaged := damaged_parts(folder)):
        terminal.note(damage_to(path))
    if damaged or not has_sound_tables:
        return damaged
    runs = counted(len(read_sweep(result_in(folder)).runs), "run")
    terminal.say(f"{folder}: {runs}\n")
    if has_checksums(folder):
        terminal.say(f"{'ok':<9}{'files':<10}every file matches its checksum")
    else:
        terminal.say(f"{'skipped':<9}{'files':<10}the tables open, but have no checksums")
    terminal.say(
        f"{'skipped':<9}{'schedules':<10}a sweep keeps none: to audit a run, repeat it with "
        "`gpuacs run --out`"
    )
    return []


def audit_run(folder: Path) -> int:
    """Print the audit, and return the number of violations."""
    from gpuacs.audit.checks import audit
    from pipeline.report.formatting import counted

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
    for metric, reason in result.unchecked.items():
        terminal.say(f"{'skipped':<9}{'metric':<10}{metric} is unchecked, since {reason}")
    return result.violations
