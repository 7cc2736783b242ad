"""Reading a user's graph from NetworkX or from node-link data. Bad input raises ValueError."""

import hashlib
import json
import sys
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any

from gpuacs.datacenter.arrays import check_size
from gpuacs.datacenter.attributes import ServerSpec, is_blank, server_of, speed_of
from gpuacs.errors import quoted
from gpuacs.text import units

Attributes = Mapping[Any, Any]
Link = tuple[int, int, int | None]  # the indexes of its two nodes, and its bit/s

MAX_NAME = 200
# What NetworkX's readers raise, beside their own error, on a file of the wrong shape.
NETWORKX_ERRORS = (ValueError, TypeError, LookupError, AttributeError)
DIRECTED = (
    "is a directed graph, but a link has one capacity for both ways. "
    "Make it undirected, as NetworkX's to_undirected() does."
)


class Graph:
    """Named nodes and their links. It is immutable, and compares by content and node order."""

    def __init__(self, nodes: dict[str, ServerSpec | None], links: Iterable[Link]) -> None:
        self.nodes = nodes  # by name; a switch is None
        self.links = sorted(links, key=lambda link: (*link[:2], -1 if link[2] is None else link[2]))
        self.servers = [server for server in nodes.values() if server]
        self.digest = hashlib.sha256(json.dumps([nodes, self.links]).encode()).hexdigest()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Graph) and self.digest == other.digest

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"graph {self.digest[:8]} of {len(self.nodes)} nodes and {len(self.links)} links"

    def node_link(self) -> dict[str, Any]:
        """Return node-link data that reads back as this graph."""
        names = list(self.nodes)
        nodes = [
            {"id": name} | (server.attributes() if server else {})
            for name, server in self.nodes.items()
        ]
        edges = [
            {"source": names[source], "target": names[target]}
            | ({} if speed is None else {"bandwidth": units.BANDWIDTH.spell(speed)})
            for source, target, speed in self.links
        ]
        return {"nodes": nodes, "edges": edges}


def as_text(value: object) -> str:
    """Return a value as a name that a table can store: short, and with no lone surrogates."""
    text = str(getattr(value, "spelling", value))[:MAX_NAME]
    return text.encode(errors="replace").decode()


def distinct_names(nodes: Sequence[tuple[Hashable, Attributes]]) -> list[str]:
    """Name each node by its name, label or id, and add the id to a name that several share."""
    wanted = []
    for node, attributes in nodes:
        given = (attributes.get(key) for key in ("name", "label"))
        wanted.append(as_text(next((name for name in given if not is_blank(name)), node)))
    uses = Counter(wanted)
    names = [
        name if uses[name] == 1 else as_text(f"{name} #{as_text(node)}")
        for name, (node, _) in zip(wanted, nodes, strict=True)
    ]
    if len(set(names)) < len(names):  # ids such as 1 and "1", or names cut short
        return [as_text(f"#{place} {name}") for place, name in enumerate(names)]
    return names


def build_graph(
    nodes: Sequence[tuple[Hashable, Attributes]],
    links: Sequence[tuple[Hashable, Hashable, Attributes]],
) -> Graph:
    """Make a graph from nodes and links, by reading the attributes of each."""
    if not nodes:
        raise ValueError("has no nodes")
    check_size(0, len(links))
    places: dict[Hashable, int] = {}
    named: dict[str, ServerSpec | None] = {}
    names = distinct_names(nodes)
    for place, (name, (node, attributes)) in enumerate(zip(names, nodes, strict=True)):
        if places.setdefault(node, place) != place:
            raise ValueError(f"two nodes have the id {quoted(node)}")
        try:
            named[name] = server_of(attributes)
        except ValueError as error:
            raise ValueError(f"node {quoted(name)}: {error}") from None
    joined: list[Link] = []
    for *ends, attributes in links:
        for end in ends:
            if end not in places:
                raise ValueError(f"a link ends at {quoted(end)}, which is not a node")
        one, other = sorted(places[end] for end in ends)
        try:
            joined.append((one, other, speed_of(attributes)))
        except ValueError as error:
            raise ValueError(f"{link_name(names[one], names[other])}: {error}") from None
    return Graph(named, joined)


def link_name(one: str, other: str) -> str:
    return f"the link between {quoted(one)} and {quoted(other)}"


def is_networkx(value: object) -> bool:
    """Return whether a value is a NetworkX graph, without the cost of importing NetworkX."""
    networkx = sys.modules.get("networkx")
    return networkx is not None and isinstance(value, networkx.Graph)


def from_networkx(graph: Any, for_all: Attributes | None = None) -> Graph:
    """Convert a NetworkX graph. `for_all` gives default attributes to its nodes and links."""
    if graph.is_directed():
        raise ValueError(DIRECTED)
    # NetworkX keeps the defaults of a GraphML file's attributes here, and does not apply them.
    defaults = (graph.graph.get(key) for key in ("node_default", "edge_default"))
    shared = dict(for_all or {})
    for_nodes, for_links = (shared | (each if isinstance(each, dict) else {}) for each in defaults)
    return build_graph(
        [(node, for_nodes | own) for node, own in graph.nodes(data=True)],
        [(source, target, for_links | own) for source, target, own in graph.edges(data=True)],
    )


def node_id(value: object, depth: int = 0) -> Hashable:
    """Return a node's id in a hashable form. JSON writes a tuple as a list."""
    if isinstance(value, list | tuple) and depth < 8:
        return tuple(node_id(part, depth + 1) for part in value)
    if value is None or not isinstance(value, Hashable):
        raise ValueError(f"{quoted(value)} is not the id of a node")
    return value


def entries(data: Attributes, key: str, needed: Sequence[str]) -> list[Attributes]:
    """Return the list under a key, checking that each entry has the needed keys."""
    listed = data.get(key, [])
    if not isinstance(listed, list | tuple):
        raise ValueError(f"{key}: {quoted(listed)} is not a list")
    for place, entry in enumerate(listed):
        if not isinstance(entry, Mapping) or any(name not in entry for name in needed):
            cause = f"{quoted(entry)} is not a mapping with {' and '.join(needed)}"
            raise ValueError(f"{key}[{place}]: {cause}")
    return list(listed)


def from_node_link(data: object) -> Graph:
    """Convert node-link data, with its links under `edges` or (before NetworkX 3.6) `links`."""
    if not isinstance(data, Mapping) or "nodes" not in data:
        raise ValueError("is not node-link data, which is a mapping with nodes and edges")
    if ("links" in data) == ("edges" in data):
        raise ValueError("needs its list of links under one key: edges or links")
    if data.get("directed"):
        raise ValueError(DIRECTED)
    links = entries(data, "links" if "links" in data else "edges", ["source", "target"])
    graph = build_graph(
        [(node_id(node["id"]), node) for node in entries(data, "nodes", ["id"])],
        [(node_id(link["source"]), node_id(link["target"]), link) for link in links],
    )
    if data.get("multigraph") is False:
        names = list(graph.nodes)
        for (one, other), uses in Counter(link[:2] for link in graph.links).items():
            if uses > 1:
                link = link_name(names[one], names[other])
                raise ValueError(f"{link} is listed {uses} times, but multigraph is false")
    return graph


def as_graph(given: object) -> Graph:
    if isinstance(given, Graph):
        return given
    return from_networkx(given) if is_networkx(given) else from_node_link(given)
