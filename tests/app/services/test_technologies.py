"""Each technology's rules, and the fields that they need, through the REST API."""

import numpy as np
import pytest

from app.formats.tables.history import read_fleet_file
from app.formats.tables.table import TableOptions
from app.services.varistors.offline import forecast_file
from app.storage import tables
from app.varistor.reading import Limits
from tests.support import ago, until_today

TUBE = {"technology": "gdt", "sparkover_min_v": 480, "sparkover_max_v": 720}
PART_620 = {"u_1ma_nominal_v": 620}


def sweep(positive=(40, 620), negative=(40, 620), scale=1):
    """Each polarity is (alpha, U_1mA)."""
    current = np.logspace(-5, -2, 13)
    up, down = (volts * (current / 1e-3) ** (1 / alpha) for alpha, volts in (positive, negative))
    return {"sweep": {"voltage_v": [*up, *-down], "current_a": [*scale * current, *-scale * current]}}


def values(name, *series):
    return [{name: value} for value in series]


def fed(api, part, readings):
    api.call("PUT", "parts/P", part)
    api.device("a", part_number="P")
    return api.feed("a", until_today(readings, 30))


def codes(forecast):
    return [each["code"] for each in forecast["findings"]]


@pytest.mark.parametrize(
    ("part", "readings", "status", "reason"),
    [
        (PART_620, values("u_1ma_v", 550), "failed", "U_1mA is 550 V, below the part's lowest of 558 V"),
        (PART_620 | {"u_1ma_tolerance": 0.05}, values("u_1ma_v", 660), "failed", "above the part's highest of 651 V"),
        (PART_620, [{"u_1ma_v": 632, "u_1ma_negative_v": -546}], "failed", "U_1mA is 546 V"),
        (PART_620, [{"u_1ma_v": 690, "u_1ma_negative_v": 670}], "failed", "U_1mA is 690 V"),
        (PART_620, [sweep((40, 632), (40, 546))], "failed", "U_1mA is 546 V"),
        ({"u_1ma_new_v": 620}, [sweep((40, 632), (40, 546))], "failed", "11.9% below"),
        ({}, [sweep(), sweep((40, 632), (40, 546))], "failed", "11.9% below"),
        ({}, [sweep((40, 632), (40, 546))], "failed", "13.6% below"),
        ({}, [{"u_1ma_v": 620}, {"u_1ma_v": 690, "u_1ma_negative_v": 615}], "failed", "11.3% above"),
        ({}, [{"u_1ma_v": 620}, {"u_1ma_negative_v": 546}], "failed", "11.9% below"),
        ({}, [sweep((50, 620), (18, 620))], "failed", "alpha is 18.0"),
        ({}, [sweep(), sweep(scale=1000)], "watch", "must be in amperes"),
        ({}, values("alpha", 15, 15.2, 14.8, 15), "watch", "enter the part's own alpha limit"),
        ({}, values("alpha", 15, 15, 7), "failed", "at or below the limit of 7.5"),
        ({}, values("alpha", 3), "failed", "at or below the limit of 5"),
        ({}, values("alpha", 50, 15, 15), "failed", "at or below the limit of 20"),
        ({"alpha_end_of_life": 20}, values("alpha", 15), "failed", "at or below the limit of 20"),
        ({"alpha_new": 45}, values("alpha", 15), "failed", "at or below the limit of 20"),
        ({}, values("leakage_ua", 10, 14, 19), "watch", "close to what the limit of 20 uA"),
        ({"discs": 2}, values("leakage_ua", 41), "replace", "over the limit of 40 uA"),
        ({"discs": 2, "leakage_limit_ua": 25}, values("leakage_ua", 26), "replace", "over the limit of 25 uA"),
        ({}, values("online_leakage_ua", 30_000), "replace", "in service is 30000 uA, over the limit of 5000 uA"),
        ({}, values("temperature_c", 30, 140, 30), "watch", "it has been at 140.0 °C"),
        ({}, [{"passed": False}, {"u_1ma_v": 620}], "failed", "it failed a test"),
        (TUBE, values("sparkover_v", 470), "failed", "the sparkover voltage is 470 V"),
        (TUBE, [{"sparkover_v": 600}, {"u_1ma_v": 730}], "failed", "the sparkover voltage is 730 V"),
        (TUBE, values("online_leakage_ua", 30_000), "replace", "over the limit of 5000 uA"),
        ({"technology": "gdt", "u_1ma_nominal_v": 600}, values("u_1ma_v", 470), "failed", "lowest of 480 V"),
        (TUBE | {"technology": "mov_gdt", "leakage_limit_ua": 5}, values("leakage_ua", 6), "replace", "limit of 5 uA"),
        ({"technology": "other", "u_1ma_nominal_v": 30}, values("u_1ma_v", 26), "failed", "lowest of 27 V"),
        ({"technology": "other"}, values("passed", True, False), "failed", "it failed a test"),
    ],
)
def test_what_is_wrong_is_named(api, part, readings, status, reason):
    forecast = fed(api, part, readings)
    assert forecast["status"] == status
    assert reason in "; ".join(forecast["reasons"])
    assert [each["severity"] for each in api.alerts()] == [status] * (status != "watch")


