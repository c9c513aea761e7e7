"""A long history is replayed beside the writer, and ends as a short one would."""

from dataclasses import replace

import pytest
import sqlalchemy as sa

from app.schemas.readings import ReadingIn
from app.services.background.batch_tasks import work_through
from app.services.bundles import refreshing
from app.services.bundles.refreshing import stale_devices
from app.services.state import updating
from app.services.state.catching_up import CatchingUp
from app.services.state.derivation import Budget
from app.services.state.updating import catch_up
from app.services.varistors import exporting, storing, summaries
from app.services.varistors.device_batch import Incoming
from app.services.varistors.storing import ingest
from app.services.varistors.summaries import current_summary, rebuilt_summary
from app.storage import devices, tables
from app.varistor.summary import unpack
from tests.support import ago, decline, eventually, until_today

READINGS = until_today(decline(200, life=400), 1)
SOUND = until_today(decline(200, life=100_000), 1)


@pytest.fixture
def no_allowance(monkeypatch):
    """The writer may fold readings in, and replay none."""
    monkeypatch.setattr(storing, "_REPLAYED_PER_COMMIT", 10)
    monkeypatch.setattr(storing, "_REPLAYED_PER_READING", 1)


def late(context, name, *readings):
    return ingest(replace(context, is_serving=True), [Incoming(name, ReadingIn(**each)) for each in readings])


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


def test_after_a_crash_the_forecast_says_it_is_stale_until_the_job_has_caught_up(api, context, no_allowance):
    fleet(api, tidy=READINGS, late=READINGS[10:])
    late(context, "late", *READINGS[:10])
    behind = forecast(api, "late")
    assert behind["stale"] and behind["findings"][-1]["code"] == "catching_up"
    catch_up(context, stale_devices(context))
    assert forecast(api, "late") == forecast(api, "tidy") and stale_devices(context) == []


@pytest.mark.parametrize("is_in_order", [True, False])
def test_what_comes_during_a_replay_is_not_lost(api, context, no_allowance, monkeypatch, is_in_order):
    trip, others = READINGS[-1] | {"disconnected": True}, [] if is_in_order else READINGS[1:2]
    fleet(api, tidy=[*READINGS[:-1], trip], late=READINGS[1 + len(others) : -1])
    late(context, "late", READINGS[0])
    replay_all = updating._derive_unlocked
    with monkeypatch.context() as patch:
        patch.setattr(
            updating, "_derive_unlocked", lambda *given: (replay_all(*given), late(context, "late", trip, *others))[0]
        )
        device = catch_up(context, ["late"])["late"]
    assert device.is_stale and "late" in failed(api)
    catch_up(context, ["late"])
    assert forecast(api, "late") == forecast(api, "tidy") and failed(api) == ["late", "tidy"]


@pytest.mark.parametrize("cause", ["a late reading", "a correction", "a correction, and during its replay"])
def test_a_trip_that_comes_and_goes_while_a_device_is_behind_is_told_at_once_and_stays(
    api, context, no_allowance, monkeypatch, cause
):
    def trip_and_return(name):
        late(context, name, SOUND[-2] | {"disconnected": True})
        assert name in failed(api)
        late(context, name, SOUND[-1] | {"disconnected": False})

    fleet(api, tidy=SOUND[1:-2], behind=SOUND[1:-2])
    trip_and_return("tidy")
    if cause == "a late reading":
        late(context, "behind", SOUND[0])
    else:
        monkeypatch.setattr(updating, "MANY_READINGS", 50)
        api.post("devices/behind/measurements/1/void")
    if "during" in cause:
        replay_all = updating._derive_unlocked
        with monkeypatch.context() as patch:
            patch.setattr(
                updating, "_derive_unlocked", lambda *given: (replay_all(*given), trip_and_return("behind"))[0]
            )
            catch_up(context, ["behind"])
    else:
        trip_and_return("behind")
        assert forecast(api, "behind")["stale"]
    catch_up(context, ["behind"])
    assert failed(api) == ["behind", "tidy"] and not forecast(api, "behind")["stale"]
    assert [each["message"].partition(";")[0] for each in api.alerts()] == ["earlier, the disconnector has opened"] * 2


@pytest.mark.parametrize("is_during_a_replay", [False, True])
def test_a_trip_that_comes_and_goes_after_a_counter_reset_is_found_by_the_replay(
    api, context, no_allowance, monkeypatch, is_during_a_replay
):
    def trip_and_return():
        for days, is_open in ((0.4, True), (0.3, False)):
            late(context, "a", {"surge_count": 1, "measured_at": ago(days), "disconnected": is_open})

    fleet(api, a=[each | {"measured_at": ago(300 - each["surge_count"])} for each in decline(200, life=100_000)])
    late(context, "a", {"surge_count": 0, "measured_at": ago(0.5), "alpha": 50})
    replay_all = updating._derive_unlocked
    with monkeypatch.context() as patch:
        if is_during_a_replay:
            patch.setattr(updating, "_derive_unlocked", lambda *given: (replay_all(*given), trip_and_return())[0])
        else:
            trip_and_return()
        catch_up(context, ["a"])
    catch_up(context, stale_devices(context))
    assert failed(api) == ["a"] and not forecast(api, "a")["stale"]


def test_a_failure_that_a_correction_uncovers_raises_its_alert_though_a_good_reading_beats_the_replay(
    api, context, monkeypatch
):
    fleet(api, a=SOUND[:-1])
    monkeypatch.setattr(updating, "MANY_READINGS", 50)
    api.post("devices/a/measurements/199/correction", {"disconnected": True})
    late(context, "a", SOUND[-1] | {"disconnected": False})
    catch_up(context, ["a"])
    assert failed(api) == ["a"]


