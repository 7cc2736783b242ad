import pickle
import re
from datetime import UTC, datetime, timedelta
from io import StringIO

import polars as pl
import pytest

from gpuacs import InputError, Scenario, simulate
from gpuacs.inputs import Inputs
from gpuacs.simulation.preparation import Preparer
from gpuacs.text import files, yaml12
from tests.formats.samples import (
    GIB,
    MIB,
    WORKLOADS,
    digest,
    example,
    facts,
    frames,
    replay,
    sizes,
    times,
)

JOBS, CONTAINERS = WORKLOADS["table"], WORKLOADS["table of containers"]


def test_a_row_for_each_job(file, caplog):
    result = replay(file(JOBS))
    assert times(result) == [
        ("align", 0, 1200.5, 3600),
        ("train", 30, 86400, 90000),
        ("plot", 26 * 3600, 45, 60),
    ]
    assert sizes(result) == [(16, 1.5e9, 0), (8, 2048e9, 1), (0.5, 2e9, 0)]
    assert caplog.messages == [
        "f: no server has a GPU, so the requests that need one are too large"
    ]


def test_the_rows_of_a_request_need_not_be_together(file):
    ours = """requests:
      - id: shop
        runtime: 2h
        containers:
          - {name: web, pod: front, cpu: [0.5, 2], ram: 512MB}
          - {name: db, cpu: 4, ram: 8GB}
          - {name: cache, pod: front, cpu: 0.25, ram: 1GiB}
      - {id: report, submit: 60, runtime: 90, containers: [{name: main, cpu: 1, ram: 2GB}]}"""
    header, web, cache, db, report = CONTAINERS.splitlines()
    for rows in ((report, web, db, cache), (web, report, db, cache)):
        found = frames(file("\n".join((header, *rows))))
        assert found.dropped("has_limit").digest() == digest(file(ours))


def test_a_column_map_gives_names_and_units(file):
    path = file("id,Queued at,Took,Threads,Peak memory,cpu\nx,7,1.5,3,512,99\nx,9,2,1,1,99\n")
    columns = yaml12.load(example("tables", "A column map"))["workload"]["columns"]
    result = replay(path, columns=columns)
    assert times(result) == [("0", 7, 90, 90), ("1", 9, 120, 120)]
    assert sizes(result) == [(3, 512 * MIB, 0), (1, MIB, 0)]
    assert simulate(result.scenario.settings()).scenario == result.scenario


def test_a_table_without_a_header_takes_a_list_of_names(file):
    header, _, body = JOBS.partition("\n")
    assert digest(file(body), columns=header.split(",")) == digest(file(JOBS))


def test_rows_without_a_value_are_counted(file):
    found = facts(file("submit,runtime,cpu\n0,1,1\n,1,1\n0,n/a,1\n0,-1,1\n0,1,\nTotal,3,4\n"))
    assert (found["rows"], found["requests"]) == (6, 1)
    assert found["skipped"] == {
        "with the table's totals": 1,
        "with no submit time": 1,
        "with no runtime": 2,
        "with no size": 1,
    }


def column(file, name, cells, separator=";", **keys):
    """What some cells of one column are read as, in seconds."""
    other = "runtime" if name == "submit" else "submit"
    rows = [(name, other, "cpu"), *((f'"{cell}"', "1", "1") for cell in cells)]
    path = file("\n".join(map(separator.join, rows)))
    return replay(path, **keys).requests[name].to_list()


@pytest.mark.parametrize(
    ("cells", "seconds"),
    [
        (["1,5", "1.234", "1.234,5", "2 000"], [1.5, 1234, 1234.5, 2000]),
        (["1.5", "1,234", "1'234.5", "1e3"], [1.5, 1234, 1234.5, 1000]),
        (["1,234", "0,125"], [1.234, 0.125]),
        (
            ["90 min", "2 hours", "01:02:03", "1-00:00:01", "2 days 00:00:00"],
            [5400, 7200, 3723, 86401, 172800],
        ),
    ],
)
def test_numbers_and_durations_as_people_write_them(file, cells, seconds):
    assert column(file, "runtime", cells) == seconds


