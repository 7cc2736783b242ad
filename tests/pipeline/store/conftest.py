import pytest
from typer.testing import CliRunner

from pipeline.cli import app


@pytest.fixture
def check():
    """Runs `gpuacs check` in this process, and gives its exit status and all that it printed."""

    def run(folder):
        done = CliRunner().invoke(app, ["check", str(folder)], catch_exceptions=False)
        return done.exit_code, done.output

    return run


@pytest.fixture
def no_plots(monkeypatch):
    """Drawing takes seconds, and tells nothing of what a report reads."""

    class Page:
        plots, exports = (), {}

        def html(self, _):
            return '<meta name="generator" content="gpuacs">'

    for name in ("sweep_report", "run_report"):
        monkeypatch.setattr(f"pipeline.report.writing.{name}", lambda _: Page())
