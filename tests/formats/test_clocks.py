"""Logs in local time, and the machines that logs with suspended jobs need."""

import gzip
import random
import re
from datetime import datetime
from zoneinfo import ZoneInfo

import polars as pl
import pytest

from gpuacs import InputError
from tests.formats.samples import digest, facts, replay, times

HOUR, DAY = 3600, 86400
BERLIN = "Europe/Berlin"
COLUMNS = "JobID Submit Start End ElapsedRaw TimelimitRaw State NCPUS"


def at(text):
    return int(datetime.fromisoformat(text).timestamp())


SPRING, AUTUMN = at("2023-03-26T01:00Z"), at("2023-10-29T01:00Z")  # as Berlin's clocks changed


def job(submit, start, runtime, cores=8, pause=0, **cells):
    end, limit = start + runtime + pause, runtime // 60 + 1
    given = {"Submit": submit, "Start": start, "End": end, "ElapsedRaw": runtime, "NCPUS": cores}
    return given | {"Suspended": pause, "TimelimitRaw": limit, "State": "COMPLETED"} | cells


def printed(jobs, zone=None, columns=COLUMNS):
    """As sacct prints them in that zone, or else in seconds since 1970."""

    def cell(name, value):
        if zone and name in ("Submit", "Start", "End"):
            return f"{datetime.fromtimestamp(value, ZoneInfo(zone)):%Y-%m-%dT%H:%M:%S}"
        return str(value)

    names, rows = columns.split(), ({"JobID": n} | each for n, each in enumerate(jobs, 1))
    return "\n".join(["|".join(names), *("|".join(cell(n, r[n]) for n in names) for r in rows)])


def without(name):
    return COLUMNS.replace(f" {name} ", " ")


def notes(path, **keys):
    return "; ".join(facts(path, **keys)["assumed"])


def test_a_job_across_the_autumn_change_shows_it(file):
    """The second job came 20 minutes after the first, which ran for 6 hours on all 8 cores."""
    begin = AUTUMN - 3 * HOUR
    jobs = [job(begin, begin, 6 * HOUR), job(begin + 1200, begin + 6 * HOUR, HOUR)]
    result = replay(path := file(printed(jobs, BERLIN)))
    assert result.servers["cpu"].to_list() == [8]
    assert result.summary["mean_delay"] == (6 * HOUR - 1200) / 2
    assert "the clocks changed on 2023-10-29" in notes(path)


def busy_log(seed, days):
    """Three lanes of 8 cores, each with one job after another. Some jobs are suspended."""
    dice, begin, jobs = random.Random(seed), at("2021-01-10T00:00Z"), []
    for _ in range(3):
        now = begin
        while now < begin + days * DAY:
            pause = dice.choice([0] * 20 + [HOUR, dice.randrange(HOUR)])
            runtime = dice.randrange(60, 3 * DAY)
            jobs.append(job(now - dice.randrange(DAY), now, runtime, pause=pause))
            now += runtime + pause
    return sorted(jobs, key=lambda each: each["Submit"])


@pytest.mark.parametrize(
    "zone",
    [BERLIN, "Europe/London", "America/Denver", "Australia/Lord_Howe", "America/Santiago", "UTC"],
)
def test_years_of_local_times_are_read_as_the_seconds_that_they_stand_for(file, zone):
    """But for a lone submission in a repeated hour, which nothing can place."""
    clock = ZoneInfo(zone)
    jobs = [j for j in busy_log(1, 800) if not datetime.fromtimestamp(j["Submit"], clock).fold]
    path, right = file(printed(jobs, zone)), digest(file(printed(jobs)))
    assert digest(path) == digest(path, timezone=zone) == right
    assert facts(path)["machine_cpu"] == 24


def test_a_change_that_no_job_spans_follows_from_one_that_a_job_does(file):
    jobs = [job(t, t, 2 * HOUR) for t in (SPRING - DAY, SPRING + DAY, AUTUMN - HOUR, AUTUMN + DAY)]
    assert digest(file(printed(jobs, BERLIN))) == digest(file(printed(jobs)))


