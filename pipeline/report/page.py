"""A report's content, and its HTML."""

import base64
import re
from dataclasses import dataclass, field

from gpuacs.results.folder import REPORT_MARK

FIGURE = re.compile(r'<figure id="([\w-]+)">.*?<img src="data:image/svg\+xml;base64,([^"]*)"', re.S)


@dataclass(frozen=True)
class Plot:
    name: str  # of its file in MLflow
    title: str
    caption: str
    svg: str

    @property
    def uri(self) -> str:
        return f"data:image/svg+xml;base64,{base64.b64encode(self.svg.encode()).decode()}"


@dataclass(frozen=True)
class Cell:
    text: str
    style: str = ""  # a class in the page's style sheet
    note: str = ""  # in small print after the text
    value: float | None = None  # what its column is sorted by, if not the text


@dataclass(frozen=True)
class ReportTable:
    title: str
    head: list[Cell]
    rows: list[list[Cell]]
    folded: bool = False  # shown only when its title is clicked


@dataclass(frozen=True)
class ReportSection:
    title: str
    text: str = ""
    tables: list[ReportTable] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    plots: list[Plot] = field(default_factory=list)


@dataclass(frozen=True)
class Report:
    title: str
    subtitle: str
    answer: str
    warnings: list[str]
    sections: list[ReportSection]

    @property
    def plots(self) -> list[Plot]:
        return [plot for section in self.sections for plot in section.plots]

    def html(self) -> str:
        import jinja2

        templates = jinja2.Environment(
            loader=jinja2.PackageLoader(__package__, "."),
            autoescape=True,
            undefined=jinja2.StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        return templates.get_template("page.html").render(report=self, mark=REPORT_MARK)


def plots_in(html: str) -> list[tuple[str, str]]:
    """Return the name and SVG of each plot in a report's HTML."""
    return [(name, base64.b64decode(svg).decode()) for name, svg in FIGURE.findall(html)]


def name(text: str, note: str = "", value: float | None = None) -> Cell:
    """Make a cell of text, which may wrap. Other cells hold numbers."""
    return Cell(text, "name", note, value)
