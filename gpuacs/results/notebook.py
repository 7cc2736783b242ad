"""A run's result as HTML, for a notebook."""

from collections.abc import Mapping
from html import escape
from typing import Any

from gpuacs.results.metrics import REPORTED
from gpuacs.results.wording import quantity


def result_html(summary: Mapping[str, Any]) -> str:
    """Return a table of the metrics that have values, each with its name in the summary."""
    rows = []
    for name, metric in REPORTED.items():
        if (value := summary.get(name)) is not None:
            cells = metric.label, quantity(metric, value), name
            rows.append(
                "<tr><td>{}</td><td>{}</td><td><code>{}</code></td></tr>".format(
                    *map(escape, cells)
                )
            )
    title = "{accepted:,} of {requests:,} requests accepted".format_map(summary)
    head = "<tr><th>Metric</th><th>Value</th><th>In the summary</th></tr>"
    table = f"<table><thead>{head}</thead><tbody>{''.join(rows)}</tbody></table>"
    return f"<div><p><strong>{title}</strong></p>{table}</div>"