def test_where_no_job_spans_any_change_only_the_zone_tells(file):
    path = file(printed([job(t, t, 60) for t in (SPRING - DAY, SPRING + DAY)], BERLIN))
    assert facts(path)["last_submit"] == 2 * DAY + HOUR
    assert facts(path, timezone=BERLIN)["last_submit"] == 2 * DAY


@pytest.mark.parametrize("zone", [None, BERLIN])
@pytest.mark.parametrize("columns", [COLUMNS, without("ElapsedRaw"), without("End")])
@pytest.mark.parametrize("gap", [0, 30], ids=["one spans the change", "none does"])
def test_jobs_in_the_repeated_hour_keep_their_order(file, zone, columns, gap):
    starts = range(AUTUMN - 2 * HOUR + (gap or 300), AUTUMN + 2 * HOUR, 600)
    jobs = [job(start, start, 600 - 2 * gap) for start in starts]
    path = file(printed(jobs, BERLIN, columns))
    assert digest(path, timezone=zone) == digest(file(printed(jobs)))
    assert facts(path, timezone=zone)["machine_cpu"] == 8


@pytest.mark.parametrize(
    ("columns", "minutes"),
    [
        (without("ElapsedRaw"), [(0, 150), (150, 20), (190, 200)]),
        (without("End"), [(0, 390), (390, 60)]),
    ],
)
def test_a_change_that_cannot_be_seen_does_not_enlarge_the_machine(file, columns, minutes):
    begin = AUTUMN - 3 * HOUR
    jobs = [job(begin, begin + 60 * start, 60 * length) for start, length in minutes]
    path = file(printed(jobs, BERLIN, columns))
    assert facts(path)["machine_cpu"] == 8
    assert "do not show whether the clocks changed (workload.timezone)" in notes(path)


def test_without_elapsed_a_job_that_ran_into_its_limit_shows_the_change(file):
    begin = SPRING - 2 * HOUR
    jobs = [job(begin, begin, 5 * HOUR + 20, State="TIMEOUT", TimelimitRaw=300)]
    path = file(printed(jobs, BERLIN, without("ElapsedRaw")))
    assert replay(path).requests["runtime"].to_list() == [5 * HOUR + 20]


ORDINARY = at("2023-06-14T00:00Z")
UNCHANGED = {
    "an hour's suspension": ([job(ORDINARY, ORDINARY, DAY, pause=HOUR)], COLUMNS),
    "that night, beside another job": (
        [job(SPRING - DAY, SPRING - DAY, 2 * DAY, pause=pause) for pause in (HOUR, HOUR, 0)],
        COLUMNS,
    ),
    "that night, and stated": (
        [job(SPRING - DAY, SPRING - DAY, 2 * DAY, pause=HOUR)],
        f"{COLUMNS} Suspended",
    ),
    "a requeue whose first record is not listed": (
        [job(t, t, 60) for t in (AUTUMN + 8100, AUTUMN + 2700, AUTUMN + 8200)],
        COLUMNS,
    ),
    "a requeue that night": (
        [
            job(AUTUMN, AUTUMN, 600, JobID=1, State="REQUEUED"),
            job(AUTUMN + 6000, AUTUMN + 6000, 60, JobID=1),
            job(AUTUMN + 4000, AUTUMN + 4000, 60, JobID=2),
        ],
        COLUMNS,
    ),
}


@pytest.mark.parametrize("case", UNCHANGED)
def test_a_suspension_or_a_requeue_is_no_change_of_the_clocks(file, case):
    jobs, columns = UNCHANGED[case]
    jobs = [*jobs, job(AUTUMN + 9 * DAY, AUTUMN + 9 * DAY, 60, JobID=9)]
    assert digest(file(printed(jobs, "UTC", columns))) == digest(file(printed(jobs)))


def test_a_zone_that_is_given_is_used_even_where_the_log_disagrees(file):
    jobs = [job(t, t, 2 * HOUR) for t in (AUTUMN - HOUR, AUTUMN + DAY)]
    path = file(printed(jobs, BERLIN))
    assert facts(path)["last_submit"] == DAY + HOUR
    assert facts(path, timezone="utc")["last_submit"] == DAY
    assert "do not add up in UTC (workload.timezone): 1" in notes(path, timezone="UTC")
    assert facts(file(printed(jobs)), timezone="Asia/Tokyo")["last_submit"] == DAY + HOUR