def test_a_post_with_a_late_reading_counts_once_towards_calm(api, no_allowance):
    fleet(api, a=[*SOUND[5:194], SOUND[194] | {"disconnected": True}])
    for number in range(5):
        assert failed(api) == ["a"]
        api.feed("a", [SOUND[number], SOUND[195 + number] | {"disconnected": False}])
    assert failed(api) == []


def test_a_trip_without_a_clock_sets_off_the_replay_that_it_needs(api, monkeypatch):
    fleet(api, a=decline(200, life=100_000))
    monkeypatch.setattr(updating, "MANY_READINGS", 50)
    api.post("devices/a/measurements/1/void")
    assert api.feed("a", [{"surge_count": 199, "disconnected": True}])["status"] == "failed"


def test_a_change_to_many_devices_replays_only_some_under_its_lock(api, context, monkeypatch):
    for name in "abcde":
        api.device(name, part_number="P")
        api.feed(name, READINGS)
    monkeypatch.setattr(updating, "MANY_READINGS", 1300)
    api.call("PUT", "parts/P", {"alpha_end_of_life": 45})
    assert failed(api) == ["a", "b"] and sorted(stale_devices(context)) == ["c", "d", "e"]
    catch_up(context, stale_devices(context))
    assert failed(api) == list("abcde") and forecast(api, "a") == forecast(api, "e")


@pytest.mark.only("postgresql")
def test_a_job_passes_over_a_locked_device_and_comes_back_for_it(api, context, later):
    fleet(api, a=READINGS, z=READINGS)
    later(86_400)
    with context.database.write() as connection:
        devices.lock(connection, ["z"])
        refreshing.refresh_all(context)
    assert refreshing.outdated_devices(context) == ["z"]


@pytest.mark.parametrize("odd", [{}, {"measured_at": None}, {"surge_count": 3}])
def test_a_long_history_is_exported_as_a_short_one_is(api, monkeypatch, odd):
    fleet(api, a=[*READINGS[100:], *READINGS[:90], READINGS[90] | odd])
    for days in (150, 0.5):
        api.post("devices/a/replacements", {"replaced_at": ago(days)})
    api.post("devices/a/measurements/7/void")
    paths = ["/v1/exports/history.csv", f"/v1/exports/history.csv?since={ago(120)}"]
    short = [api.http.get(path).text for path in paths]
    monkeypatch.setattr(exporting, "MANY_READINGS", 10)
    assert [api.http.get(path).text for path in paths] == short and len(short[0]) > len(short[1]) > 5000


def test_a_correction_of_a_long_history_settles_its_alert_and_outdates_a_replay(api, context, monkeypatch):
    wrong = [*READINGS[:-2], *(each | {"alpha": 5} for each in READINGS[-2:])]
    fleet(api, short=wrong, long=wrong)
    for number in (199, 200):
        api.post(f"devices/short/measurements/{number}/void")
    monkeypatch.setattr(updating, "MANY_READINGS", 50)
    api.post("devices/long/measurements/199/void")
    replay_all = updating._derive_unlocked
    with monkeypatch.context() as patch:
        void = "devices/long/measurements/200/void"
        patch.setattr(updating, "_derive_unlocked", lambda *given: (replay_all(*given), api.post(void))[0])
        catch_up(context, ["long"])
    assert forecast(api, "long")["stale"] and failed(api) == ["long"]
    catch_up(context, ["long"])
    assert forecast(api, "long") == forecast(api, "short") and failed(api) == []


@pytest.mark.parametrize(
    "odd", [{}, {"measured_at": None}, {"measured_at": "1970-01-01T00:00:09Z"}, {"surge_count": 3}]
)
def test_a_streamed_summary_is_the_rebuilt_one(api, context, odd, monkeypatch):
    monkeypatch.setattr(summaries, "MANY_READINGS", 1)
    fleet(api, a=[*READINGS[:90], READINGS[90] | odd, *READINGS[91:]])
    with context.database.write() as connection:
        device = replace(devices.get(connection, "a"), derived_reading_id=0)
        assert current_summary(connection, device, Budget()) == rebuilt_summary(connection, device)
        connection.execute(sa.delete(tables.checkpoints))
        assert current_summary(connection, device, Budget()) == rebuilt_summary(connection, device)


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
    assert not work_through(lambda _, ids: done.extend([10 // int(key) for key in ids]), context, "1025")
    assert done == [10, 5, 2]


def test_a_minimal_answer_has_statuses_alone_and_the_forecast_follows(api):
    def post(path, body):
        return api.http.post(f"/v1/{path}", json=body, headers={"Prefer": "return=minimal"})

    fleet(api, tidy=READINGS[:20])
    api.device("a")
    items = [{"device_id": "a", **each} for each in READINGS[:19]]
    batch = post("measurements", {"items": [*items, items[0], {"device_id": "absent", "surge_count": 1}]})
    assert [each["status"] for each in batch.json()["results"]] == [201] * 19 + [200, 404]
    single = post("devices/a/measurements", READINGS[19])
    assert (single.status_code, single.headers["preference-applied"]) == (201, "return=minimal")
    assert "forecast" not in batch.text + single.text
    eventually(lambda: forecast(api, "a") == forecast(api, "tidy"))


def test_a_trip_has_its_alert_before_a_minimal_answer(api, monkeypatch):
    monkeypatch.setattr(CatchingUp, "soon", lambda *_: None)
    api.device("a")
    api.call("POST", "devices/a/measurements", {"disconnected": True}, headers={"Prefer": "return=minimal"})
    assert failed(api) == ["a"]
