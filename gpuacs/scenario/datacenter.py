"""The `datacenter` section: a built-in topology, a file or a graph."""

from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny

from gpuacs.datacenter.graph import is_networkx
from gpuacs.scenario.fields import SettingError, check_name
from gpuacs.scenario.graphs import GraphFile, InlineGraph
from gpuacs.scenario.topologies import TOPOLOGIES, Topology


def by_source(given: Any) -> Any:
    if isinstance(given, Topology | GraphFile | InlineGraph):
        return given
    if is_networkx(given):
        given = {"graph": given}
    keys = given if isinstance(given, dict) else {}
    if "file" in keys or "graph" in keys:
        return (GraphFile if "file" in keys else InlineGraph).model_validate(given)
    try:
        name = check_name(keys.get("topology", "fat_tree"), "topology", TOPOLOGIES)
    except ValueError as error:
        raise SettingError(("topology",), str(error)) from None
    return TOPOLOGIES[name].model_validate(given)


DatacenterSettings = Annotated[
    SerializeAsAny[Topology] | GraphFile | InlineGraph, BeforeValidator(by_source)
]
