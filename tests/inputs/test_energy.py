"""The `energy` section, from a user's settings and files to the results."""

import pytest

import gpuacs
from gpuacs.audit.checks import audit_files
from gpuacs.errors import InputError
from gpuacs.formats.series import read_series
from gpuacs.scale import HOUR as HOUR_US
from gpuacs.text.header import Style
from pipeline.study.model import read_study
from tests.audit.damage import files_of
from tests.cases import job, pool, starts, write_workload

HOUR = 3600
KILOWATT = {"idle": 1000, "peak": 1000}
SWF = (
    "; MaxProcs: 4\n; UnixStartTime: 1704070800\n1 0 0 3600 1 -1 -1 1 3600 -1 1" + " -1" * 7 + "\n"
)


def hourly(*values, title="carbon_intensity"):
    rows = (f"2024-01-01 {hour:02}:00,{value}\n" for hour, value in enumerate(values))
    return f"timestamp,{title}\n" + "".join(rows)


@pytest.fixture
def run(tmp_path):
    def of(energy, requests, power=KILOWATT, cpu=1):
        given = {"datacenter": pool(cpu=cpu, power=power), "energy": energy}
        return gpuacs.simulate(given | {"workload": write_workload(tmp_path, requests)})

    return of


@pytest.mark.parametrize(("zone", "grams"), [("NL", 49.7641), ("FR", 4.5813)])
def test_150_watts_for_two_hours_emit_what_opendc_says(run, data, zone, grams):
    energy = {"carbon": str(data / f"carbon/opendc_2022_{zone}.parquet")}
    result = run(energy, [job("A", 0, 2 * HOUR, cpu=1)], {"idle": 100, "peak": 150})
    assert result.summary["carbon_kg"] * 1000 == pytest.approx(grams, abs=0.0001)


@pytest.mark.parametrize(
    ("name", "key", "chosen", "mean"),
    [
        ("DE-LU_2022_hourly.csv.gz", "carbon", None, 477.86),
        ("DE-LU_2022_hourly.csv.gz", "carbon", "direct", 410.97),
        ("DE-LU_electricity_prices_2022.csv.gz", "price", None, 0.25359),
    ],
)
def test_published_series_have_their_means(data, name, key, chosen, mean):
    series = read_series(data / "carbon" / name, key, chosen, Style())
    assert series.value.mean() == pytest.approx(mean, rel=2e-5)
    assert series.time[-1] - series.time[0] == 8760 * HOUR_US


def test_a_value_holds_through_a_gap_and_the_last_for_one_step(run, file):
    prices = str(file(hourly(100, -300, "", 50, 20, title="Price (USD/MWh)")))
    result = run({"price": prices, "carbon": 400}, [job("A", 0, 5 * HOUR, cpu=1)])
    assert result.summary["energy_cost"] == pytest.approx(0.1 - 0.3 - 0.3 + 0.05 + 0.02)
    assert result.summary["carbon_kg"] == pytest.approx(2)
    with pytest.raises(InputError, match="does not cover the run"):
        run({"price": prices}, [job("A", 0, 5 * HOUR + 1, cpu=1)])


@pytest.mark.parametrize(
    ("key", "title", "value"),
    [
        ("carbon", "CO2 (kg/kWh)", 2000),
        ("carbon", "Intensity kgCO₂eq/MWh", 2),
        ("carbon", "co2_lbs_per_mwh", 0.90718474),
        ("price", "price_eur_mwh", 0.002),
        ("price", "Price [ct/kWh]", 0.02),
    ],
)
def test_a_title_gives_the_unit(file, key, title, value):
    series = read_series(file(hourly(2, 2, title=title)), key, None, Style())
    assert series.value == pytest.approx([value] * 2)


