"""GML, as NetworkX, igraph and the Internet Topology Zoo write it."""

import re

from gpuacs.datacenter.graph import NETWORKX_ERRORS, Graph, from_networkx
from gpuacs.errors import LineError
from gpuacs.text.source import START_BYTES, Source
from gpuacs.text.tally import RowTally

COSTS = {"": 12, "[": 700}  # NetworkX has several dicts for each node and link
START = re.compile(r'^(?:[^"#\n]|"[^"\n]*")*?\bgraph\s*\[', re.MULTILINE)
PLACE = re.compile(r"(.*) at \((\d+), \d+\)", re.DOTALL)
# NetworkX takes an exponent only after a decimal point, which igraph leaves out: 1e+10.
EXPONENT = re.compile(r'("[^"]*"|#.*)|(?<=\s)([0-9]+)(?=[eE][-+]?[0-9])')


def recognises(source: Source) -> bool:
    return bool(START.search(source.start))


def read(source: Source) -> tuple[Graph, RowTally]:
    import networkx as nx

    text = source.document(costs=COSTS).text
    if not (start := START.search(text[:START_BYTES])):
        raise ValueError("is not GML, which opens with graph [")
    # The Topology Zoo joins nodes twice without declaring a multigraph.
    text = f"{text[: start.end()]} multigraph 1 {text[start.end() :]}"
    text = EXPONENT.sub(lambda found: found[1] or f"{found[2]}.0", text)
    try:
        graph = nx.parse_gml(text, label=None)
    except (nx.NetworkXError, *NETWORKX_ERRORS) as error:
        if found := PLACE.fullmatch(str(error)):
            raise LineError(int(found[2]), f"is not valid GML: {found[1][:200]}") from None
        raise ValueError(f"is not valid GML: {str(error)[:200]}") from None
    return from_networkx(graph), RowTally(len(graph))
