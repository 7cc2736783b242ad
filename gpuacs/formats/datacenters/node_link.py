"""NetworkX's node-link JSON."""

import json
import re

from gpuacs.datacenter.graph import Graph, from_node_link
from gpuacs.errors import LineError
from gpuacs.text.document import without_repeats
from gpuacs.text.source import Source
from gpuacs.text.tally import RowTally

OWN_KEY = re.compile(r'"(?:nodes|edges)"\s*:\s*\[|"multigraph"\s*:')


def recognises(source: Source) -> bool:
    return source.start.lstrip().startswith("{") and bool(OWN_KEY.search(source.start))


def read(source: Source) -> tuple[Graph, RowTally]:
    text = source.document().text
    try:
        data = json.loads(text, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        raise LineError(error.lineno, f"is not valid JSON: {error.msg}") from None
    if not isinstance(data, dict) or "nodes" not in data:
        raise ValueError("is not node-link data, nor any other data centre that gpuacs reads")
    graph = from_node_link(data)
    return graph, RowTally(len(graph.nodes))
