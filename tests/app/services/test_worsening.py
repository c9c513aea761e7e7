"""An alert shows the present state, and returns when that is much worse. Noise does not bring it back."""

import itertools
import random

import pytest
import sqlalchemy as sa

from app.services.bundles import refreshing
from app.storage.tables import alerts, devices

_counts = itertools.count()


@pytest.fixture(autouse=True)
def device(api):
    api.device("a")
    post(api, 2, 2, 2)


def post(api, *leakages, **values):
    for leakage in leakages:
        answer = api.post("devices/a/measurements", {"surge_count": next(_counts), "leakage_ua": leakage, **values})
    return answer["measurement"]["id"]


def the_alert(api):
    (alert,) = api.alerts(state="all")
    return alert


def set_aside(api):
    api.post(f"alerts/{the_alert(api)['id']}/acknowledge", {})
    return api.post(f"alerts/{the_alert(api)['id']}/shelve", {"days": 30})


def worsenings(api):
    return len(api.get("events", kind="alert.worsened")["items"])


def replay(context):
    with context.database.write() as connection:
        connection.execute(devices.update().values(policy_id=None))
    refreshing.refresh_all(context)


def test_a_shelved_alert_returns_with_the_present_values(api, context):
    post(api, 21)
    seen = set_aside(api)
    post(api, 900, temperature_c=140)
    (alert,) = api.alerts()
    assert alert["message"] == (
        "leakage is 900 uA, over the limit of 20 uA; the temperature is 140.0 °C, over the limit of 85 °C"
    )
    assert (alert["id"], alert["acknowledged_at"], alert["shelved_until"]) == (seen["id"], None, None)
    assert (
        api.http.post(f"/v1/alerts/{seen['id']}/acknowledge", json={"raised_at": seen["raised_at"]}).status_code == 409
    )
    replay(context)
    assert (api.alerts(), worsenings(api)) == ([alert], 1)


@pytest.mark.parametrize("first", [{}, {"disconnected": True}])
def test_heat_alone_brings_it_back_at_either_severity(api, first):
    post(api, 21, **first)
    set_aside(api)
    post(api, 21, temperature_c=90)
    assert api.alerts() == []
    post(api, 21, temperature_c=140)
    assert ("140.0 °C" in api.alerts()[0]["message"], worsenings(api)) == (True, 1)


def test_noise_changes_the_message_and_nothing_else(api):
    post(api, 21, 55)
    seen = set_aside(api)
    post(api, 66, 55, 19, 70, 21, 64)
    assert the_alert(api)["message"].startswith("leakage is 64 uA")
    post(api, 19)
    assert the_alert(api)["message"].startswith("earlier, leakage is 64 uA")
    assert (api.alerts(state="shelved")[0]["raised_at"], worsenings(api)) == (seen["raised_at"], 0)


def test_each_step_alerts_once_and_a_fall_does_not_shelve_it_again(api):
    post(api, 21)
    set_aside(api)
    post(api, 30, 45, 70, 21, 75, 21, 80)
    assert (len(api.alerts()), worsenings(api)) == (1, 1)
    post(api, 900, 2)
    assert (len(api.alerts()), worsenings(api)) == (1, 2)


def test_voiding_the_worse_reading_gives_the_shelving_back_and_restoring_it_ends_a_later_one(api):
    post(api, 21)
    seen = set_aside(api)
    wild = post(api, 900)
    api.post(f"devices/a/measurements/{wild}/void")
    assert api.alerts(state="shelved") == [seen]
    set_aside(api)
    api.call("DELETE", f"devices/a/measurements/{wild}/void")
    assert (len(api.alerts()), worsenings(api)) == (1, 2)


@pytest.mark.parametrize("seed", range(3))
def test_a_replay_agrees_with_the_live_steps(api, context, seed):
    draw = random.Random(seed)
    post(api, 21)
    for step in range(16):
        post(api, draw.choice([10, 19, 22, 22 * 1.4**step]), temperature_c=draw.choice([30, 80, 86 + 4 * step]))
        if draw.random() < 0.3:
            set_aside(api)
        live = the_alert(api), worsenings(api)
        replay(context)
        assert (the_alert(api), worsenings(api)) == live


@pytest.mark.parametrize(("before", "after", "returns"), [([21, 900], [950], 0), ([21], [25], 0), ([21], [900], 1)])
def test_what_an_earlier_release_shelved_returns_only_if_it_got_worse_afterwards(api, context, before, after, returns):
    post(api, *before)
    set_aside(api)
    with context.database.write() as connection:
        row = connection.execute(sa.select(alerts)).one()
        standing = {name: value for name, value in row.standing.items() if name not in ("highs", "others")}
        handlings = [{name: value for name, value in each.items() if name != "worst"} for each in row.handlings]
        connection.execute(alerts.update().values(standing=standing, handlings=handlings))
        connection.execute(devices.update().values(policy_id=None))
    told = worsenings(api)
    post(api, *after)
    assert (len(api.alerts()), worsenings(api) - told) == (returns, returns)
    assert (the_alert(api)["acknowledged_at"] is None) == returns
