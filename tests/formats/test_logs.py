"""Batch logs and cluster traces: sacct, Batsim, Alibaba, OpenDC and the authors' requests."""

import re
from io import StringIO

import polars as pl
import pytest

from gpuacs import InputError
from tests.formats.samples import (
    DATACENTERS,
    GIB,
    MIB,
    WORKLOADS,
    digest,
    facts,
    replay,
    sizes,
    times,
)

SACCT, BATSIM = WORKLOADS["sacct"], WORKLOADS["batsim"]
LARGE_POOL = {"server": {"cpu": 10**4, "ram": "1PB", "gpu": 99}}
NOON = "2024-03-14T12:00:00"


@pytest.mark.parametrize("name", WORKLOADS)
def test_each_example_is_recognised_and_every_row_is_accounted_for(file, name):
    found = facts(file(WORKLOADS[name]))
    assert found["format"] == name.split()[0]
    assert found["rows"] == found["used"] + sum(found["skipped"].values())
    named = facts(file(WORKLOADS[name]), format=found["format"])
    assert found | {"scenario": None} == named | {"scenario": None}  # it names the file


def test_the_swf_example(file):
    assert times(replay(file(WORKLOADS["swf"]))) == [("1", 0, 1200, 3600), ("2", 30, 300, 300)]


def test_an_swf_fraction_far_below_the_first_lines_is_kept(file):
    lines = [f"{n} {n} 0 5 1 -1 -1 1 9 -1 1 1 1 1 1 1 -1 -1" for n in range(1, 1200)]
    lines[-1] = lines[-1].replace(" 5 ", " 5.5 ")
    assert times(replay(file("; MaxProcs: 9\n" + "\n".join(lines))))[-1][2] == 5.5


def test_sacct_gives_jobs_on_the_machine_that_they_filled(file, caplog):
    result = replay(file(SACCT), {"server": {"ram": "1TB"}})
    assert times(result) == [("501", 0, 25 * 3600, 48 * 3600), ("502_1", 600, 150, 150)]
    assert sizes(result) == [(32, 62.5 * GIB, 2), (4, 4000 * MIB, 0)]
    assert result.servers.select("cpu", "gpu").rows() == [(36, 2)]
    assert len(caplog.messages) == 2
    assert caplog.messages[0] == (
        "f: read 4 rows, simulating 2; skipped 1 that are job steps, 1 that never started"
    )


def test_a_logs_gpus_count_only_where_servers_have_some(file, caplog):
    assert replay(file(SACCT), {"k": 2, "server": {"cpu": 32}}).summary["accepted"] == 2
    assert "GPUs are ignored" in caplog.text


def sacct(file, **cells):
    cells = {"JobID": 1, "Submit": NOON, "Elapsed": "00:00:09", "NCPUS": 4} | cells
    cells = {name: str(cell) for name, cell in cells.items() if cell is not None}
    return replay(file(f"{'|'.join(cells)}\n{'|'.join(cells.values())}\n"), LARGE_POOL)


@pytest.mark.parametrize(
    ("cells", "runtime", "walltime"),
    [
        ({"Elapsed": "02:03.250", "Timelimit": "05:00"}, 123.25, 300),
        ({"Elapsed": "100:00:01", "Timelimit": "5-12"}, 360_001, 475_200),
        ({"Timelimit": "1-02:03"}, 9, 93_780),
        ({"Timelimit": "Partition_Limit"}, 9, 9),
        ({"Timelimit": 90}, 9, 5400),
        ({"Elapsed": None, "ElapsedRaw": 77, "TimelimitRaw": 2}, 77, 120),
        ({"Elapsed": None, "Start": NOON, "End": "2024-03-15T12:00:01"}, 86_401, 86_401),
        ({"Elapsed": None, "Submit": 17 * 10**8, "Start": 1700000005, "End": 1700000065}, 60, 60),
    ],
)
def test_sacct_times_in_every_spelling(file, cells, runtime, walltime):
    assert times(sacct(file, **cells)) == [("1", 0, runtime, walltime)]


