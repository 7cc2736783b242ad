"""`gpuacs inspect`: describe an input file."""

import json
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from gpuacs.errors import InputError
from pipeline.cli import options, terminal

SPANS = (("days", 86400), ("hours", 3600), ("minutes", 60))


def inspect(
    files: Annotated[
        list[str],
        typer.Argument(
            metavar="FILE",
            help="A workload, a data centre file, a slurm.conf, faults or a series. "
            "Several sacct exports, tables or manifests are read as one workload.",
        ),
    ],
    settings: options.Settings = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the description as JSON.")] = False,
    as_scenario: Annotated[
        bool,
        typer.Option("--scenario", help="Print only a log's inferred site, as a scenario to save."),
    ] = False,
) -> None:
    """Describe an input file.

    Shows what gpuacs reads in it, what it skips and what it assumes, and the site that it infers
    from a log. Nothing is simulated.
    """
    from gpuacs.inputs import inspection
    from gpuacs.scenario.layers import layer_of_options

    facts = inspection.inspect(files, layer_of_options(settings or []))
    if as_scenario and "scenario" not in facts:
        raise InputError(
            f"{files[0]}: has no site to print. One is inferred from a log with recorded starts. "
            "For SWF or a table, add --set site=infer."
        )
    if as_scenario:
        print(as_yaml(facts["scenario"]), end="")
        return
    if as_json:
        print(json.dumps(facts, indent=2))
        return
    for label, text in lines(facts):
        terminal.say(f"{label:<14}{text}")
    if "scenario" in facts:
        terminal.say(
            "\n# This scenario replays it. To save it for editing, add --scenario > site.yaml"
        )
        print(as_yaml(facts["scenario"]), end="")


def as_yaml(scenario: dict[str, Any]) -> str:
    """Write a scenario with a line for each partition, cap and outage."""
    import yaml

    from gpuacs.text.yaml12 import Dumper

    return yaml.dump(
        scenario,
        Dumper=Dumper,
        default_flow_style=None,
        width=2**20,
        allow_unicode=True,
        sort_keys=False,
    )


def span(seconds: float) -> str:
    """Format a time in seconds, followed by a larger unit if one fits."""
    from pipeline.report.formatting import figure

    longer = (f" ({figure(seconds / size)} {unit})" for unit, size in SPANS if seconds >= 2 * size)
    return f"{figure(seconds)} s{next(longer, '')}"


def resources(cpu: float, ram_gb: float, gpu: float) -> str:
    from pipeline.report.formatting import figure

    named = ((cpu, "cores"), (ram_gb, "GB of memory"), (gpu, "GPUs"))
    return ", ".join(f"{figure(amount)} {unit}" for amount, unit in named if amount) or "nothing"


def lines(facts: dict[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield the label and the text of each line to print."""
    from pipeline.report.formatting import counted

    def listed(label: str, texts: list[str]) -> Iterator[tuple[str, str]]:
        return (("" if place else label, text) for place, text in enumerate(texts))

    skipped = facts["skipped"]
    yield "Format", f"{facts['format']}: {facts['description']}"
    yield (
        "Rows",
        f"{facts['rows']:,} read, {facts['used']:,} used, {sum(skipped.values()):,} skipped",
    )
    yield from listed("Skipped", [f"{count:,} {reason}" for reason, count in skipped.items()])
    yield from listed("Assumed", facts["assumed"])
    if facts["kind"] == "series":
        begins = f", from {facts['begins']}" if facts["begins"] else ""
        yield "Time span", span(facts["time_span"]) + begins
        yield "Values", "{least:,.5g} to {most:,.5g}, with a mean of {mean:,.5g}".format(**facts)
        return
    if facts["kind"] == "faults":
        yield "Faults", f"{facts['faults']:,}, on {facts['units']:,} servers, switches or links"
        yield "Time span", span(facts["time_span"])
        if facts["mtbf"]:
            yield "MTBF", f"{span(facts['mtbf'])} for each of {counted(facts['servers'], 'server')}"
            yield "Down", f"{facts['down_share']:.2%} of their time"
        elif not facts["servers"]:
            yield "MTBF", "needs --set failures.trace_servers=N, the servers that it watched"
        return
    links = counted(facts["links"], "link")
    if facts["kind"] == "datacenter":
        yield "Servers", f"{facts['servers']:,}, with {links}"
        yield "Capacity", resources(facts["cpu"], facts["ram_gb"], facts["gpu"])
        if policies := facts.get("scheduler"):
            yield "Scheduler", ", ".join(f"{key}: {name}" for key, name in policies.items())
        return
    containers = counted(facts["containers"], "container")
    yield "Requests", f"{facts['requests']:,}, with {containers} and {links}"
    if jobs := facts["elastic_jobs"]:
        yield "", f"including {counted(jobs, 'elastic job')} of {counted(facts['vms'], 'VM')}"
    yield "Time span", span(facts["time_span"])
    if facts["time_span"]:
        means = resources(facts["offered_cpu"], facts["offered_ram_gb"], facts["offered_gpu"])
        yield "Offered load", f"{means} on average"
    if facts["offered_load"] is not None:
        yield "", f"{facts['offered_load']:.1%} of its machine's {facts['machine_cpu']:,} cores"
    if "site" in facts:
        yield "Site", facts["site"]
