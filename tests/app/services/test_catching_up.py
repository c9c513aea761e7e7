"""A long history is replayed beside the writer, and ends as a short one would."""

import pytest
import sqlalchemy as sa

from app.schemas.readings import ReadingIn
from app.services.bundles import refreshing
from app.services.varistors import catching_up, judging
from app.services.varistors.catching_up import catch_up, devices_behind
from app.services.varistors.storing import Incoming, ingest
from app.services.varistors.summaries import Allowance, rebuilt_summary, streamed_summary
from app.storage import devices, tables
from app.varistor.summary import unpack
from tests.support import decline, until_today

READINGS = until_today(decline(200, life=400), 1)


@pytest.fixture
def no_allowance(monkeypatch):
    monkeypatch.setattr(Allowance, "spend", lambda *_: False)


def late(context, name, *readings):
    return ingest(context, [Incoming(name, ReadingIn(**each)) for each in readings], Allowance())


def forecast(api, name):
    return api.get(f"devices/{name}/forecast") | {"last_reading_at": None, "as_of": None}


def failed(api):
    return sorted(each["device_id"] for each in api.alerts() if each["severity"] == "failed")


def fleet(api, **histories):
    for name, readings in histories.items():
        api.device(name)
        api.feed(name, readings)


def test_who_sends_a_late_reading_gets_the_forecast_that_includes_it(api, no_allowance):
    fleet(api, tidy=READINGS, late=READINGS[10:])
    assert not api.feed("late", READINGS[:10])["stale"]
    assert forecast(api, "late") == forecast(api, "tidy")


def test_after_a_crash_the_forecast_says_it_is_stale_until_the_job_has_caught_up(api, context, no_allowance, later):
    fleet(api, tidy=READINGS, late=READINGS[10:])
    late(context, "late", *READINGS[:10])
    behind = forecast(api, "late")
    assert behind["stale"] and behind["findings"][-1]["code"] == "catching_up" and devices_behind(context) == []
    later(20)
    catch_up(context, devices_behind(context))
    assert forecast(api, "late") == forecast(api, "tidy") and devices_behind(context) == []


def test_a_trip_that_comes_during_a_replay_is_not_lost(api, context, no_allowance, monkeypatch):
    trip = READINGS[-1] | {"disconnected": True}
    fleet(api, tidy=[*READINGS[:-1], trip], late=READINGS[1:-1])
    late(context, "late", READINGS[0])
    replay_all = catching_up._replay_all
    with monkeypatch.context() as patch:
        patch.setattr(catching_up, "_replay_all", lambda *given: (replay_all(*given), late(context, "late", trip))[0])
        assert catch_up(context, ["late"])["late"].behind_since
    assert not catch_up(context, ["late"])["late"].behind_since
    assert forecast(api, "late") == forecast(api, "tidy")
    assert failed(api) == ["late", "tidy"]


def test_a_correction_of_a_long_history_settles_its_alert_and_outdates_a_replay(api, context, monkeypatch):
    wrong = [*READINGS[:-2], *(each | {"alpha": 5} for each in READINGS[-2:])]
    fleet(api, short=wrong, long=wrong)
    for number in (199, 200):
        api.post(f"devices/short/measurements/{number}/void")
    monkeypatch.setattr(judging, "MANY_READINGS", 100)
    api.post("devices/long/measurements/199/void")
    replay_all = catching_up._replay_all
    with monkeypatch.context() as patch:
        void = "devices/long/measurements/200/void"
        patch.setattr(catching_up, "_replay_all", lambda *given: (replay_all(*given), api.post(void))[0])
        catch_up(context, ["long"])
    assert forecast(api, "long")["stale"] and failed(api) == ["long"]
    catch_up(context, ["long"])
    assert forecast(api, "long") == forecast(api, "short") and failed(api) == []


@pytest.mark.parametrize(
    "odd", [{}, {"measured_at": None}, {"measured_at": "1970-01-01T00:00:09Z"}, {"surge_count": 3}]
)
def test_a_streamed_summary_is_the_rebuilt_one(api, context, odd):
    fleet(api, a=[*READINGS[:90], READINGS[90] | odd, *READINGS[91:]])
    with context.database.write() as connection:
        device = devices.get(connection, "a")
        assert streamed_summary(connection, device) == rebuilt_summary(connection, device)
        connection.execute(sa.delete(tables.checkpoints))
        assert streamed_summary(connection, device) == rebuilt_summary(connection, device)


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-9], lambda data: data[:40] + b"?" + data[41:]]
)
def test_a_damaged_summary_is_rebuilt_and_the_rest_go_on(api, context, later, damage):
    fleet(api, a=READINGS, b=READINGS)
    with context.database.write() as connection:
        sound = devices.get(connection, "a").summary
        connection.execute(sa.update(tables.devices).where(tables.devices.c.id == "a").values(summary=damage(sound)))
    later(86_400)
    assert refreshing.refresh_all(context) == 2 and refreshing.outdated_devices(context) == []
    with context.database.read() as connection:
        assert unpack(devices.get(connection, "a").summary) == unpack(sound)
    assert forecast(api, "a") == forecast(api, "b")


@pytest.mark.only("sqlite")
def test_a_device_on_which_the_work_fails_is_passed_over(context):
    done = []
    refreshing.each_by_itself_if_need_be(lambda _, ids: done.extend([10 // int(key) for key in ids]), context, "1025")
    assert done == [10, 5, 2]
