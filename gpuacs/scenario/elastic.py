"""The elastic dispatches, and what they ask of the rest of a scenario."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import SerializerFunctionWrapHandler, model_serializer, model_validator

from gpuacs.build.elastic import DISPATCHES as DISPATCHES
from gpuacs.datacenter.table import MAX_TOTAL
from gpuacs.models.elastic.world import SLOT, Order, Policy
from gpuacs.scenario.datacenter import DatacenterSettings
from gpuacs.scenario.elastic_jobs import ElasticJobs, SwimJobs
from gpuacs.scenario.fields import Section, SettingError, one_of
from gpuacs.scenario.fitted import Fitted
from gpuacs.scenario.generated import Generated
from gpuacs.scenario.topologies import Topology, Tree
from gpuacs.scenario.traces import DEFAULTS, Traced
from gpuacs.text.units import BANDWIDTH

PRIORITIES = [order.name.lower() for order in Order if order != Order.ARRIVAL]
NAMES = "jsa, oktopus_edf, oktopus or psp"
FANOUT, SPEEDS, SERVER = (40, 20, 2), ("1Gbps", "8Gbps", "32Gbps"), {"cpu": 4}
MAX_SLOTS = 2**31


class ElasticScheduler(Section):
    misplaced: ClassVar = {
        "placement": "has no meaning for elastic jobs: each takes the lowest subtree that fits",
        "weights": "has no meaning for elastic jobs: their placement ranks no servers",
        "groups": "has no meaning for elastic jobs: their placement ranks no servers",
        "queue": "has no meaning for elastic jobs: the dispatch, or jsa's priority, orders them",
        "on_no_route": "has no meaning for elastic jobs, whose placement allows for bandwidth",
        "routing": "has no meaning for elastic jobs: a tree has one path between two servers",
    }

    dispatch: Annotated[str, one_of("dispatch", DISPATCHES)]
    priority: Annotated[str, one_of("priority", PRIORITIES)] = PRIORITIES[0]

    @model_validator(mode="after")
    def only_jsa_has_priorities(self) -> Self:
        if "priority" in self.model_fields_set and self.dispatch != "jsa":
            raise SettingError(("priority",), f"is a setting of jsa, not of {self.dispatch}")
        return self

    @model_serializer(mode="wrap")
    def those_that_apply(self, serialise: SerializerFunctionWrapHandler) -> dict[str, Any]:
        given = serialise(self).items()
        return {key: value for key, value in given if key != "priority" or self.dispatch == "jsa"}

    def build(self) -> Policy:
        policy = DISPATCHES[self.dispatch]
        is_jsa = self.dispatch == "jsa"
        return replace(policy, order=Order[self.priority.upper()]) if is_jsa else policy


def is_elastic(scheduler: Any) -> bool:
    """Of a `scheduler` section, validated or not."""
    if isinstance(scheduler, Mapping):
        return str(scheduler.get("dispatch")) in DISPATCHES
    return isinstance(scheduler, ElasticScheduler)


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


def check_tree(site: DatacenterSettings, dispatch: str) -> None:
    if not isinstance(site, Tree):
        what = f"a {site.topology}" if isinstance(site, Topology) else "a file or a graph"
        raise SettingError(
            ("datacenter", "topology") if isinstance(site, Topology) else ("datacenter",),
            f"{dispatch} places virtual clusters, which need a tree, not {what}. "
            "Set datacenter.topology to tree.",
        )
    kinds = site.kinds()
    slots = np.repeat([kind.cpu // SLOT for kind in kinds], [kind.count for kind in kinds])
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


def check_shaping(workload: Traced) -> None:
    usual = DEFAULTS | {"grow": workload.grow or None}
    for key, cause in (
        ("exact_walltimes", "their profiles are exact already"),
        ("grow", "their dispatch chooses their bandwidth"),
        ("split", "their VMs are placed one by one already"),
        ("split_bandwidth", "their VMs are placed one by one already"),
    ):
        if getattr(workload, key) != usual[key]:
            raise SettingError(("workload", key), f"has no meaning for elastic jobs: {cause}")


def needs_other_dispatch(dispatch: str) -> str:
    return f"{dispatch} cannot run elastic jobs. Set scheduler.dispatch to {NAMES}."


def needs_other_jobs(dispatch: str) -> str:
    return (
        f"{dispatch} runs only elastic jobs. Set workload.generator to elastic, or give a SWIM "
        "trace or a workload file whose jobs have profiles."
    )


def check(site: DatacenterSettings, workload: object, dispatch: str) -> None:
    """Whether a file's jobs are elastic is checked when it is read."""
    if dispatch in DISPATCHES:
        if isinstance(workload, Generated | Fitted):
            raise SettingError(("scheduler", "dispatch"), needs_other_jobs(dispatch))
        check_tree(site, dispatch)
        if isinstance(workload, Traced):
            check_shaping(workload)
    elif isinstance(workload, SwimJobs):
        what = f"{workload.trace}: is a SWIM trace, which has no runtimes, so its jobs are elastic"
        raise SettingError(("workload", "trace"), f"{what}. {needs_other_dispatch(dispatch)}")
    elif isinstance(workload, ElasticJobs):
        raise SettingError(("scheduler", "dispatch"), needs_other_dispatch(dispatch))