@pytest.mark.parametrize(
    ("cells", "size"),
    [
        ({"ReqMem": "2Gc"}, (4, 8 * GIB, 0)),
        ({"ReqMem": "500Mn", "NNodes": 2}, (4, 1000 * MIB, 0)),
        ({"ReqMem": "3G", "NNodes": 2}, (4, 3 * GIB, 0)),
        ({"ReqMem": f"{2**31 + 3000}Mn"}, (4, 12_000 * MIB, 0)),
        ({"ReqMem": "0?", "NCPUS": "1.50K"}, (1536, 0, 0)),
        ({"ReqMem": "junk", "NCPUS": 0, "ReqTRES": "cpu=2,mem=1T"}, (2, 1024 * GIB, 0)),
        ({"AllocTRES": "gres/gpu:a100=2,gres/gpu=2,gres/gpumem=80G"}, (4, 0, 2)),
        ({"AllocTRES": "gres/gpu:a100=2,gres/gpu:t4=1,vmem=9G"}, (4, 0, 3)),
        ({"ReqGRES": "gpu:v100:2", "NNodes": 3}, (4, 0, 6)),
    ],
)
def test_sacct_sizes_in_every_spelling(file, cells, size):
    assert sizes(sacct(file, **cells)) == [size]


def test_a_range_of_array_tasks_is_a_job_for_each(file):
    names = sacct(file, JobID="7_[1-5:2,9%2]").requests["request"]
    assert names.to_list() == ["7_1", "7_3", "7_5", "7_9"]


def test_sacct_rows_that_are_no_started_job_are_counted(file):
    rows = [
        "JobID|Submit|Elapsed|NCPUS|State|Timelimit",
        f"1|{NOON}|00:10|1|REQUEUED|9",
        f"1|{NOON}|00:05|1|COMPLETED|",  # the step 1.0, as a spreadsheet saves it
        *["1|2024-03-14T13:00:00|00:20|1|COMPLETED|9"] * 2,
        f"2+0|{NOON}|00:00|1|COMPLETED|9",
        f"3|{NOON}|01:00|1|RUNNING|9",
        f"4_[1-999]|{NOON}|00:00|1|PENDING|9",
        f"5.0|{NOON}|01:00|1|COMPLETED|",
    ]
    path = file("\n".join(rows))
    assert replay(path, LARGE_POOL).requests["request"].to_list() == ["1", "2", "3", "1#2"]
    assert facts(path)["skipped"] == {
        "that are job steps": 1,
        "that are steps of unlisted jobs": 1,
        "that never started": 1,
        "that repeat an earlier row": 1,
    }


def test_sacct_without_a_header_or_with_bars_in_names_or_at_line_ends(file):
    header, _, body = SACCT.partition("\n")
    assert {
        digest(file(body), columns=header.replace("|", ",").replace("JobID", "JobID%20")),
        digest(file(body.replace("\n", "|\n")), columns=header.split("|")),
        digest(file(SACCT.replace("\n", "|\n"))),
        digest(file(SACCT.replace("résumé", '"a|b|c'))),
    } == {digest(file(SACCT))}


def test_a_changed_log_gets_its_new_machine(file):
    path = file(BATSIM)
    assert replay(path).servers["cpu"].to_list() == [8]
    path.write_text(BATSIM.replace('"nb_res": 8', '"nb_res": 9'))
    assert replay(path).servers["cpu"].to_list() == [9]


def test_batsim_jobs_run_for_their_delays(file):
    result = replay(file(BATSIM))
    assert times(result) == [("first", 0, 1000, 1200), ("2", 4.5, 20.25, 20.25)]
    assert result.requests["start"].to_list() == [0, 1000]


def test_alibaba_pods_run_from_being_scheduled(file):
    result = replay(
        file(WORKLOADS["alibaba"]),
        {"file": file(DATACENTERS["alibaba"])},
        whole_gpus=True,
        sizes_only=True,
    )
    assert times(result) == [("train", 0, 7200, 7200), ("serve", 100, 4900, 4900)]
    assert sizes(result) == [(8, 32 * GIB, 2), (1.5, 4 * GIB, 1)]
    assert result.containers["server"].to_list() == [1, 1]