@pytest.mark.parametrize(
    ("part", "readings"),
    [
        (PART_620, values("u_1ma_v", 558)),
        (PART_620, [{"u_1ma_v": 622, "u_1ma_negative_v": 617}]),
        ({"alpha_end_of_life": 8}, values("alpha", 15, 15)),
        ({"discs": 2}, values("leakage_ua", 25)),
        ({"online_leakage_limit_ua": 100_000}, values("online_leakage_ua", 30_000)),
        ({}, [{"temperature_c": 140}, {"temperature_c": 30}, {"u_1ma_v": 620}]),
        ({}, values("passed", False, True)),
        (TUBE, [{"u_1ma_v": 730}, {"sparkover_v": 600}]),
        (TUBE | {"technology": "mov_gdt"}, [{"sparkover_v": 600, "alpha": 3, "leakage_ua": 30}]),
        ({"technology": "gdt"}, values("sparkover_v", 600, 500)),
        ({"technology": "other"}, [{"passed": True, "alpha": 4, "leakage_ua": 100}]),
    ],
)
def test_a_sound_module_is_ok(api, part, readings):
    forecast = fed(api, part, readings)
    assert forecast["status"] == "ok"


def test_leakage_of_a_microamp_is_no_finding(api):
    assert fed(api, {}, values("leakage_ua", 0, 0, 1))["status"] == "ok"


def test_a_first_summer_is_no_wear(api):
    degrees = np.linspace(0, 40, 26).tolist()
    api.device("a")
    summer = [{"online_leakage_ua": 200 * np.exp(0.02 * each), "temperature_c": each} for each in degrees]
    forecast = api.feed("a", until_today(summer, 7))
    assert "online_leakage_risen" not in codes(forecast)
    assert forecast["status"] != "replace"


def test_only_a_bare_varistor_has_a_life_in_surges(api):
    forecast = fed(api, TUBE, [{"surge_count": k, "alpha": 50 - 3 * k} for k in range(8)])
    assert [forecast[name] for name in ("remaining_surges", "projection", "health")] == [None] * 3
    assert "technology_without_alpha" in codes(forecast)
    assert api.call("PUT", "devices/a", {"technology": "mov"})["forecast"]["projection"]


def test_no_sound_gas_tube_fails_by_its_scatter(api):
    rng, rows = np.random.default_rng(21), ["device_id,part_number,measured_at,u_1ma_v,leakage_ua"]
    for tube, volts in enumerate(600 * rng.normal(1, 0.05, (168, 6)).clip(0.82, 1.18)):
        rows += [f"t{tube},P{tube % 2},{ago(365 * (5 - year) + 1)},{each:.0f},0" for year, each in enumerate(volts)]
    assert api.upload("\n".join(rows)).is_success
    assert len(api.get("devices", status="failed", limit=200)["items"]) > 10  # while they pass for varistors
    api.call("PUT", "parts/P0", TUBE)
    api.call("PUT", "parts/P1", {"technology": "mov_gdt", "u_1ma_nominal_v": 600})
    assert (api.get("devices", due=True)["items"], api.alerts()) == ([], [])


