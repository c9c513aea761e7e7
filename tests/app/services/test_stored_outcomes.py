import random
from dataclasses import replace

import pytest
import sqlalchemy as sa

from app.services.outcomes import checking, deriving, learning
from app.services.outcomes.histories import as_of_time, histories, update_outcomes, with_readings
from app.storage import devices, forecasts, readings, tables
from app.times import DAY, now
from app.varistor.reading import Limits
from tests.support import ago, decline, until_today
from training.field.fleet import simulate_fleet


def fleet_of(context):
    return list(histories(context, devices.known_to(None), with_snapshots=True))


def assert_as_replayed(context):
    """Today and on a past day, whatever is read equals a replay of all readings."""
    found, past = fleet_of(context), now() - 200 * DAY
    earlier = {each.device.id: each for each in as_of_time(context, found, past)}
    for history, stored in with_readings(context, found):
        fresh = history.rebuilt(stored)
        fresh.take_snapshots(stored, {number: sorted(times) for number, times in history.snapshots.items()})
        assert (history.outcome, history.snapshots) == (fresh.outcome, fresh.snapshots)
        then, fresh = earlier[history.device.id], fresh.as_of_time(stored, past)
        assert (then.records, then.outcome.summaries) == (fresh.records, fresh.outcome.summaries)
        for number, times in fresh.snapshots.items():
            assert all(then.summary_at(number, time) == fresh.summary_at(number, time) for time in times)


def stored_rows(context):
    with context.database.read() as connection:
        return connection.execute(sa.select(tables.outcomes).order_by("device_id")).all()


@pytest.fixture
def fleet(api, context):
    for name, count in {"a": 20, "b": 62, "c": 30}.items():
        api.device(name, part_number="P", installed_at=ago(1500))
        api.feed(name, until_today(decline(count + 1), 20)[:-1])
    learning.learn_now(context)


def test_stored_outcomes_equal_a_replay_after_each_change(api, context, fleet):
    def changed(result=None):
        assert_as_replayed(context)
        learning.learn_now(context)
        assert not any(each.is_changed for each in fleet_of(context))
        assert_as_replayed(context)
        return result

    def failures():
        return [each["device_id"] for each in api.get("report")["failures"]]

    changed(api.feed("a", [{"surge_count": 21, "alpha": 40, "measured_at": ago(9)}]))
    changed(api.feed("a", [{"surge_count": 20, "alpha": 41, "measured_at": ago(12)}]))
    changed(api.feed("a", [{"surge_count": 22, "alpha": 19, "measured_at": ago(8)}]))
    assert failures() == ["b", "a"]
    changed(api.post("devices/a/measurements/23/void"))
    assert failures() == ["b"]
    changed(api.call("DELETE", "devices/a/measurements/23/void"))
    changed(api.device("a", alpha_end_of_life=10))
    assert failures() == ["b"]
    replacement = changed(api.post("devices/c/replacements", {"reason": "failed", "replaced_at": ago(300)}))
    changed(api.call("PUT", "devices/c/modules/1", {"part_number": "Q"}))
    changed(api.call("PUT", "parts/Q", {"alpha_end_of_life": 48}))
    changed(api.call("DELETE", f"devices/c/replacements/{replacement['id']}"))
    assert failures() == ["c", "b"]
    changed(api.call("PUT", "parts/Q", {"alpha_end_of_life": None}))
    changed(api.post("devices/b/merge", {"into": "renamed"}))
    assert failures() == ["renamed"]
    imported = changed(api.upload(f"device_id,measured_at,disconnected\nc,{ago(2)},true\nd,{ago(700)},false\n").json())
    assert failures() == ["renamed", "c"]
    changed(api.call("DELETE", f"imports/{imported['id']}"))
    api.device("e")
    changed(api.feed("e", [{"surge_count": 40, "measured_at": ago(1), "disconnected": True}]))
    merged = changed(api.post("devices/e/merge", {"into": "c"}))
    assert failures() == ["renamed", "c"]
    changed(api.call("DELETE", f"devices/c/merges/{merged['merge_id']}"))
    changed(api.call("DELETE", "devices/a"))
    changed(api.post("devices/a/restore"))
    assert_as_replayed(replace(context, settings=context.settings.model_copy(update={"limits": Limits(45)})))