def test_an_opendc_folder_is_read_in_mib_unless_that_is_absurd(tmp_path, caplog):
    tasks = pl.read_csv(StringIO(WORKLOADS["opendc"])).with_columns(
        pl.col("submission_time").cast(pl.Datetime("ms")), deadline=pl.Series([1700000900000, -1])
    )
    for scale in (1, 1024):
        assert "read as KiB" not in caplog.text
        tasks.with_columns(pl.col("mem_capacity") * scale).write_parquet(tmp_path / "tasks.parquet")
        result = replay(tmp_path)
        assert times(result) == [("10", 0, 3600, 3600), ("11", 60, 300, 300)]
        assert sizes(result) == [(16, 64 * GIB, 0), (2, 4 * GIB, 0)]
        assert result.requests["deadline"].to_list() == [None, 900]
    assert "read as KiB" in caplog.text


def test_the_authors_requests_are_the_same_as_ours(file):
    ours = """requests:
      - id: 1
        submit: 5
        walltime: 100
        runtime: 80
        containers:
          - {name: 1, pod: 1, cpu: [1, 2], ram: [500MB, 4GB]}
          - {name: 2, pod: 2, cpu: 2, ram: 1GB}
        links: [{source: 1, target: 2, bandwidth: [10Mbps, 50Mbps]}]"""
    assert digest(file(WORKLOADS["authors"])) == digest(file(ours))


FAULTS = [
    (SACCT.partition("\n")[2], "f: has no header. Name its columns"),
    (SACCT.replace("Submit|", "Eligible|"), "f: has no column Submit. Export it with sacct"),
    (SACCT.replace("00:02:30", "2 min 30"), 'f:4: column "Elapsed": "2 min 30" has an unknown'),
    (SACCT.replace("2024-03-14T09:10:00", "Ystday 09:10"), 'f:4: column "Submit": "Ystday 09'),
    (SACCT.replace("502_1", "502_[1-3,..."), 'f:4: column "JobID": "502_[1-3,..." is not a range'),
    (SACCT[:-30], "f:5: the table has 9 columns, but this row has 6"),
    (f"JobID|Submit|Elapsed|NCPUS\n1|{NOON}|00:01|1", "states no machine size"),
    ("JobID  JobName\n----- -------\n1 a", "f: is sacct's output for the screen"),
    (BATSIM.replace('"delay", ', '"parallel", '), 'profiles.short: a profile of type "parallel"'),
    (BATSIM.replace('"short"}', '"brief"}'), 'f:5: jobs[1].profile: "brief" is not among'),
    (BATSIM.replace("4.5", "-4.5"), "f:5: jobs[1].subtime: -4.5 is not between 0 and"),
    (BATSIM.replace('"res": 2', '"res": 2.5'), "f:5: jobs[1].res: 2.5 is not a whole number"),
    (BATSIM.replace('"id": 2', '"id": "first"'), '"first" names an earlier job too'),
    (WORKLOADS["alibaba"].replace("_time", ""), "f: has no times to simulate"),
    (WORKLOADS["authors"].replace('"early": 20', '"early": 200'), "early: is more than the"),
    (WORKLOADS["authors"].replace('"destination": 2', '"destination": 3'), '"3" is not a contai'),
    (DATACENTERS["kubernetes"], "f: is Kubernetes nodes. Give it as datacenter.file."),
    (DATACENTERS["opendc"], "f: is an OpenDC topology. Give it as datacenter.file."),
    ('{"a": 1}', "f: holds no jobs with times in any format"),
    (b"PK\x03\x04" + bytes(99), "f: is a workbook or a zip archive"),
    (b"PAR1" + bytes(99), "f: is a Parquet file that is damaged or cut short"),
]


@pytest.mark.parametrize(("content", "message"), FAULTS, ids=[message for _, message in FAULTS])
def test_a_faulty_trace_is_refused_with_its_place_and_cause(file, content, message):
    with pytest.raises(InputError, match=re.escape(message)):
        replay(file(content))
