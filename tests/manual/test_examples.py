"""Every fenced block of the manual, taken as a reader would: page by page, in an empty folder."""

import gzip
import json
import re
from contextlib import contextmanager, nullcontext
from pathlib import Path

import networkx as nx
import polars as pl
import pytest

import gpuacs
from gpuacs.storage.s3 import client
from tests.cases import container, request, simulate
from tests.conftest import ROOT
from tests.formats.samples import DATACENTERS, WORKLOADS
from tests.manual import shell
from tests.manual.pages import PAGES, blocks_of, name_of
from tests.pipeline.searching import in_process
from tests.pipeline.services import s3_server

FACEBOOK = "FB-2010_samples_24_times_1hr_0.tsv"
READERS_OWN = {  # files that the pages suppose the reader to have
    "log.swf": WORKLOADS["swf"],
    "shop.yaml": WORKLOADS["kubernetes"],
    "nodes.json": DATACENTERS["kubernetes"],
    "jobs.csv": "Queued at,Took,Threads,Peak memory\n0,5,2,512\n",
    "study.yaml": "grid: {scheduler.queue: [fcfs, spf]}",
    "Geant2012.graphml": "\n".join(nx.generate_graphml(nx.cycle_graph(40))),
    FACEBOOK: "".join(f"job{n}\t{n}\t1\t{n * 10**6}\t{10**6}\t0\n" for n in range(2500)),
}


@contextmanager
def readers_bucket():
    with s3_server():
        client.file_system().mkdir("YOUR_BUCKET")
        client.upload(Path("log.swf"), "YOUR_BUCKET/log.swf")
        yield


def spaced(text):
    return [" ".join(line.split()) for line in text.splitlines()]


class Reader:
    """It has a method for each kind of block."""

    def __init__(self, capsys):
        self.capsys, self.names, self.printed = capsys, {}, ""

    def follow(self, block):
        if block.name:
            Path(block.name).write_text(block.text, "utf-8")
        getattr(self, block.kind)(block)
        self.printed = self.capsys.readouterr().out or self.printed

    def saved(self, block):
        Path(name := block.name or f"example.{block.language}").write_text(block.text, "utf-8")
        return name

    def sh(self, block):
        with readers_bucket() if "s3://" in block.text else nullcontext():
            for words in shell.commands_in(block.text):
                shell.run(words)

    def python(self, block):
        exec(block.text, self.names)

    def output(self, block):
        assert [line for line in spaced(block.text) if line not in spaced(self.printed)] == []

    def scenario(self, block):
        """One that is not about its workload gets a small one."""
        fewer = [] if "workload" in block.text else ["--set=workload.requests=100"]
        shell.gpuacs("run", self.saved(block), *fewer, "--json")
        assert json.loads(self.capsys.readouterr().out)["accepted"]

    def study(self, block):
        command = "tune" if re.search("(?m)^tune:", block.text) else "sweep"
        shell.gpuacs(command, self.saved(block), *["--dry-run"] * bool(block.name))

    def input(self, block):
        shell.gpuacs("inspect", self.saved(block))

    def matrix(self, block):
        settings = {"interference.matrix": self.saved(block), "workload.requests": 10}
        assert gpuacs.simulate(settings).interference.height

    def usage(self, block):
        shown = dict(re.findall(r"gpuacs (\w+)(.*(?:\n +.*)*)", block.text))
        assert shown.keys() == shell.COMMANDS.keys()
        for name, command in shell.COMMANDS.items():
            text = shown["sweep"] if "the options of sweep" in shown[name] else shown[name]
            options = {each for p in command.params for each in p.opts if each.startswith("--")}
            assert set(re.findall(r"--[\w-]+", text)) == options

    def mermaid(self, block):
        """The diagram of the architecture has every package, and no other."""
        drawn = set(re.findall(r"<b>(\w+)</b>", block.text))
        found = [*ROOT.glob("gpuacs/*/__init__.py"), *ROOT.glob("pipeline/*/__init__.py")]
        assert drawn == {path.parent.name for path in found}

    def violations(self, block):
        """Two requests fill a server each, and then the tables put both on one."""
        jobs = [request(name, 10, 5, [container("c", cpu=4)]) for name in ("first", "next")]
        site = {"k": 2, "server": {"cpu": 4}}
        (result := simulate(site, jobs, placement="first_fit")).save(folder := Path("damaged"))
        moved = result.containers.with_columns(server=result.containers["server"] * 0 + 1)
        moved.write_parquet(folder / "containers.parquet")
        assert shell.app(["check", str(folder)], standalone_mode=False) == 1
        self.printed = self.capsys.readouterr().out
        self.output(block)


@pytest.fixture
def reader(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("surf_week").mkdir()
    pl.read_csv(WORKLOADS["opendc"].encode()).write_parquet("surf_week/tasks.parquet")
    for name, text in READERS_OWN.items():
        Path(name).write_text(text, "utf-8")
    Path("my-log.swf.gz").write_bytes(gzip.compress(WORKLOADS["swf"].encode()))
    with in_process():
        yield Reader(capsys)


@pytest.mark.parametrize("page", [*filter(blocks_of, PAGES)], ids=name_of)
def test_a_page_can_be_followed(page, reader, monkeypatch):
    if page.stem != "policy":
        monkeypatch.setattr("pipeline.sweeping.SweepRunner.report", lambda _: None)  # saves seconds
    for block in blocks_of(page):
        reader.follow(block)
    assert page.stem != "policy" or Path("results/compare/report.html").exists()


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_no_block_is_left_out(page):
    blocks = blocks_of(page)
    assert len(re.findall("```|~~~", page.read_text("utf-8"))) == 2 * len(blocks)
    assert [each for each in blocks if not callable(getattr(Reader, each.kind, None))] == []


@pytest.mark.parametrize(
    "line",
    [
        "gpuacs run --set scheduler.placment=ahp",
        "gpuacs sweep quickstart --adress auto",
        "docker run gpuacs:cpu gpuacs sweep quick",
        "pip install .[clusters]",
        "python -m benchmarks easier",
        "make",
    ],
)
def test_a_wrong_command_would_be_noticed(line, reader):
    with pytest.raises(Exception, match=r"placment|adress|quick|clusters|easier|make"):
        shell.run(line.split())