@pytest.mark.parametrize(
    "cells",
    [
        ["2024-02-29", "2024-03-01T13:30"],
        ["29/02/2024 00:00", "01/03/2024 13:30"],
        ["2/29/24 12:00 AM", "3/1/24 1:30:00 PM"],
        ["29.02.2024 0:00", "1.3.2024 13:30:00,0"],
        ["Feb 29 2024 0:00 am", "1. 3. 2024 13:30 PM"],
        ["29-Feb-24", "Friday, March 1, 2024 13:30"],
        ["2024-02-29T00:00:00Z", "2024-03-01T08:00:00-05:30"],
    ],
)
def test_dates_as_people_write_them(file, cells):
    assert column(file, "submit", cells) == [0, 37.5 * 3600]


@pytest.mark.parametrize(
    ("name", "cells", "setting", "seconds"),
    [
        ("runtime", ["1.234"], {"decimal": "comma"}, [1234]),
        ("runtime", ["1,234"], {"decimal": "comma"}, [1.234]),
        ("submit", ["01/02/2024", "01/03/2024"], {"date_order": "month_first"}, [0, 86400]),
        ("submit", ["01/02/2024", "01/03/2024"], {"date_order": "day_first"}, [0, 29 * 86400]),
    ],
)
def test_an_ambiguous_cell_needs_the_setting_that_its_error_names(
    file, name, cells, setting, seconds
):
    with pytest.raises(InputError, match=f"f:2: .*workload.{next(iter(setting))}"):
        column(file, name, cells)
    assert column(file, name, cells, **setting) == seconds


def test_a_point_between_commas_is_a_decimal_point(file):
    assert column(file, "runtime", ["1.234"], ",") == [1.234]


@pytest.mark.parametrize("user", ["Noor", '"Noor,\nB"'])
def test_a_table_read_in_pieces_keeps_its_rows_and_line_numbers(file, monkeypatch, user):
    whole = digest(file(text := JOBS.replace("Noor", user)))
    monkeypatch.setattr(files, "BLOCK_CHARACTERS", 9)
    assert digest(file(text)) == whole
    with pytest.raises(InputError, match=f"f:{len(text.splitlines())}: "):
        digest(file(text.replace("0.5,2,0", "0.5,-2,0")))


FAULTS = [
    (JOBS.replace("1200.5", "1:30"), ':2: column "runtime": "1:30" may be hours and minutes, or'),
    (JOBS.replace("1200.5", "1200,5"), ":2: the table has 8 columns, but this row has 9. Quote"),
    (JOBS.replace("86400", '"8,64"'), ':3: column "runtime": "8,64" has a decimal comma, but'),
    (JOBS.replace("Noor", '"Noor'), ":3: a quoted cell does not end properly"),
    (JOBS.replace("03-15", "02-30"), ':4: column "submit": "2024-02-30 11:00:00" is not a date'),
    (JOBS.replace("11:00:00", "23:00 AM"), ':4: column "submit": "2024-03-15 23:00 AM" is not a'),
    (JOBS.replace("2024-", "24-"), ':2: column "submit": "24-03-14 09:00:00" is not a date'),
    (JOBS.replace("ram_gb", "ram"), ':2: column "ram": "1.5" needs a unit'),
    (JOBS.replace("2048", "2G"), ':3: column "ram_gb": "2G" is ambiguous'),
    (JOBS.replace("plot", "train"), ':4: column "id": "train" is in an earlier row too'),
    (JOBS.replace("user", "CPU"), ': has two columns named "cpu"'),
    (JOBS.replace("submit", "when"), ": has no submit times among its columns (id, when, "),
    (JOBS.replace("walltime", "deadline"), ':2: column "deadline": "3600" is not on the clock'),
    ("submit,runtime,cpu\n45365.375,1,1", ':2: column "submit": "45365.375" may be a spreadsheet'),
    ("submit,runtime,cpu\n1700000000000,1,1", "For milliseconds, end the column's name in _ms"),
    ("a;b;c\n1;2;3", ": has no times: no runtime or walltime among its columns (a, b, c)"),
    ("submit,runtime,cpu\n", ": has no job to simulate"),
    (CONTAINERS.replace("db,,,", "db,,5,"), ':4: column "submit": "5" differs from another row'),
    (CONTAINERS.replace("cache", "web"), ':3: column "container": "web" names an earlier contai'),
    (CONTAINERS.replace("db", "front"), ':4: column "container": "front" is in a pod that has'),
    (CONTAINERS.replace("500m", "3"), ':2: column "cpu_max": "2" is less than the minimum'),
]


