"""GraphML, which NetworkX reads once the file has been checked."""

import io
import warnings
from collections import Counter
from xml.etree.ElementTree import ParseError
from xml.parsers import expat

from gpuacs.datacenter.graph import NETWORKX_ERRORS, Graph, from_networkx
from gpuacs.errors import LineError, quoted
from gpuacs.text.files import check_memory
from gpuacs.text.source import Source
from gpuacs.text.tally import RowTally
from gpuacs.text.yaml12 import MAX_DEPTH, TOO_DEEP

TAG_BYTES = 1000  # of memory, in the tree of XML and in NetworkX


def recognises(source: Source) -> bool:
    return source.start.lstrip().startswith("<")


class GraphmlChecker:
    """Refuses XML that NetworkX would expand without limit, or misread in silence."""

    def __init__(self, content: bytes) -> None:
        self.depth = 0
        self.counts: Counter[str] = Counter()
        self.nodes: set[str] = set()
        self.first_mention: dict[str, int] = {}  # the line of the first link to each node
        self.defaults: dict[str, str] = {}  # of the keys for all elements, which NetworkX drops
        self.key_for_all: str | None = None
        self.in_default = False
        self.parser = expat.ParserCreate(namespace_separator=" ")
        self.parser.StartElementHandler, self.parser.EndElementHandler = self.start, self.end
        self.parser.EntityDeclHandler, self.parser.CharacterDataHandler = self.entity, self.text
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
            raise self.error(TOO_DEEP.format(MAX_DEPTH))
        if self.depth == 1 and tag != "graphml":
            raise self.error(f"is XML, but not GraphML: it begins with {quoted(tag)}")
        if space and "graphdrawing.org" not in space:  # an editor's own elements
            return
        self.counts[tag] += 1
        self.in_default = tag == "default"
        if tag == "key":
            is_for_all = attributes.get("for", "all") == "all"
            self.key_for_all = attributes.get("attr.name") if is_for_all else None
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

    def text(self, text: str) -> None:
        if self.in_default and self.key_for_all:
            self.defaults[self.key_for_all] = self.defaults.get(self.key_for_all, "") + text

    def end(self, _: str) -> None:
        self.depth, self.in_default = self.depth - 1, False


def read(source: Source) -> tuple[Graph, RowTally]:
    import networkx as nx

    content = source.content
    check_memory(source.path, 4 * len(content) + content.count(b"<") * TAG_BYTES)
    checker = GraphmlChecker(content)  # as bytes, since XML states its own encoding
    try:
        with warnings.catch_warnings(action="ignore"):  # of ports, and of keys without a type
            graph = nx.read_graphml(io.BytesIO(content), force_multigraph=True)
    except (nx.NetworkXError, ParseError, *NETWORKX_ERRORS) as error:
        cause = f"{error} is not a known type or value" if isinstance(error, KeyError) else error
        raise ValueError(f"is not valid GraphML: {str(cause)[:200]}") from None
    if graph.number_of_edges() != checker.counts["edge"]:
        raise ValueError("two links between the same nodes have the same id or key")
    return from_networkx(graph, checker.defaults), RowTally(len(graph))
