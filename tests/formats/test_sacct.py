"""What Slurm really prints: free text, other delimiters, other formats, and several exports."""

import json
import random
import re

import polars as pl
import pytest

from gpuacs import InputError
from tests.formats.samples import GIB, WORKLOADS, digest, facts, frames, replay, sizes, times

POOL = {"server": {"cpu": 99, "ram": "1TB", "gpu": 9}}
NOON = "2024-05-14T12:00:00"
JOB = {
    "Account": "lab",
    "AdminComment": "",
    "AllocCPUS": "4",
    "AllocTRES": "cpu=4,mem=2G",
    "Cluster": "one",
    "Comment": "",
    "Constraints": "",
    "Elapsed": "00:10:00",
    "End": "2024-05-14T12:10:00",
    "Extra": "",
    "JobID": "1",
    "JobName": "fit",
    "NCPUS": "4",
    "Start": NOON,
    "State": "COMPLETED",
    "StdErr": "",
    "StdOut": "",
    "Submit": NOON,
    "SubmitLine": "sbatch fit",
    "Suspended": "00:00:00",
    "SystemComment": "",
    "Timelimit": "01:00:00",
    "MaxRSS": "",
    "User": "ada",
    "WorkDir": "/w",
}
FEW = "JobID Submit Start Elapsed NCPUS"
TEXTS = ["rome|milan", "a || b", "cd x &&\nmake", "ls |\n\n# all\nwc | tee 7", "end\n", '"x', "|"]


def export(jobs, columns=None, delimiter="|", end=""):
    names = columns.split() if columns else list(JOB)
    rows = [names, *([(JOB | {"JobID": str(n)} | j)[c] for c in names] for n, j in enumerate(jobs))]
    return "".join(f"{delimiter.join(row)}{end}\n" for row in rows)


@pytest.mark.parametrize("end", ["", "|"], ids=["--parsable2", "--parsable"])
@pytest.mark.parametrize(
    "columns",
    [
        None,
        "JobID JobName Constraints Submit Elapsed NCPUS",
        "JobID Submit Elapsed NCPUS SubmitLine",
        "JobID JobName Submit Elapsed AllocTRES SubmitLine Comment",
        "JobName JobID Submit Comment Elapsed NCPUS",
    ],
)
def test_free_text_may_hold_bars_and_line_breaks(file, columns, end):
    dice, free = random.Random(1), ("Comment", "Constraints", "SubmitLine")
    jobs = [{name: dice.choice(["", "", *TEXTS]) for name in free} for _ in range(60)]
    jobs = [each | {"JobName": dice.choice(["fit", "a|b"])} for each in jobs]
    path = file(export(jobs, columns, end=end))
    assert facts(path)["rows"] == 60
    found, plain = frames(path), frames(file(export([{}] * 60, columns)))
    assert found.dropped("constraint").digest() == plain.digest()
    for job, read in zip(
        jobs, found.requests.get_column("constraint", default=[None] * 60), strict=True
    ):
        assert read in (None, job["Constraints"].replace("\n", " ").strip())


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            f"JobID|Submit|Elapsed|NCPUS|JobName\n1|{NOON}|00:09|4|a\n2|{NOON}|00:",
            "f:3: the table has 5 columns, but this row has 3",
        ),
        (
            f"JobID|Submit|Elapsed|JobName|NCPUS|Comment\n1|{NOON}|00:09|a|2|4|b",
            "f:2: the table has 6 columns, but this row has 7. It is unclear which are free text",
        ),
        (
            f"JobID|JobName|Submit|Elapsed|NCPUS\n1|a\nb|{NOON}|00:09|4\n2|c|{NOON}|soon|4",
            'f:4: column "Elapsed": "soon"',
        ),
    ],
)
def test_a_damaged_or_unclear_row_does_not_pass_for_free_text(file, content, message):
    with pytest.raises(InputError, match=re.escape(message)):
        replay(file(content), POOL)


@pytest.mark.parametrize("delimiter", ["^|^", "@@", "¦", "||", "\x1f", " ~ "])
def test_any_delimiter_is_read(file, delimiter):
    jobs = [{"JobName": "a|b"}, {"SubmitLine": 'echo "\nx'}]
    assert digest(file(export(jobs, delimiter=delimiter))) == digest(file(export([{}] * 2)))


@pytest.mark.parametrize("delimiter", "|,")
def test_steps_without_ids_are_not_taken_for_jobs(file, delimiter):
    rows = [{"JobName": name} for name in ("fit", "batch", "extern")]
    path = file(export(rows, "JobName Submit Elapsed NCPUS State", delimiter))
    with pytest.raises(InputError, match="has no column JobID, which tells jobs from their steps"):
        facts(path)
    assert facts(path, format="table")["requests"] == 3