@pytest.mark.parametrize(("content", "message"), FAULTS, ids=[message for _, message in FAULTS])
def test_a_faulty_table_is_refused_with_its_line_and_cause(file, content, message):
    with pytest.raises(InputError, match=re.escape(message)):
        replay(file(content))


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"sumbit": "a"}, 'workload.columns.sumbit: unknown key. Did you mean "submit"?'),
        ({"ram": "a", "ram_gb": "b"}, "workload.columns.ram_gb: gives the same as ram"),
        ({"cpu": "usr"}, 'there is no column "usr". Did you mean "user"?'),
    ],
)
def test_a_faulty_column_map_is_refused(file, columns, message):
    with pytest.raises(InputError, match=re.escape(message)):
        replay(file(JOBS), columns=columns)


def test_the_python_of_the_manual():
    exec(example("tables", "Frames"), names := {})
    assert times(names["result"]) == [("0", 0, 60, 60), ("1", 5, 30, 30)]


def test_a_frame_and_its_files_are_one_input(file, tmp_path):
    frame = pl.read_csv(StringIO(JOBS), try_parse_dates=True)
    frame.write_parquet(tmp_path / "x[1].parquet")
    changed = frame.with_columns(pl.col("cpu").replace(8, 9))
    traces = frame, frame.lazy(), tmp_path / "x[1].parquet", file(JOBS), changed
    hashes = [replay(trace).summary["input_hash"] for trace in traces]
    assert hashes[:4] == [hashes[0]] * 4 and hashes[4] != hashes[0]


def test_a_frames_dates_and_durations_keep_their_meaning():
    frame = pl.DataFrame(
        {
            "submit": [datetime(2024, 1, 1, hour, tzinfo=UTC) for hour in (3, 1)],
            "runtime": [timedelta(minutes=1), timedelta(milliseconds=5)],
            "ram": pl.Series(["1GiB", "2GiB"], dtype=pl.Categorical),
        }
    )
    result = simulate({"workload": frame})
    assert times(result) == [("1", 0, 0.005, 0.005), ("0", 7200, 60, 60)]
    assert sizes(result) == [(0, 2 * GIB, 0), (0, GIB, 0)]


def test_a_frame_travels_with_its_scenario_and_its_result(tmp_path):
    scenario = Scenario(workload=pl.read_csv(StringIO(JOBS)))
    sent, inputs = pickle.loads(pickle.dumps((scenario, Inputs.read([scenario]))))
    result = simulate(scenario)
    assert Preparer(inputs)(sent).input_hash == result.summary["input_hash"]
    result.save(tmp_path / "out")
    again = simulate((tmp_path / "out").rename(tmp_path / "moved") / "scenario.yaml")
    assert again.requests.equals(result.requests)
    assert again.summary["input_hash"] == result.summary["input_hash"]


@pytest.mark.parametrize(
    "titles",
    [
        "num_cpu,num_gpu",
        "cpu_num,gpu_num",
        "NCores,NGPUs",
        "cpu_count,GPU count",
        "cpu_request,requested_gpus",
    ],
)
def test_cores_and_gpus_under_their_usual_names(file, titles):
    found = facts(file(f"job_id,submit_time,duration,{titles}\n1,0,50,6.0,8"))
    assert (found["offered_cpu"], found["offered_gpu"]) == (6, 8)


def test_unread_columns_that_look_like_sizes_are_named_apart(file):
    found = facts(
        file("submit,runtime,cpu,num_inst,plan_mem,hosts,program,member\n0,1,1,2,3,4,a,b")
    )
    assert found["assumed"][-2].endswith("size (workload.columns): num_inst, plan_mem, hosts")
    assert found["assumed"][-1] == "columns that are only copied to the results: program, member"
