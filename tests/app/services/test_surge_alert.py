"""A surge above Imax asks for a test."""

import pytest

from tests.support import ago


@pytest.fixture(autouse=True)
def struck(api):
    api.call("PUT", "parts/P", {"max_discharge_ka": 40})
    api.device("a", part_number="P")
    api.feed("a", [{"surge_count": 0, "measured_at": ago(30), "u_1ma_v": 620}])
    api.feed("a", [{"surge_count": 1, "measured_at": ago(9), "peak_current_ka": 100}])


def test_it_asks_for_a_test_and_not_for_a_part(api, client):
    api.feed("a", [{"surge_count": 1, "measured_at": ago(8 - k), "temperature_c": 20} for k in range(7)])
    (alert,) = api.alerts()
    assert (alert["cause"], alert["severity"]) == ("surge", "test")
    assert alert["message"] == "a surge of 100 kA was above the part's Imax of 40 kA: test the module"
    assert (api.get("devices/a")["status"], api.get("devices", due=True)["items"]) == ("watch", [])
    assert all(client.get(page).status_code == 200 for page in ("/alerts", "/report", "/devices/a"))


@pytest.mark.parametrize("result", [{"u_1ma_v": 618}, {"passed": True}, {"sparkover_v": 600}])
def test_a_test_closes_it_and_voiding_that_brings_it_back_as_it_was(api, result):
    acknowledged = api.post(f"alerts/{api.alerts()[0]['id']}/acknowledge", {"note": "on Monday"})
    test = api.post("devices/a/measurements", {"measured_at": ago(1), **result})["measurement"]
    assert [each["closed_because"] for each in api.alerts(state="all")] == ["the module was tested"]
    api.post(f"devices/a/measurements/{test['id']}/void", {})
    assert api.alerts(state="all") == [acknowledged]


def test_a_test_from_before_the_surge_does_not_close_it(api):
    api.feed("a", [{"measured_at": ago(20), "passed": True}])
    assert [each["cause"] for each in api.alerts()] == ["surge"]


@pytest.mark.parametrize("failure", [{"passed": False}, {"disconnected": True}])
def test_a_failure_takes_its_place(api, failure):
    api.feed("a", [{"measured_at": ago(1), **failure}])
    assert [(each["cause"], each["severity"]) for each in api.alerts()] == [("life", "failed")]


def test_a_replacement_closes_it(api):
    api.post("devices/a/replacements", {})
    assert api.alerts() == []


def test_a_higher_surge_ends_its_shelving_and_one_after_a_test_is_a_new_alert(api):
    first = api.post(f"alerts/{api.alerts()[0]['id']}/shelve", {"days": 30})
    api.feed("a", [{"surge_count": 2, "measured_at": ago(8), "peak_current_ka": 10}])
    assert api.alerts() == []
    api.feed("a", [{"surge_count": 3, "measured_at": ago(7), "peak_current_ka": 120}])
    assert [each["id"] for each in api.alerts()] == [first["id"]]
    api.feed("a", [{"measured_at": ago(6), "passed": True}])
    api.feed("a", [{"surge_count": 4, "measured_at": ago(5), "peak_current_ka": 50}])
    (second,) = api.alerts()
    assert second["id"] != first["id"]
