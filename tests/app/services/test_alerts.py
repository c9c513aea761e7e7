import time

import pytest

from app.services.alerts import silence
from app.times import DAY, iso, now
from tests.support import decline


def post_each(api, alphas, first):
    for count, alpha in enumerate(alphas, start=first):
        api.post("devices/a/measurements", {"surge_count": count, "alpha": alpha})


@pytest.fixture(autouse=True)
def device(api):
    api.device("a", site="North", cabinet="C1", slot="4")


def test_noise_does_not_flap_and_getting_worse_alerts_again(api):
    post_each(api, [50] * 4 + [22.8, 23.4, 24, 24.5, 25, 24, 24, 22.9, 23.5], 0)
    (alert,) = api.alerts(state="all")
    assert (alert["severity"], alert["slot"], alert["closed_at"]) == ("replace", "4", None)
    assert api.post(f"alerts/{alert['id']}/acknowledge", {"note": "ordered"})["acknowledged_by"] == "admin"
    assert api.post(f"alerts/{alert['id']}/shelve", {"days": 7})["shelved_by"] == "admin"
    assert (api.alerts(), len(api.alerts(state="shelved"))) == ([], 1)

    post_each(api, [19.9], 20)
    (worse,) = api.alerts()
    assert (worse["id"], worse["severity"], worse["acknowledged_at"], worse["note"]) == (
        alert["id"],
        "failed",
        None,
        "ordered",
    )
    post_each(api, [20.3] * 6 + [19.8], 21)
    present = {"code": "alpha_at_limit", "values": {"alpha": 19.8, "limit": 20}}
    assert api.alerts() == [worse | {"finding": present, "message": "alpha is 19.8, at or below the limit of 20"}]
    api.post("devices/a/replacements")
    assert [each["closed_because"] for each in api.alerts(state="all")] == ["the module was replaced"]
    assert api.http.post(f"/v1/alerts/{alert['id']}/acknowledge").status_code == 409


def test_the_alert_of_a_wild_reading_closes_after_a_calm_run(api):
    api.feed("a", decline(30, life=600))
    post_each(api, [8] + [49.6] * 4, 30)
    assert len(api.alerts()) == 1
    post_each(api, [49.6], 35)
    assert api.alerts() == []


def test_a_shelved_alert_comes_back(api):
    post_each(api, [4], 0)
    api.post(f"alerts/{api.alerts()[0]['id']}/shelve", {"days": 1e-9})
    assert len(api.alerts()) == 1


def test_silence_opens_one_alert_and_any_post_closes_it(api, context):
    def survey():
        time.sleep(0.01)
        silence.follow_silence(context, silence.changed_devices(context))
        return [each["cause"] for each in api.alerts()]

    assert survey() == []
    api.device("a", silent_after_hours=1e-6)
    assert survey() == survey() == ["silent"]
    assert api.get("devices", silent=True)["items"][0]["silent"]
    post_each(api, [50], 0)
    assert api.alerts() == []
    assert survey() == ["silent"]
    api.device("a", silent_after_hours=0)
    assert survey() == []


@pytest.mark.parametrize("volts", [[180, 150, 149, *[148] * 9], [180, 180, 180, 161.5, 162.5]])
def test_an_alert_on_u_1ma_outlasts_a_low_baseline_and_an_edit(api, volts):
    for count, value in enumerate(volts):
        api.feed("a", [{"surge_count": count, "u_1ma_v": value}])
    api.device("a", part_number="other")
    assert len(api.alerts()) == 1


def test_what_a_fast_clock_sent_before_a_replacement_stays_before_it(api):
    api.feed("a", [{"surge_count": 9, "alpha": 4, "measured_at": iso(now() + DAY // 3)}])
    api.post("devices/a/replacements")
    assert (api.history("a"), api.alerts()) == ([], [])


def test_alerts_come_by_severity_in_pages_and_by_site(api):
    api.device("b", site="South")
    api.feed("b", [{"surge_count": 0, "alpha": 4}])
    post_each(api, [50, 22], 0)
    first = api.get("alerts", limit=1)
    assert [each["severity"] for each in first["items"] + api.alerts(cursor=first["next_cursor"])] == [
        "failed",
        "replace",
    ]
    assert [each["device_id"] for each in api.alerts(site="North")] == ["a"]


@pytest.mark.parametrize(
    ("name", "values"), [("leakage_ua", [2, 2, 2, 50, *[19] * 6]), ("temperature_c", [30, 135, *[84] * 6])]
)
def test_leakage_and_heat_open_an_alert_that_noise_does_not_close(api, name, values):
    for count, value in enumerate(values):
        api.feed("a", [{"surge_count": count, name: value}])
    assert [each["severity"] for each in api.alerts()] == ["replace"]


def test_the_limit_on_temperature_can_be_set(api):
    api.device("a", temperature_limit_c=105)
    assert [
        api.feed("a", [{"surge_count": k, "alpha": 50, "temperature_c": 100 + 10 * k}])["status"] for k in (0, 1)
    ] == ["ok", "replace"]
