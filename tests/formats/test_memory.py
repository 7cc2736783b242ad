"""A file within the limits of size is refused if its reading would not fit in the free memory."""

import gzip
import json
import subprocess
import sys

import polars as pl
import pytest

import gpuacs
from gpuacs import memory
from gpuacs.text import delimited, files
from tests.conftest import user_environment
from tests.formats.samples import DATACENTERS, WORKLOADS, digest
from tests.formats.test_limits import UNDER_A_CAP

LACK = "GB of memory, but only"
POWERED = {"datacenter.server.power": {"idle": 100, "peak": 300}}
GRAPHML = (
    '<graphml xmlns="http://graphml.graphdrawing.org/xmlns"><graph><node id="a"/></graph></graphml>'
)
FILES = [
    *(("workload.trace", content) for content in WORKLOADS.values()),
    *(("datacenter.file", content) for content in DATACENTERS.values()),
    ("datacenter.file", "graph [ node [ id 0 ] ]"),
    ("datacenter.file", GRAPHML),
    ("failures.trace", "server,down_s,up_s\n0,1,2\n"),
    ("energy.carbon", "time_s,carbon\n0,1\n9000,2\n"),
]


@pytest.mark.parametrize(("key", "content"), FILES, ids=range(len(FILES)))
def test_every_reader_asks_for_more_memory_than_its_file_holds(monkeypatch, file, key, content):
    monkeypatch.setattr(memory, "ALWAYS_FREE", 0)
    monkeypatch.setattr(memory, "free_bytes", lambda: 7 * len(content))
    path = file(content)
    with pytest.raises(gpuacs.InputError, match=f"{path.name}: reading .* {LACK}"):
        gpuacs.simulate({key: str(path)} | (POWERED if key == "energy.carbon" else {}))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux holds a process to RLIMIT_AS")
def test_what_would_not_fit_in_2_gb_is_refused(file):
    rows, tall, wordy = "runtime,cpu\n" + "1,1\n" * 3_000_000, file(""), file("")
    pl.LazyFrame().select(runtime=pl.repeat(1, 11_000_000), cpu=1).sink_parquet(tall)
    pl.LazyFrame().select(runtime=pl.repeat(1, 2000), cpu=1, id=pl.lit("x" * 300_000)).sink_parquet(
        wordy
    )
    request = "{runtime: 1, containers: [{}, {}, {}]}"
    traces = [
        *(tall, wordy, file(gzip.compress(rows.encode(), 1))),
        file("; MaxProcs: 1\n" + "1 0 0 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1\n" * 2_000_000),
        file("requests:\n" + f"- {request}\n" * 700_000),
        file(f"requests:\n- &a {{runtime: 1, containers: [{'{},' * 1000}]}}\n" + "- *a\n" * 9000),
    ]
    scenarios = [{"workload.trace": str(path)} for path in traces]
    scenarios.append({"workload": {"trace": str(file("runtime,cpu\n1,1")), "copies": 4 * 10**7}})
    done = subprocess.run(
        [sys.executable, "-c", UNDER_A_CAP],
        input=json.dumps(scenarios),
        env=user_environment(POLARS_MAX_THREADS="2", OPENBLAS_NUM_THREADS="1"),
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert done.returncode == 0, done.stderr
    assert [LACK in line for line in done.stdout.splitlines()] == [True] * len(scenarios)


@pytest.mark.parametrize(
    ("member", "folder", "limit", "none", "counter"),
    [
        ("0::/job/step", "job", "memory.max", "max", "anon"),
        ("4:memory:/job/step", "memory/job", "memory.limit_in_bytes", 2**63 - 4096, "total_rss"),
    ],
)
def test_a_container_has_its_limit_less_what_cannot_be_dropped(
    monkeypatch, tmp_path, member, folder, limit, none, counter
):
    (tmp_path / folder / "step").mkdir(parents=True)
    for group, most in ((tmp_path / folder, 5000), (tmp_path / folder / "step", none)):
        (group / limit).write_text(f"{most}\n")
        (group / "memory.stat").write_text(f"file 3000\n{counter} 1200\n{counter}_thp 100\n")
    (tmp_path / "member").write_text(f"1:cpu:/\n{member}\n")
    monkeypatch.setattr(memory, "CGROUPS", tmp_path)
    monkeypatch.setattr(memory, "MEMBERSHIP", tmp_path / "member")
    assert memory.free_bytes() == 3800


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux holds a process to RLIMIT_AS")
def test_under_a_cap_polars_gives_back_addresses_whatever_a_parent_left_it():
    program = """
import resource
resource.setrlimit(resource.RLIMIT_AS, (10**11,) * 2)
import gpuacs, os
print(os.environ["_RJEM_MALLOC_CONF"])
"""
    environment = user_environment(_RJEM_MALLOC_CONF="dirty_decay_ms:500")
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert printed == "dirty_decay_ms:500,retain:false\n"


def test_a_table_read_in_parts_equals_one_read_whole(monkeypatch, file):
    rows = (f'"job\n{n}",{n},{n + 1},2,"a, b"\r\n' for n in range(40))
    path = file("id,submit,runtime,cpu,note\r\n" + "".join(rows))
    whole = digest(str(path))
    monkeypatch.setattr(files, "BLOCK_CHARACTERS", 7)
    monkeypatch.setattr(delimited, "ROWS_AT_ONCE", 3)
    monkeypatch.setattr(delimited, "BYTES_AT_ONCE", 50)
    assert digest(str(path)) == whole