def test_nor_are_they_without_submit_times(file):
    rows = [{"JobName": name} for name in ("fit", "batch")]
    with pytest.raises(InputError, match="has no column JobID"):
        facts(file(export(rows, "JobName Start Elapsed NCPUS")))


def jobcomp(number, name="fit", state="COMPLETED", end="12:30:00", nodes="n[1-2]"):
    return (
        f"JobId={number} UserId=ada(7) GroupId=lab(9) Name={name} JobState={state} Partition=all "
        f"TimeLimit=45 StartTime=2024-05-14T12:10:00 EndTime=2024-05-14T{end} NodeList={nodes} "
        "NodeCnt=2 ProcCnt=6 WorkDir=/w ReservationName= Tres=cpu=5,mem=3G,gres/gpu=1 Account= "
        f"SubmitTime=2024-05-14T12:0{number}:00 EligibleTime=unknown ExitCode=0:0 \n"
    )


def test_a_jobcomp_log_gives_its_jobs(file):
    waited = jobcomp(3, state="CANCELLED", end="12:10:00", nodes="(null)")
    path = file(jobcomp(1) + jobcomp(2, "my ProcCnt=9 run", end="12:20:00") + waited)
    result = replay(path, {"server": {"ram": "1TB"}})
    assert times(result) == [("1", 0, 1200, 2700), ("2", 60, 600, 2700)]
    assert sizes(result) == [(6, 3 * GIB, 1)] * 2
    assert result.servers.select("cpu", "gpu").rows() == [(12, 2)]
    with pytest.raises(InputError, match="f:2: has no SubmitTime"):
        facts(file(jobcomp(1) + jobcomp(2)[:200]))


RECORD = {"account": "lab", "submit_time": 9, "job_id": 4, "tres_req_str": ""}  # of squeue


@pytest.mark.parametrize("keys", [{}, {"format": "sacct"}])
@pytest.mark.parametrize(
    ("content", "what"),
    [
        (json.dumps({"meta": {"plugin": {}}, "jobs": [RECORD]}), "other JSON than"),
        ("jobs:\n- job_id: 4\n  tres: {allocated: [{id: 1, name: a}]}\n", "Slurm's YAML"),
        ("JobId=4 JobName=fit\n   UserId=ada(7) GroupId=lab(9)\n", "scontrol show job"),
    ],
)
def test_slurms_other_formats_are_named_with_the_export_to_make(file, content, what, keys):
    with pytest.raises(InputError, match=f"{what}.*Export the jobs with sacct --parsable2"):
        facts(file(content), **keys)


@pytest.mark.parametrize(
    ("column", "cells", "note"),
    [
        (
            "AllocTRES",
            ["cpu=4,gres/shard=2", "billing=4"],
            "resources that are ignored: gres/shard",
        ),
        ("ReqTRES", ["license/cfd=1", "bb/fast=2T"], "are ignored: bb/fast, license/cfd"),
        ("ReqGRES", ["mps:50", "PER_NODE:gpu:1,nic:2"], "are ignored: gres/mps, gres/nic"),
        ("Licenses", ["", "cfd:2"], "that are ignored: Licenses"),
    ],
)
def test_what_could_change_a_schedule_and_is_dropped_is_named(file, column, cells, note):
    columns = " ".join(dict.fromkeys([*FEW.split(), column]))
    assert note in "; ".join(facts(file(export([{column: c} for c in cells], columns)))["assumed"])


def test_a_log_that_loses_nothing_has_only_the_note_on_its_machine(file):
    assert len(facts(file(export([{}] * 2)))["assumed"]) == 1


def record(number, submit, start, end, state="COMPLETED"):
    """Times are hours from 28 October 2023, in a zone whose clocks go back at 27."""

    def local(hour):
        day, hour = divmod(hour - (hour >= 27), 24)
        return f"2023-10-{28 + day}T{hour:02}:00:00"

    cells = {"JobID": str(number), "Elapsed": f"{end - start}:00:00", "Timelimit": "9-00:00:00"}
    return cells | {
        "Submit": local(submit),
        "Start": local(start),
        "End": local(end),
        "State": state,
    }


LOG = [record(1, 0, 0, 10), record(2, 5, 10, 60), record(3, 50, 60, 70)]


