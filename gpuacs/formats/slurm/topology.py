"""topology.conf: the switches by which Slurm chooses a job's nodes."""

from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from gpuacs.datacenter.arrays import MAX_CABLES
from gpuacs.errors import quoted
from gpuacs.formats.slurm.keys import Keys, Settings, host_names
from gpuacs.formats.slurm.lines import Line

SWITCH = Keys({"SwitchName": str, "Nodes": host_names, "Switches": host_names}, "", "LinkSpeed")
OTHER_LAYOUTS = ("blockname", "blocksizes", "ringname")


class Switch(NamedTuple):
    name: str
    level: int  # 0 for a leaf
    children: tuple[str, ...]  # a leaf's are nodes, and any other's are switches


def read_switches(lines: Iterable[Line], unknown: list[str]) -> list[Switch]:
    """Return the switches level by level from the leaves, each level in the file's order."""
    given: dict[str, tuple[Line, Settings]] = {}
    links = 0
    for line in lines:
        pairs, switch = line.pairs(), Settings()
        if pairs[0][0].lower() in OTHER_LAYOUTS:
            continue
        with line.blamed():
            for key, text in pairs:
                switch |= SWITCH.read(key, text, unknown)
        if "SwitchName" not in switch or ("Nodes" in switch) == ("Switches" in switch):
            raise line.error("a switch needs a SwitchName, and either Nodes or Switches")
        if (name := switch["SwitchName"]) in given:
            raise line.error(f"switch {quoted(name)} is already defined at {given[name][0].place}")
        if (links := links + len(switch.get("Nodes") or switch.get("Switches", ()))) > MAX_CABLES:
            raise line.error(f"the switches have more than the limit of {MAX_CABLES:,} links")
        given[name] = line, switch
    below = {name: switch.get("Switches", ()) for name, (_, switch) in given.items()}
    for name, children in below.items():
        if missing := [child for child in children if child not in given]:
            raise given[name][0].error(f"Switches: there is no switch {quoted(missing[0])}")
    levels: dict[str, int] = {}
    try:
        for name in TopologicalSorter(below).static_order():
            levels[name] = max((levels[child] + 1 for child in below[name]), default=0)
    except CycleError as error:
        name = error.args[1][0]
        raise given[name][0].error(f"switch {quoted(name)} is below itself") from None
    switches = [
        Switch(name, levels[name], switch.get("Nodes", below[name]))
        for name, (_, switch) in given.items()
    ]
    return sorted(switches, key=lambda switch: switch.level)