@pytest.mark.parametrize(
    ("zone", "message"),
    [("Oslo", 'Did you mean "Europe/Oslo"?'), ("../x", "is not a time zone such as"), (1, "1 is")],
)
def test_an_unknown_zone_is_refused(file, zone, message):
    with pytest.raises(InputError, match=f"workload.timezone: .*{re.escape(message)}"):
        replay(file("runtime,cpu\n1,1"), timezone=zone)


def test_a_plain_tables_dates_are_in_the_zone_unless_they_give_their_own(file):
    rows = [("01:30", "03:30"), ("02:50", "02:10"), ("02:20", "02:30"), ("04:00", "04:01")]
    text = "start,end,cpu\n" + "".join(f"2023-10-29 {a},2023-10-29 {b},1\n" for a, b in rows)
    minutes = [(0, 180), (80, 20), (110, 10), (210, 1)]
    for trace in (file(text), pl.read_csv(text.encode(), try_parse_dates=True)):
        found = times(replay(trace, timezone=BERLIN))
        assert [(submit / 60, runtime / 60) for _, submit, runtime, _ in found] == minutes
    zoned = file("submit,runtime,cpu\n2023-10-29 00:00Z,1,1\n2023-10-29 05:00Z,1,1")
    assert facts(zoned, timezone=BERLIN)["last_submit"] == 5 * HOUR
    with pytest.raises(
        InputError, match=r"f:2: .* is a time that the clocks of Europe/Berlin skip"
    ):
        replay(file("submit,runtime,cpu\n2023-03-26 02:30,1,1"), timezone=BERLIN)


T = ORDINARY
SUSPENSIONS = {
    "for another job": ([job(T, T, HOUR, pause=3 * HOUR), job(T, T + 600, 3 * HOUR)], 8),
    "in turns": ([job(T, T, HOUR, pause=2 * HOUR)] * 3, 8),
    "two for one": ([*[job(T, T, DAY, pause=HOUR)] * 2, job(T, T + 600, HOUR, 16)], 16),
    "all for a while": ([job(T, T, HOUR, 500, pause=300)] * 4, 2000),
    "too briefly to make room": ([job(T, T, DAY, pause=600), job(T, T + 600, HOUR)], 16),
}


@pytest.mark.parametrize("case", SUSPENSIONS)
@pytest.mark.parametrize(
    "columns", [COLUMNS, without("ElapsedRaw") + " Suspended", without("End") + " Suspended"]
)
def test_suspended_jobs_hold_no_cores(file, case, columns):
    jobs, cores = SUSPENSIONS[case]
    path = file(printed(jobs, BERLIN, columns))
    assert facts(path)["machine_cpu"] == cores
    assert digest(path) == digest(file(printed(jobs)))
    assert "jobs that were suspended" in notes(path)


def test_times_without_their_seconds_do_not_enlarge_the_machine(file):
    jobs = [job(T, T + 90 * n, 90) for n in range(4)]
    path = file(re.sub(r"(T..:..):..", r"\1", printed(jobs, BERLIN)))
    assert facts(path)["machine_cpu"] == 8


@pytest.mark.parametrize("columns", [COLUMNS, without("End")])
def test_the_published_schedule_of_kth_in_local_time(data, file, columns):
    """Its simulator had 100 processors, and gave a mean wait of 6,835 s."""
    with gzip.open(data / "swf/sc15-results/KTH-SP2.easy.swf.gz", "rt", errors="replace") as lines:
        rows = [[int(float(x)) for x in row.split()] for row in lines if row.strip()[:1].isdigit()]
    jobs = []
    for row in sorted(rows, key=lambda row: (row[1], row[0])):
        submit, limit = 843480031 + row[1], -(-max(row[8], row[3]) // 60)
        jobs.append(job(submit, submit + row[2], row[3], row[4], JobID=row[0], TimelimitRaw=limit))
    result = replay(file(printed(jobs, "Europe/Stockholm", columns)))
    assert result.servers["cpu"].to_list() == [100]
    assert result.summary["mean_delay"] == pytest.approx(6835, rel=0.01)