@pytest.mark.parametrize(
    ("first", "second", "skipped"),
    [
        (LOG[:2], LOG[1:], "that repeat an earlier row"),
        ([LOG[0], record(2, 5, 10, 48, "RUNNING")], LOG[1:], "that had not ended"),
        (
            [LOG[0], record(2, 5, 10, 48, "RUNNING")],
            [record(2, 5, 48, 60), LOG[2]],
            "that go on with a job of an earlier row",
        ),
    ],
    ids=["overlapping", "still running", "--truncate"],
)
def test_several_exports_are_one_log_on_one_clock(file, first, second, skipped):
    paths = [file(export(first)), file(export(second, " ".join(reversed(JOB))))]
    assert digest(paths) == digest(paths[::-1]) == digest(file(export(LOG)))
    result = replay(paths)
    assert [row[1:3] for row in times(result)] == [(0, 36000), (18000, 180000), (180000, 36000)]
    assert result.servers["cpu"].to_list() == [4]
    assert facts(file(export(first) + export(second)))["skipped"] == {skipped: 1}


def test_every_trace_of_a_command_is_read_and_stored(cli, file, tmp_path):
    paths = [file(export(part)) for part in (LOG[:1], [], LOG[1:])]
    assert json.loads(cli("inspect", *paths, "--json").stdout)["requests"] == 3
    cli("run", *(word for path in paths for word in ("--trace", path)), "--out", "out")
    assert json.loads(cli("run", "out/scenario.yaml", "--json").stdout)["requests"] == 3


def test_a_change_to_a_later_export_changes_the_machine(file):
    paths = [file(export([{}], FEW)), file(export([{"JobID": "7"}], FEW))]
    assert replay(paths).servers["cpu"].to_list() == [8]
    paths[1].write_text(export([{"JobID": "7", "NCPUS": "16"}], FEW))
    assert replay(paths).servers["cpu"].to_list() == [20]


def test_local_times_and_seconds_are_joined_only_with_a_zone(file):
    seconds = {"JobID": "7", "Submit": "1715688000", "Start": "1715688000"}  # noon in UTC
    paths = [file(export([{}], FEW)), file(export([seconds], FEW))]
    with pytest.raises(InputError, match=r"Set workload\.timezone to the zone of the local ones"):
        replay(paths)
    assert replay(paths, timezone="Europe/Rome").requests["submit"].to_list() == [0, 7200]


MAY = "id,submit,runtime,cpu\na,2024-05-30 00:00,5,1\nb,2024-05-31 00:00,5,1\n"
JUNE = "CPU;ID;Submit;Runtime\n1;b;2024-05-31 00:00;5\n2;c;2024-06-01 00:00;7\n"


def test_several_tables_are_one_on_one_clock(file, tmp_path):
    expected = [("a", 0, 5, 5), ("b", 86400, 5, 5), ("c", 2 * 86400, 7, 7)]
    assert times(replay([file(JUNE), file(MAY)])) == expected
    pl.read_csv(MAY.encode(), try_parse_dates=True).head(1).write_parquet(tmp_path / "may")
    assert times(replay([tmp_path / "may", file(JUNE)])) == expected
    assert len(replay([file("runtime,cpu\n1,1") for _ in range(2)]).requests) == 2


@pytest.mark.parametrize(
    ("first", "second", "message"),
    [
        (MAY, JUNE.replace(";7", ";x"), 'two:3: column "runtime": "x" is not an amount'),
        (MAY, JUNE.replace(";c;", ";a;"), 'two:3: column "id": "a" is in an earlier row too'),
        (MAY, JUNE.replace("CPU", "GPU"), 'two: has no column for cpu, but one has the column "c'),
        (MAY, "id,submit,runtime,cpu\nc,60,5,1", 'two:2: column "submit": "60" is not a date'),
        (MAY, WORKLOADS["sacct"], "two: is read as Slurm accounting records, but one as a plain"),
        (WORKLOADS["kubernetes"], MAY, "two: is read as a plain table, but one as Kubernetes"),
        (WORKLOADS["sacct"], "", "two: is empty"),
        *(
            (WORKLOADS[name], WORKLOADS[name], "which cannot be joined with another file")
            for name in ("swf", "batsim", "gpuacs", "alibaba", "opendc", "authors")
        ),
    ],
    ids=lambda value: value[:12],
)
def test_files_that_make_no_one_log_are_refused(file, first, second, message):
    with pytest.raises(InputError, match=re.escape(message)):
        replay([file(first, "one"), file(second, "two")])


@pytest.mark.parametrize("cell", ["12100", "12,100", "12.100", "12\xa0100", "12100.0"])
def test_a_priority_is_read_as_a_spreadsheet_saves_it(file, cell):
    log = f"JobID;Submit;Elapsed;NCPUS;Priority\n1;2024-03-14T09:00:00;00:01:00;1;{cell}\n"
    assert replay(file(log), {"k": 2}).requests["priority"].to_list() == [12100]
