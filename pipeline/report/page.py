"""A report's content, and its HTML."""

import base64
import hashlib
from dataclasses import dataclass, field
from importlib.resources import files
from typing import TYPE_CHECKING, Any

from gpuacs.results.folder import REPORT_MARK

if TYPE_CHECKING:
    import jinja2

Spec = dict[str, Any]  # a part of a Vega-Lite specification, or a row of its data


@dataclass(frozen=True)
class Plot:
    name: str  # of its files in plots/
    title: str
    caption: str
    panels: list[Spec]
    series: list[str] = field(default_factory=list)  # the legend, in the order of the colours
    is_stacked: bool = False  # whether the panels share a time axis, and so go one under another
    colours: list[str] = field(default_factory=list)  # of the series, if not the usual ones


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
    """A part of a report. One with no table and no plot is left out."""

    title: str
    text: str = ""
    tables: list[ReportTable] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    plots: list[Plot] = field(default_factory=list)


@dataclass(frozen=True)
class Report:
    title: str
    subtitle: str
    findings: list[str]  # paragraphs
    warnings: list[str]  # these come first
    sections: list[ReportSection]
    exports: dict[str, bytes] = field(default_factory=dict)  # files to write beside the page

    @property
    def answer(self) -> str:
        return " ".join(self.findings)

    @property
    def plots(self) -> list[Plot]:
        return [plot for section in self.sections for plot in section.plots]

    def html(self, library: str) -> str:
        """Return the page. Its plots are left out if there is no `library` to draw them."""
        from pipeline.report import charts

        scripts = [
            *filter(None, [library]),
            files(__package__).joinpath("page.js").read_text("utf-8"),
        ]
        return template("page.html").render(
            report=self,
            mark=REPORT_MARK,
            charts=charts,
            has_plots=bool(library),
            scripts=scripts,
            allowed=" ".join(map(script_hash, scripts)),
        )


def template(file: str) -> "jinja2.Template":
    import jinja2

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return templates.get_template(file)


def script_hash(script: str) -> str:
    """Return the term of a content security policy that lets this script run, and no other."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


def name(text: str, note: str = "", value: float | None = None) -> Cell:
    """Make a cell of text, which may wrap. Other cells hold numbers."""
    return Cell(text, "name", note, value)