@pytest.mark.only("sqlite")
@pytest.mark.parametrize("seed", range(3))
def test_odd_posts_are_added_as_a_replay_would(api, context, fleet, seed):
    rng, count = random.Random(seed), 20
    for step in range(30):
        count = rng.choices([count, count + 1, count + 3, count + 300, 0], [5, 5, 2, 1, 1])[0]
        reading = {
            "surge_count": rng.choices([count, None], [6, 1])[0],
            "measured_at": rng.choices([ago(15 - step / 2), ago(400 + step), None], [10, 1, seed])[0],
            "alpha": rng.choice([40, 40, 21, 19]),
        }
        api.http.post("/v1/devices/a/measurements", json=reading)
        assert_as_replayed(context)
        if rng.random() < 0.5:
            update_outcomes(context)


def test_heartbeats_cause_no_replay_and_readers_write_nothing(api, context, fleet, monkeypatch):
    before = stored_rows(context)
    for name, count in {"a": 20, "b": 61, "c": 29}.items():
        api.feed(name, [{"surge_count": count, "measured_at": ago(1)}])
    monkeypatch.setattr(deriving, "summaries_at", None)
    monkeypatch.setattr(deriving.History, "take_snapshots", None)
    assert api.get("report")["total"]["surges"] == 20 + 61 + 29
    assert api.get("survival", part_number="P")["failures"] == 1
    assert api.get("track-record")["total"]["modules"] == 2
    assert checking.backtest(context, now() - 200 * DAY)[0]["total"]["modules"] == 3
    assert stored_rows(context) == before
    update_outcomes(context)
    assert [row.reading_id for row in stored_rows(context)] == [21, 63, 31]
    assert learning.learn_now(context).failures == 1


def test_missing_and_damaged_rows_change_no_answer(api, context, fleet):
    def answers():
        return api.get("report"), api.get("survival", part_number="P")["observed"], checking.backtest(context, past)

    past, table = now() - 200 * DAY, tables.outcomes
    expected, rows = answers(), stored_rows(context)
    with context.database.write() as connection:
        connection.execute(table.delete().filter_by(device_id="a"))
        connection.execute(table.update().filter_by(device_id="b").values(body=rows[2].body))
        connection.execute(table.update().filter_by(device_id="c").values(body=b"?"))
    assert answers() == expected
    learning.learn_now(context)
    with context.database.write() as connection:
        connection.execute(table.update().filter_by(device_id="b").values(snapshots=rows[1].snapshots[:-1] + b"?"))
    assert [each.is_changed for each in fleet_of(context)] == [False, True, False]


def test_a_post_dates_the_surges_of_an_imported_reading(api, context):
    api.upload("device_id,surge_count,alpha\na,0,50\na,3,49\n")
    update_outcomes(context)
    assert api.get("report")["total"]["surges"] == 0
    api.feed("a", [{"surge_count": 3, "alpha": 49}])
    with context.database.read() as connection:
        assert [each.imported for each in readings.of_device(connection, "a")] == [True, False]
    assert api.get("report")["total"]["surges"] == 3


@pytest.mark.only("sqlite")
def test_an_import_relearns_only_if_it_changes_the_outcomes(api, context, later):
    def learnt_at():
        learning.learn_if_due(context)
        with context.database.read() as connection:
            return forecasts.get_calibration(connection).learnt_at

    later((DAY - now() % DAY) // 10**6 + 60)  # so that the day does not end during the test
    for data in simulate_fleet(20, now() - DAY, 1, frailty=2).files():
        api.upload(data)
    first, working = learnt_at(), api.get("devices", status="ok")["items"][0]["id"]
    assert_as_replayed(context)
    assert api.upload(f"device_id,measured_at,disconnected\n{working},{ago(0.02)},false\n").is_success
    assert learnt_at() == first
    assert api.upload(f"device_id,measured_at,disconnected\n{working},{ago(0.01)},true\n").is_success
    assert (second := learnt_at()) > first and learnt_at() == second
    later(86_400)
    assert learnt_at() > second
