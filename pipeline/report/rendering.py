"""From a report's plots to SVG and PDF files, and to the script that draws them in a browser."""

import base64
import json
import logging
import subprocess
import sys
from contextlib import closing, suppress
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

from gpuacs.backends.cache import cache_folder
from gpuacs.storage.atomic import write_atomically
from pipeline.report.charts import for_print
from pipeline.report.page import Plot

log = logging.getLogger("gpuacs")

CONVERTER = Path(__file__).with_name("converter.py")


@dataclass(frozen=True)
class Rendering:
    files: dict[str, bytes] = field(default_factory=dict)  # by their paths in the folder
    library: str = ""  # Vega-Lite, as JavaScript


class Converter:
    """The process of converter.py. It takes half a second to load, so it may be started early."""

    def __init__(self) -> None:
        self.process: subprocess.Popen[bytes] | None = None

    def start(self) -> subprocess.Popen[bytes]:
        pipe, command = subprocess.PIPE, [sys.executable, "-P", str(CONVERTER)]
        self.process = self.process or subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe
        )
        return self.process

    def answer(self, request: bytes) -> subprocess.CompletedProcess[bytes]:
        with closing(self):
            output, errors = (process := self.start()).communicate(request)
        return subprocess.CompletedProcess(process.args, process.returncode, output, errors)

    def close(self) -> None:
        if process := self.process:
            with process:
                process.kill()
        self.process = None


def render(plots: list[Plot], converter: Converter | None = None) -> Rendering:
    """Draw the plots for print. If that fails, warn, so that the findings are still written."""
    if not plots:
        return Rendering()
    cached = cache_folder() / f"vega-lite-{version('vl-convert-python')}.js"  # it takes 2 s to make
    request = {"specs": [*map(for_print, plots)], "library": not cached.is_file()}
    done = (converter or Converter()).answer(json.dumps(request).encode())
    if done.returncode:
        lines = done.stderr.decode(errors="replace").splitlines()
        cause = next((line.strip("# ") for line in lines[::-1] if "rror" in line), "")
        log.warning(
            "The report has no plots, because vl-convert failed: %s. Run gpuacs report again "
            "where virtual memory is not limited (ulimit -v).",
            cause.rstrip(".") or f"it ended with status {done.returncode}",
        )
        return Rendering()
    answer, files = json.loads(done.stdout), {}
    for plot, svg, pdf in zip(plots, answer["svgs"], answer["pdfs"], strict=True):
        files[f"plots/{plot.name}.svg"] = svg.encode()
        files[f"plots/{plot.name}.pdf"] = base64.b64decode(pdf)
    if library := answer["library"]:
        with suppress(OSError):
            write_atomically(cached, library.encode())
    return Rendering(files, library or cached.read_text("utf-8"))