@pytest.mark.parametrize(("start", "kg"), [(None, 0.2), ("2024-01-01T03:00+01:00", 0.4)])
def test_time_0_is_the_logs_own_date_unless_one_is_set(file, start, kg):
    given = {"workload": {"trace": str(file(SWF))}, "datacenter.server.power": KILOWATT}
    energy = {"carbon": str(file(hourly(100, 200, 400))), "start": start}
    assert gpuacs.simulate(given | {"energy": energy}).summary["carbon_kg"] == pytest.approx(kg)


@pytest.mark.parametrize(
    ("content", "keys", "message"),
    [
        (hourly(1, -1), {}, "f:3: .* is negative"),
        (hourly(1, "much"), {}, "f:3: .* is not an amount"),
        (hourly(1, 2) + "2024-01-01 01:00,3\n", {}, "f:4: .* is in an earlier row too"),
        (hourly(1, 2, title="Price"), {}, r"Set energy\.carbon_column"),
        (hourly(1), {}, "fewer than two values"),
        (hourly(1, 2), {"start": "2025-01-01"}, "lasts from 2024-01-01 00:00 UTC to"),
        (hourly(1, 2), {"shift": "price"}, r"needs a file with a series as energy\.price"),
    ],
)
def test_a_faulty_series_is_refused(run, file, content, keys, message):
    with pytest.raises(InputError, match=message):
        run({"carbon": str(file(content))} | keys, [job("A", 0, 1, cpu=1)])


def test_servers_need_watts(run):
    with pytest.raises(InputError, match=r"Set datacenter\.server\.power"):
        run({"carbon": 300}, [job("A", 0, 1, cpu=1)], power=None)


@pytest.mark.parametrize(("margin", "hour"), [(0, 4), (0.25, 2), (1, 0)])
def test_a_request_waits_for_the_cleanest_hour_within_its_slack(run, file, margin, hour):
    energy = {"carbon": str(file(hourly(9, 8, 3, 3, 1, 0))), "shift": "carbon", "margin": margin}
    result = run(energy, [job("A", 0, HOUR, deadline=5 * HOUR, cpu=1)])
    assert starts(result) == {"A": hour * HOUR}
    assert result.summary["mean_delay"] == hour * HOUR


def test_requests_do_not_all_rush_for_one_hour(run, file):
    energy = {"price": str(file(hourly(9, 8, 3, 2, 1, 9, title="price"))), "shift": "price"}
    requests = [job(name, 0, HOUR, deadline=5 * HOUR, cpu=1) for name in "ABC"]
    result = run(energy | {"margin": 0}, [*requests, job("urgent", 0, HOUR, cpu=1)])
    assert starts(result) == {"A": 4 * HOUR, "B": 3 * HOUR, "C": 2 * HOUR, "urgent": 0}


def test_files_are_found_beside_their_scenario(file):
    scenario = file(
        "datacenter: {topology: pool, server.power: {idle: 1000, peak: 1000}}\n"
        "workload: {requests: 1, arrival_window: 1, walltime: 30min}\n"
        "energy: {carbon: grid.csv, price: '0.2'}\nfailures: {trace: down.csv}",
        "s.yaml",
    )
    scenario.with_name("grid.csv").write_text(hourly(100, 900))
    scenario.with_name("down.csv").write_text("server,down,up\n0,1h,2h")
    summary = gpuacs.simulate(scenario).summary
    assert (summary["carbon_kg"], summary["energy_cost"]) == pytest.approx((0.05, 0.1))


def test_waiting_on_a_busy_data_centre_saves_carbon_and_rejects_nothing():
    busy = read_study("carbon", []).configurations[2].scenario.settings()
    busy["datacenter"]["fanout"], busy["workload"]["requests"] = [16], 800  # half its cores
    waited = (result := gpuacs.simulate(busy)).summary
    busy["energy"]["shift"] = "none"
    assert waited["rejected"] == 0
    assert [each for each in audit_files(files_of(result)).findings if each.count] == []
    assert waited["carbon_kg"] < 0.98 * gpuacs.simulate(busy).summary["carbon_kg"]
