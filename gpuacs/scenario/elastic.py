"""The tree on which elastic jobs run."""

from typing import Any

import numpy as np

from gpuacs.datacenter.arrays import MAX_TOTAL
from gpuacs.scale import CORE
from gpuacs.scenario.fields import SettingError
from gpuacs.scenario.topologies import Tree
from gpuacs.text.units import BANDWIDTH

FANOUT, SPEEDS, SERVER = (40, 20, 2), ("1Gbps", "8Gbps", "32Gbps"), {"cpu": 4}
MAX_SLOTS = 2**31


def with_default_tree(given: Any) -> Any:
    """A `datacenter` section that describes no other network adjusts the tree of the study."""
    if not isinstance(given, dict) or given.get("topology", "tree") != "tree":
        return given
    if given.keys() & {"file", "graph"} or ("k" in given and "topology" not in given):
        return given
    fanout, server = given.get("fanout", FANOUT), given.get("server", {})
    has_three_levels = isinstance(fanout, list | tuple) and len(fanout) == len(SPEEDS)
    defaults = {"topology": "tree", "fanout": FANOUT}
    defaults |= {"bandwidth": SPEEDS} if has_three_levels else {}
    return defaults | given | ({"server": SERVER | server} if isinstance(server, dict) else {})


def check_tree(site: Tree, dispatch: str) -> None:
    kinds = site.kinds()
    slots = np.repeat([kind.cpu // CORE for kind in kinds], [kind.count for kind in kinds])
    if slots.sum() > MAX_SLOTS:
        cause = f"makes {slots.sum():,} slots, one a core; the limit is {MAX_SLOTS:,}"
        raise SettingError(("datacenter", "server"), cause)
    for children, speed in (
        zip(site.fanout, site.speeds(), strict=True) if dispatch == "psp" else ()
    ):
        below = int(slots.max())
        if below and not below <= BANDWIDTH.parse(speed) <= MAX_TOTAL // below:
            raise SettingError(
                ("datacenter", "bandwidth"),
                f"psp cannot share {speed} among the {below:,} slots below a link. It takes from "
                f"1bps a slot, or a job might never end, up to {MAX_TOTAL // below:,}bps.",
            )
        slots = slots.reshape(-1, children).sum(axis=1)