def test_a_trip_that_comes_with_an_unjudged_sweep_stands(api):
    forecast = fed(api, {}, [sweep(scale=1000) | {"disconnected": True}])
    assert codes(forecast) == ["disconnected", "sweep_in_wrong_unit"]


@pytest.mark.parametrize(
    ("part", "field"),
    [
        ({"technology": "diode"}, "technology"),
        ({"u_1ma_tolerance": 10}, "u_1ma_tolerance"),
        ({"discs": 0}, "discs"),
        ({"sparkover_min_v": 700, "sparkover_max_v": 500}, "sparkover_max_v"),
    ],
)
def test_an_impossible_rating_is_refused(client, part, field):
    assert [each["field"] for each in client.put("/v1/parts/P", json=part).json()["errors"]] == [field]


def test_a_wrong_verdict_and_voltage_are_corrected(api):
    fed(api, TUBE, [{"sparkover_v": 60, "passed": False}])
    right = api.post("devices/a/measurements/1/correction", {"sparkover_v": 600, "passed": True})
    assert (right["sparkover_v"], right["passed"]) == (600, True)
    assert (api.get("devices/a")["status"], api.alerts()) == ("ok", [])
    assert api.get("devices/a")["tested_at"] == right["measured_at"]


def test_another_verdict_for_the_same_test_is_no_resend(api, client):
    fed(api, {}, [{"passed": True}])
    answers = [
        client.post("/v1/devices/a/measurements", json={"measured_at": ago(0), "passed": passed})
        for passed in (True, False)
    ]
    assert [each.status_code for each in answers] == [200, 409]


def test_a_sweep_that_was_stored_with_its_polarities_averaged_can_be_resent(api, context):
    reading = {"surge_count": 1, "measured_at": ago(1), **sweep((40, 625), (40, 615))}
    api.device("a")
    api.feed("a", [reading])
    with context.database.write() as connection:
        connection.execute(tables.readings.update().values(u_1ma_v=620, u_1ma_negative_v=None))
    assert api.http.post("/v1/devices/a/measurements", json=reading).status_code == 200


def test_the_fields_survive_an_export_and_give_the_same_status_offline(api, client):
    devices = {
        "x.tube": (TUBE, {"sparkover_v": 470}),
        "x.signal": ({"technology": "other"}, {"passed": False}),
        "x.pair": (PART_620 | {"u_1ma_tolerance": 0.05, "discs": 2}, {"u_1ma_negative_v": 600, "leakage_ua": 30}),
        "x.swept": ({}, sweep((50, 620), (18, 620))),
    }
    for name, (own, reading) in devices.items():
        api.device(name, **own)
        api.feed(name, until_today([reading], 1))
    text = client.get("/v1/exports/history.csv").text
    assert api.upload(text).json()["id"] is None  # it changes nothing
    assert api.upload(text.replace("x.", "y.")).is_success
    offline = forecast_file(read_fleet_file(text.encode(), TableOptions()), Limits(), None)
    assert {each["device_id"]: each["status"] for each in offline} == dict.fromkeys(devices, "failed") | {
        "x.pair": "ok"
    }
    for name in devices:
        old, new = (api.get(f"devices/{key}") for key in (name, name.replace("x.", "y.")))
        assert (new["limits"], new["forecast"]["findings"]) == (old["limits"], old["forecast"]["findings"])
        assert client.get(f"/devices/{name}").status_code == 200


def test_a_register_may_say_pass_and_fail(api):
    words = {"a": "Pass", "b": "不合格", "c": "yes", "d": "FAIL"}
    rows = [f"{name},GDT,{ago(1)},{word}" for name, word in words.items()]
    assert api.upload("\n".join(["device_id,Technology,measured_at,Passed", *rows])).is_success
    assert [api.get(f"devices/{name}")["status"] for name in words] == ["ok", "failed", "ok", "failed"]
