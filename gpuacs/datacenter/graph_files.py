"""GraphML, GML and node-link JSON files, told apart by their content."""

import io
import json
import re
import warnings
from collections import Counter
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError
from xml.parsers import expat

from gpuacs.datacenter.graph import Graph, from_networkx, from_node_link
from gpuacs.errors import InputError, quoted
from gpuacs.text import files
from gpuacs.text.document import without_repeats
from gpuacs.text.yaml12 import MAX_DEPTH, TOO_DEEP

MAX_BYTES = 64 * files.MIB
GML_START = re.compile(r'^(?:[^"#\n]|"[^"\n]*")*?\bgraph\s*\[', re.MULTILINE)
GML_PLACE = re.compile(r"(.*) at \((\d+), \d+\)", re.DOTALL)
# NetworkX takes an exponent only after a decimal point, which igraph leaves out: 1e+10.
GML_EXPONENT = re.compile(r'("[^"]*"|#.*)|(?<=\s)([0-9]+)(?=[eE][-+]?[0-9])')
# What NetworkX's readers raise, beside their own error, on a file of the wrong shape.
MISSHAPEN = (ValueError, TypeError, LookupError, AttributeError, ParseError)


class LineError(ValueError):
    def __init__(self, line: int | str, cause: str) -> None:
        self.line, self.cause = line, cause


class XmlSurvey:
    """Refuses what NetworkX would expand without limit, or pass over in silence."""

    def __init__(self, content: bytes) -> None:
        self.depth = 0
        self.counts: Counter[str] = Counter()
        self.nodes: set[str] = set()
        self.first_mention: dict[str, int] = {}  # the line of the first link to each node
        self.parser = expat.ParserCreate(namespace_separator=" ")
        self.parser.StartElementHandler, self.parser.EndElementHandler = self.start, self.end
        self.parser.EntityDeclHandler = self.entity
        try:
            self.parser.Parse(content, True)
        except expat.ExpatError as error:
            cause = f"is not valid XML: {expat.ErrorString(error.code)}"
            raise LineError(error.lineno, cause) from None
        except LookupError as error:
            raise LineError(1, f"is not valid XML: {error}") from None
        for node, line in self.first_mention.items():
            if node not in self.nodes:
                raise LineError(line, f"a link ends at {quoted(node)}, which is not a node")

    def error(self, cause: str) -> LineError:
        return LineError(self.parser.CurrentLineNumber, cause)

    def entity(self, *_: object) -> None:
        raise self.error("declares an XML entity, which GraphML has no use for. Remove it.")

    def start(self, name: str, attributes: dict[str, str]) -> None:
        space, _, tag = name.rpartition(" ")
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise self.error(TOO_DEEP)
        if self.depth == 1 and tag != "graphml":
            raise self.error(f"is XML, but not GraphML: it begins with {quoted(tag)}")
        if space and "graphdrawing.org" not in space:  # an editor's own elements
            return
        self.counts[tag] += 1
        if self.counts["graph"] > 1:
            raise self.error("a second or nested graph begins; a file holds one, without groups")
        for key in {"node": ["id"], "edge": ["source", "target"]}.get(tag, []):
            if key not in attributes:
                raise self.error(f"this {tag} has no {key}")
            if tag == "edge":
                self.first_mention.setdefault(attributes[key], self.parser.CurrentLineNumber)
            elif attributes[key] in self.nodes:
                raise self.error(f"two nodes have the id {quoted(attributes[key])}")
            else:
                self.nodes.add(attributes[key])

    def end(self, _: str) -> None:
        self.depth -= 1


def read_graphml(content: bytes) -> Graph:
    import networkx as nx

    links = XmlSurvey(content).counts["edge"]
    try:
        with warnings.catch_warnings(action="ignore"):  # of ports, and of keys without a type
            graph = nx.read_graphml(io.BytesIO(content), force_multigraph=True)
    except (nx.NetworkXError, *MISSHAPEN) as error:
        cause = f"{error} is not a known type or value" if isinstance(error, KeyError) else error
        raise ValueError(f"is not valid GraphML: {str(cause)[:200]}") from None
    if graph.number_of_edges() != links:
        raise ValueError("two links between the same nodes have the same id or key")
    return from_networkx(graph)


def read_gml(text: str, start: int) -> Graph:
    import networkx as nx

    # The Topology Zoo joins nodes twice without declaring a multigraph.
    text = f"{text[:start]} multigraph 1 {text[start:]}"
    text = GML_EXPONENT.sub(lambda found: found[1] or f"{found[2]}.0", text)
    try:
        graph = nx.parse_gml(text, label=None)
    except (nx.NetworkXError, *MISSHAPEN) as error:
        if found := GML_PLACE.fullmatch(str(error)):
            raise LineError(found[2], f"is not valid GML: {found[1][:200]}") from None
        raise ValueError(f"is not valid GML: {str(error)[:200]}") from None
    return from_networkx(graph)


def read_json(text: str) -> Graph:
    try:
        data: Any = json.loads(text, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        raise LineError(error.lineno, f"is not valid JSON: {error.msg}") from None
    return from_node_link(data)


def read_graph(path: Path) -> Graph:
    content = files.read_bytes(path, MAX_BYTES)
    start = files.decode(content[: 2**16], path, "replace").lstrip()  # XML states its own encoding
    try:
        if start.startswith("<"):
            return read_graphml(content)
        text = files.decode(content, path)
        if start.startswith(("{", "[")):
            return read_json(text)
        if found := GML_START.search(text[: 2**16]):
            return read_gml(text, found.end())
        raise ValueError("is not GraphML, GML or NetworkX node-link JSON" if start else "is empty")
    except InputError:
        raise
    except LineError as error:
        raise InputError(f"{path}:{error.line}: {error.cause}") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    except RecursionError:
        raise InputError(f"{path}: is nested too deeply") from None
