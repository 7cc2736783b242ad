"""The sections on GPUs, shared links, failures and energy, in cases worked out by hand."""

import numpy as np
import polars as pl
import pytest

from gpuacs.engine.codes import NONE
from pipeline.report.rendering import render
from tests.cases import fat_tree, job, pair, pool
from tests.engine.problems import downtimes, prepared, rebuilt, result_of
from tests.pipeline.report.folders import report_of, sweep_into
from tests.results.test_energy import POWER, series
from tests.results.test_gpu_tables import sharing


def section_of(result, folder, title):
    result.save(folder)
    (found,) = (section for section in report_of(folder).sections if section.title == title)
    return found


def texts(table):
    return [[cell.text for cell in row] for row in table.rows]


def data(plot, panel=0):
    return [row for row in plot.panels[panel]["data"]["values"] if "tip" in row]


def gpus(folder):
    # Two pods take 0.7 of a GPU each, of four, and leave 0.3 of each that no such pod can use.
    result = sharing([job("A", 0, 10, cpu=1), job("B", 0, 10, cpu=1)], [700, 700])
    (plot,) = section_of(result, folder, "GPUs").plots
    assert {row["series"]: row["y"] for row in data(plot)} == {
        "GPUs granted": 35,
        "GPUs stranded": 15,
    }
    servers = pl.read_parquet(folder / "servers.parquet").with_columns(
        gpu_model=pl.Series(["T4", "V100"])
    )
    servers.write_parquet(folder / "servers.parquet")
    (folder / "checksums.json").unlink()
    (section,) = (section for section in report_of(folder).sections if section.title == "GPUs")
    assert texts(section.tables[0]) == [
        ["T4", "1", "2", "70.00%", "30.00%"],
        ["V100", "1", "2", "0.00%", "0.00%"],
    ]
    return [plot]


def fill(folder):
    jobs = pl.DataFrame({"submit": 0, "runtime": 1, "cpu": [1] * 5, "gpu": 0.6})
    base = {
        "datacenter": fat_tree(2, cpu=8, gpu=2),
        "workload": {"trace": jobs, "fill": "as_listed"},
    }
    study = {"base": base, "grid": {"scheduler.placement": ["first_fit", "worst_fit"]}}
    plots = [plot for plot in report_of(sweep_into(folder, study)).plots if plot.name == "fill-1"]
    allocated = {row["x"]: row["y"] for row in data(plots[0])}
    assert (allocated[15], allocated[60], allocated[75]) == (15, 60, 60)  # the fifth fits nowhere
    return plots


def shared_links(folder):
    # Both get 500 Mbps until A's 5 Gbit have arrived at 10 s. B then has the path until 15 s.
    jobs = [pair("A", 0, 4, "1Gbps", cpu=1), pair("B", 0, 10, "1Gbps", cpu=1)]
    arrays = {"link_volume": np.array([625_000_000, NONE]), "server": np.array([0, 1, 0, 1], "i4")}
    run = rebuilt(prepared({"datacenter": fat_tree(2, cpu=4)}, jobs), arrays, shares_cables=True)
    section = section_of(result_of(run), folder, "Shared links")
    links, slowed = map(texts, section.tables)
    assert [row[1:] for row in links] == [["100.00%", "1,000", "1,000"]] * 6
    assert slowed == [["A", "2.50", "10 s", "2"], ["B", "1.50", "15 s", "2"]]
    return section.plots


def failures(folder):
    # Of 50 s, the first 10 are lost, the server is down for 20, and the job then runs for 20.
    run = prepared(
        {"datacenter": pool(cpu=1)}, [job("A", 0, 20, cpu=1)], downtimes=downtimes((0, 10, 30))
    )
    section = section_of(result_of(run), folder, "Interruptions")
    ends = [(row["series"], row["x"], row["end"]) for row in data(section.plots[0])]
    assert ends == [("useful work", 0, 40), ("lost and redone", 40, 60), ("down", 60, 100)]
    assert section.text.endswith("The run had 1 server outage, and 1 interruption.")
    return section.plots


def energy(folder):
    # The full server draws 300 W, for 10 h at 100 g/kWh and 10 h at 300.
    carbon = series([0, 36_000, 72_000], [100, 300])
    run = prepared(
        {"datacenter": pool(cpu=1, power=POWER)}, [job("A", 0, 72_000, cpu=1)], carbon=carbon
    )
    section = section_of(result_of(run), folder, "Energy, carbon and cost")
    assert section.text == "The servers drew 6 kWh and emitted 1.2 kg."
    assert texts(section.tables[0]) == [["A", "6", "1.2"]]
    assert [(row["x"], row["y"]) for row in data(section.plots[0])] == [
        (0, 100),
        (10, 300),
        (20, 300),
    ]
    return section.plots


def test_each_section_has_its_figures_and_can_be_drawn(tmp_path):
    """They are one test because the converter is slow to start."""
    cases = gpus, fill, shared_links, failures, energy
    plots = [plot for case in cases for plot in case(tmp_path / case.__name__)]
    files = render(plots).files
    assert len(files) == 2 * len(plots) == 12
    assert not any(b"NaN" in files[f"plots/{plot.name}.svg"] for plot in plots)


def test_an_interrupted_request_is_drawn_only_where_and_when_it_ran(tmp_path):
    # It loses server 0 at 10 s, and runs again on server 1 until 30 s.
    settings = {"datacenter": fat_tree(2, cpu=1), "scheduler": {"placement": "first_fit"}}
    run = prepared(settings, [job("A", 0, 20, cpu=1)], downtimes=downtimes((0, 10, 99)))
    plots = {
        p.name: p for p in section_of(result_of(run), tmp_path, "Use of the data centre").plots
    }
    bars = [(row["series"], row["x"], row["end"]) for row in data(plots["gantt"])]
    assert bars == [("running, then interrupted", 0, 10), ("running", 10, 30)]
    cells = plots["servers"].panels[0]["data"]["values"]
    used = [sum(c["cpu"] / 100 * (c["x2"] - c["x"]) for c in cells if c["y"] == y) for y in (0, 1)]
    assert used == pytest.approx([10, 20], rel=1e-3)
