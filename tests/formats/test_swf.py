import gzip
import os

import pytest

from gpuacs import InputError, simulate
from gpuacs.formats.workloads import swf

HEADER = "; Computer: café\n; MaxProcs: 4\n"


def job(number, submit, runtime, asked, estimate=-1, given=-1, memory=-1, status=1):
    return (
        f"{number} {submit} 5 {runtime} {given} -1 -1 {asked} {estimate} {memory} {status}"
        + " -1" * 7
    )


@pytest.fixture
def replay(tmp_path):
    def run(*lines, save=str.encode, **settings):
        (tmp_path / "log").write_bytes(save(HEADER + "\n".join(lines)))
        return simulate({"workload.trace": tmp_path / "log", **settings})

    return run


def test_columns_are_read_as_the_format_defines_them(replay):
    result = replay(
        job(7, 1.5, 10, 3, estimate=20, given=4), job(8, 2, 30, -1, estimate=25, given=2)
    )
    columns = "request", "submit", "runtime", "walltime", "start", "status"
    assert result.requests.select(columns).rows() == [
        ("7", 1.5, 10, 20, 1.5, "completed"),
        ("8", 2, 30, 25, 11.5, "killed"),
    ]
    assert result.containers["cpu"].to_list() == [3, 2]


@pytest.mark.parametrize(
    "save",
    [
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace("\n", "\r\n").encode("cp1252"),
        lambda text: text.replace(" -1", "\t-1").encode("utf-16"),
        lambda text: f"\n{text} ; a remark\n\n".encode("utf-8-sig"),
    ],
)
def test_order_and_encoding_change_nothing(replay, save):
    jobs = job(1, 0, 10, 4), job(2, 0, 5, 4), job(3, 1, 5, 4)
    starts = replay(*reversed(jobs), save=save).requests.select("request", "start").rows()
    assert starts == [("1", 0), ("2", 10), ("3", 15)]


def test_every_row_is_simulated_or_counted(replay, caplog):
    good = job(1, 0, 10, 1, estimate=10)
    bad = job(2, 0, -1, 1), job(3, 0, -1, -1), job(4, 0, 5, -1), job(5, -1, 5, 1)
    assert replay(good, job(1, 0, 4, 1, status=2), *bad).summary["requests"] == 1
    assert caplog.messages == [
        "log: read 6 rows, simulating 1; skipped 1 that only repeat part of a job, "
        "1 with no submit time, 2 with no runtime, 1 with no size"
    ]


def test_a_job_recorded_only_in_pieces_is_skipped_and_counted(replay, caplog):
    pieces = job(2, 0, 4, 1, status=2), job(2, 9, 4, 1, status=3)
    assert replay(job(1, 0, 10, 1, 10), *pieces).summary["requests"] == 1
    assert "skipped 2 that are pieces of a job" in caplog.text


def test_bookings_beyond_the_end_of_time_are_refused(replay):
    jobs = [job(number, 0, 10, 4, estimate=10**11) for number in range(1, 101)]
    assert replay(*jobs, **{"scheduler.dispatch": "easy"}).summary["accepted"] == 100
    with pytest.raises(InputError, match="146,000 years"):
        replay(*jobs, **{"scheduler.dispatch": "reserve"})


def test_a_log_given_as_a_scenario_gets_advice(tmp_path):
    (tmp_path / "log").write_text(HEADER + job(1, 0, 1, 1))
    with pytest.raises(InputError, match=r"is a batch log.*--trace"):
        simulate(tmp_path / "log")


def test_a_log_without_estimates_uses_runtimes_with_one_warning(replay, caplog):
    assert replay(job(1, 0, 10, 1), job(2, 0, 7, 1)).requests["walltime"].to_list() == [10, 7]
    assert caplog.messages == [
        "log: 2 requests have no walltime, so the scheduler is told their runtimes"
    ]


def test_memory_counts_only_where_servers_have_some(replay, caplog):
    jobs = job(1, 0, 10, 2, 10, memory=1024), job(2, 0, 10, 2, 10, memory=1024)
    assert replay(*jobs).requests["start"].to_list() == [0, 0]
    assert "memory is ignored" in caplog.text
    assert replay(*jobs, **{"datacenter.server.ram": "3MiB"}).requests["start"].to_list() == [0, 10]


def test_a_log_of_no_jobs_runs(replay):
    assert replay().summary["requests"] == 0


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("2 0 5", "log:4: has 3 columns"),
        (job(2, 0, "1,5", 1), 'log:4: column 4: "1,5" is not a number'),
        (job(2, 0, "nan", 1), 'log:4: column 4: "nan" is not a number'),
        (job(2, "1e15", 1, 1), "log:4: a time is above the limit"),
        (job(1, 0, 1, 1), "log:4: the job number is on an earlier line too"),
    ],
)
def test_a_bad_line_is_refused_by_number(replay, line, message):
    with pytest.raises(InputError, match=message):
        replay(job(1, 0, 1, 1), line)


def test_a_log_is_parsed_once_for_a_run_and_again_when_it_changes(monkeypatch, tmp_path):
    reads, parse = [], swf.read_columns
    monkeypatch.setattr(swf, "read_columns", lambda source: reads.append(1) or parse(source))
    path, padding = tmp_path / "log.swf", "; MaxProcs: 4\n" + ";\n" * 40_000
    for count, runtime in enumerate((10, 20), 1):
        path.write_text(f"{padding}1 0 0 {runtime} 1 -1 -1 1 60 -1 1 1 1 1 1 1 -1 -1\n")
        os.utime(path, (0, 0))  # as a copy that keeps its time does
        assert simulate({"workload.trace": str(path)}).summary["makespan"] == runtime
        assert len(reads) == count
