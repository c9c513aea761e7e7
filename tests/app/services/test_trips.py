"""A module whose contact last said "tripped" is failed and has an alert, whatever else goes wrong."""

import random
import re
from datetime import datetime

import pytest

from app.services.state.derivation import Budget
from app.times import SECOND, iso, now, to_micros
from tests.support import ago

HOUR = 3600
TRIP, CLOSED = {"disconnected": True}, {"disconnected": False}


@pytest.fixture(autouse=True)
def a(api):
    api.device("a")


def at(seconds):
    return {"measured_at": iso(now() + round(seconds * SECOND))}


def post(api, *readings, name="a"):
    """As one batch. Returns each item's status."""
    items = [{"device_id": name, **each} for each in readings]
    return [each["status"] for each in api.post("measurements", {"items": items})["results"]]


def each_alone(api, *readings, name="a"):
    return [status for each in readings for status in post(api, each, name=name)]


def state(api, name="a"):
    return api.get(f"devices/{name}")["status"], [each["severity"] for each in api.alerts(device_id=name)]


FAILED = ("failed", ["failed"])


@pytest.mark.parametrize("is_timed", [False, True])
@pytest.mark.parametrize("end", ["closed", "replacement", "void"])
def test_only_a_closed_contact_a_replacement_or_a_void_ends_a_trip(api, is_timed, end):
    def reading(count, **values):
        return {"surge_count": count, **values} | (at((count - 10) * 40 * 24 * HOUR) if is_timed else {})

    each_alone(api, reading(0, **TRIP), *(reading(count, u_1ma_v=619) for count in range(1, 9)))
    assert state(api) == FAILED
    assert '/v1/devices/a/trip/void"' in api.http.get("/devices/a").text
    if end == "closed":
        post(api, reading(9, **CLOSED))
        assert state(api) == ("ok", ["failed"])
    else:
        api.post("devices/a/replacements" if end == "replacement" else "devices/a/measurements/1/void")
        assert state(api) == ("unknown" if end == "replacement" else "ok", [])


@pytest.mark.parametrize("counts", [(5, 5), (5, 6), (None, 6), (5, None), (None, None)])
@pytest.mark.parametrize("news", [TRIP, {"alpha": 12}])
def test_a_healthy_reading_that_is_dated_ahead_does_not_hide_bad_news(api, counts, news):
    post(api, {"surge_count": 5, "alpha": 50, **at(-24 * HOUR)})
    post(api, {"surge_count": counts[0], "alpha": 50, **CLOSED, **at(3 * HOUR)})
    post(api, {"surge_count": counts[1], **news, **at(-60)})
    assert state(api) == FAILED
    api.device("a", replace_days=91)
    assert state(api) == FAILED


def test_a_clock_that_is_always_fast_still_orders_its_own_readings(api):
    fast = [{"surge_count": k, "alpha": alpha, **at(8 * HOUR + k)} for k, alpha in enumerate((50, 50, 12, 49))]
    each_alone(api, fast[0], fast[1], fast[3], fast[2])
    assert api.get("devices/a/forecast")["alpha"] == 49
    each_alone(api, {"surge_count": 3, **TRIP, **at(8 * HOUR + 9)}, {"surge_count": 3, **CLOSED, **at(8 * HOUR + 10)})
    assert state(api) == ("watch", ["failed"])  # for its surges, which come seconds apart


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("ahead_s", [-60, HOUR])
def test_a_trip_and_a_healthy_reading_of_one_count_and_time_are_both_kept(api, order, ahead_s):
    same = {"surge_count": 5, **at(ahead_s)}
    both = [same | CLOSED | {"alpha": 50}, same | TRIP][::order]
    assert each_alone(api, *both, *both) == [201, 201, 200, 200] and state(api) == FAILED


def test_values_of_one_time_complete_each_other(api):
    same = {"surge_count": 5, **at(-60)}
    parts = [{"alpha": 50, "temperature_c": 20}, {"peak_current_ka": 3}, {"alpha": 50}, {"alpha": 49}]
    assert each_alone(api, *(same | each for each in parts)) == [201, 201, 200, 409]


@pytest.mark.parametrize(
    "clock", [{}, {"measured_at": "1970-01-01T00:00:00Z"}, {"measured_at": "2000-01-01T00:00:00Z"}]
)
@pytest.mark.parametrize("end", ["void", "closed", "closed at a higher count", "replacement"])
def test_without_a_clock_a_second_trip_at_one_count_is_news(api, clock, end):
    trip = {"surge_count": 5, **TRIP, **clock}
    assert each_alone(api, trip, trip) == [201, 200]
    if end.startswith("closed"):
        post(api, {"surge_count": 5 + ("higher" in end), **CLOSED})
    else:
        api.post("devices/a/replacements" if end == "replacement" else "devices/a/measurements/1/void")
    assert state(api)[0] != "failed"
    assert each_alone(api, trip, trip) == [201, 200] and state(api) == FAILED


def test_the_resend_of_a_voided_trip_with_a_time_stays_voided(api):
    trip = {"surge_count": 5, **TRIP, **at(-60)}
    post(api, trip)
    api.post("devices/a/measurements/1/void")
    assert (post(api, trip), state(api)) == ([200], ("unknown", []))


def test_a_second_trip_survives_export_and_import_which_repeats_nothing(api):
    post(api, *({"surge_count": 5, **contact} for contact in (TRIP, CLOSED, TRIP)), TRIP | {"alpha": 30})
    exported = api.http.get("/v1/exports/history.csv").text
    exported = re.sub(r'(?m)^"?a"?,', "b,", exported)
    assert [api.upload(exported).json()["readings_stored"] for _ in range(2)] == [4, 0]
    assert state(api) == state(api, "b") == FAILED


def test_a_trip_and_its_return_alert_alike_in_any_order_and_after_a_correction(api):
    api.post("webhooks", {"url": "http://127.0.0.1:9/"})
    trip, back = {"surge_count": 5, **TRIP, **at(-90)}, {"surge_count": 5, **CLOSED, "alpha": 50, **at(-60)}
    ways = {"a": [[trip], [back]], "batch": [[trip, back]], "late": [[back], [trip]], "reversed": [[back, trip]]}
    for name, batches in ways.items():
        api.device(name)
        for batch in batches:
            post(api, *batch, name=name)
        for limit in (None, 21):
            api.device(name, alpha_end_of_life=limit)
            (alert,) = api.alerts(device_id=name)
            assert state(api, name) == ("ok", ["failed"])
            assert alert["message"].startswith("earlier, the disconnector has opened")
        (false_trip,) = (each["id"] for each in api.history(name) if each["disconnected"])
        api.post(f"devices/{name}/measurements/{false_trip}/void")
        assert state(api, name) == ("ok", [])


def test_a_trip_alerts_at_once_though_its_summary_must_wait(api, monkeypatch):
    post(api, {"surge_count": 9, "alpha": 50})
    monkeypatch.setattr(Budget, "spend", lambda *_: False)
    monkeypatch.setattr("app.services.state.catching_up.catch_up", lambda *_: {})
    post(api, {"surge_count": 3, **TRIP})
    assert api.get("devices/a/forecast")["stale"] and state(api)[1] == ["failed"]


@pytest.mark.parametrize("error_s", [8 * HOUR, 120, 400 * 24 * HOUR, -8 * HOUR])
@pytest.mark.parametrize("stored", ["replacement", "clockless reading", "reading by the same clock"])
@pytest.mark.parametrize("is_timed", [False, True])
def test_what_was_stored_while_the_servers_clock_was_wrong_hides_no_trip(api, later, error_s, stored, is_timed):
    later(error_s)
    if stored == "replacement":
        api.post("devices/a/replacements")
    else:
        post(api, {"surge_count": 5, "alpha": 50, **CLOSED} | ({} if "clockless" in stored else at(0)))
    later(-error_s)
    post(api, {"surge_count": 5, **TRIP} | (at(0) if is_timed else {}))
    assert state(api) == FAILED


@pytest.mark.parametrize(
    ("replacement", "age_s", "alerts"),
    [({}, HOUR, ["failed"]), ({}, 30 * HOUR, []), ({"days_ago": 0.02}, 5 * HOUR, [])],
)
def test_a_trip_dated_shortly_before_a_replacement_by_the_servers_clock_alerts(api, replacement, age_s, alerts):
    api.post("devices/a/replacements", {"replaced_at": ago(replacement["days_ago"])} if replacement else {})
    post(api, {"surge_count": 5, **TRIP, **at(-age_s)})
    assert (api.history("a"), state(api)) == ([], ("unknown", alerts))
    before = api.alerts()
    api.device("a", replace_days=91)
    assert api.alerts() == before
    api.post("devices/a/measurements/1/void")
    assert state(api) == ("unknown", [])


def test_a_trip_while_the_servers_clock_is_slow(api, later):
    post(api, {"surge_count": 5, "alpha": 50, **CLOSED, **at(0)})
    later(-8 * HOUR)
    post(api, {"surge_count": 5, **TRIP})
    assert state(api) == FAILED


@pytest.mark.parametrize("trip", [TRIP, TRIP | {"u_1ma_v": 619, "measured_at": "1970-01-01T00:00:00Z"}])
def test_a_trip_needs_neither_count_nor_time(api, trip):
    post(api, {"surge_count": 5, "alpha": 50, **CLOSED})
    assert each_alone(api, trip, trip) == [201, 200] and state(api) == FAILED
    assert api.http.get("/devices/a").status_code == 200


def test_one_action_voids_every_report_of_a_false_trip_and_no_earlier_one(api, client):
    contacts = (TRIP, CLOSED, TRIP, {"alpha": 50}, TRIP, TRIP)
    each_alone(api, *({"surge_count": 5, **each, **at(k - 60)} for k, each in enumerate(contacts)))
    voided = api.post("devices/a/trip/void", {"reason": "wrong bit"})["items"]
    assert (sorted(each["id"] for each in voided), state(api)[0]) == ([3, 5, 6], "ok")
    assert client.post("/v1/devices/a/trip/void").status_code == 409


def test_a_trip_whose_count_follows_the_installed_modules_is_its_own_whatever_its_date(api):
    post(api, {"surge_count": 10, "measured_at": ago(300)})
    api.post("devices/a/replacements", {"replaced_at": ago(200)})
    post(
        api,
        {"surge_count": 10, **CLOSED, "measured_at": ago(100)},
        {"surge_count": 10, **TRIP, "measured_at": ago(201)},
    )
    assert state(api) == ("unknown", [])
    trip = {"surge_count": 11, **TRIP, "measured_at": "2020-01-01T00:05:00Z"}
    assert each_alone(api, trip, trip) == [201, 200] and state(api) == FAILED


def test_a_real_trip_alerts_again_after_a_doubtful_one_was_acknowledged_and_a_restated_one_does_not(api):
    post(api, {"surge_count": 1, **TRIP, **at(-500)})
    api.post("devices/a/replacements")
    post(api, {"surge_count": 1, **TRIP, **at(-400)})
    assert state(api) == ("unknown", [])
    post(api, {"surge_count": 2, **TRIP, **at(-300)})
    api.post(f"alerts/{api.alerts()[0]['id']}/acknowledge")
    post(api, {"surge_count": 2, **TRIP, **at(0)})
    assert [(each["message"], each["acknowledged_by"]) for each in api.alerts()] == [
        ("the disconnector has opened", None)
    ]


@pytest.mark.parametrize("end", ["void", "closed", "replacement"])
def test_a_resend_with_a_true_time_is_no_new_trip_after_the_servers_clock_steps_back(api, later, end):
    sent = [{"surge_count": 5, **TRIP, **at(-2 * HOUR)}, *[{"surge_count": 5, **CLOSED, **at(-1)}] * (end == "closed")]
    post(api, *sent)
    if end != "closed":
        api.post("devices/a/replacements" if end == "replacement" else "devices/a/measurements/1/void")
    later(-3)
    assert set(post(api, *sent)) == {200} and state(api)[0] == "unknown"


@pytest.mark.parametrize("fast", ["the server", "the server and the terminal", "the terminal"])
def test_a_closed_contact_still_ends_a_trip_where_a_clock_is_or_was_fast(api, later, fast):
    error_s, lead_s = (400 * 24 * HOUR, 0) if "server" in fast else (0, 600)
    later(error_s)
    post(api, {"surge_count": 5, **CLOSED} | (at(0) if "and" in fast else {}))
    later(-error_s)
    post(api, {"surge_count": 5, **TRIP} | (at(0) if "server" in fast else {}))
    assert state(api) == FAILED
    later(HOUR)
    post(api, {"surge_count": 6, **CLOSED, **at(lead_s)})
    assert state(api)[0] != "failed"


@pytest.mark.parametrize("rest", [{}, {"temperature_c": 20}])
def test_a_closed_contact_that_follows_the_rest_of_its_reading_ends_a_trip(api, rest):
    same = {"surge_count": 5, **at(-1)}
    assert each_alone(api, {"surge_count": 5, **TRIP, **at(-60)}, same | rest, same | CLOSED) == [201] * 3
    assert state(api)[0] == "unknown"


def test_without_a_clock_the_contact_alone_ends_each_trip_and_a_retried_batch_keeps_its_last_word(api):
    for _ in range(2):
        assert each_alone(api, TRIP, CLOSED, CLOSED) == [201, 201, 200] and state(api)[0] != "failed"
    batch = [{"surge_count": 5 + k, **each} for k, each in enumerate((CLOSED, TRIP, CLOSED))]
    assert [post(api, *batch) for _ in range(2)] == [[201] * 3, [200, 201, 201]] and state(api)[0] != "failed"


def parse(time):
    return to_micros(datetime.fromisoformat(time)) if time else 0


def told(api, name):
    keys = ("id", "module", "surge_count", "measured_at", "time_trusted", "received_at", "disconnected")
    rows = [[each[key] for key in keys] for each in api.history(name, module="all")]
    return "\n".join(map(str, [*sorted(rows), *api.get(f"devices/{name}/replacements")["items"]]))


def random_reading(rng, count):
    clock = rng.choice(
        [{}, {}, at(0), at(0), at(rng.uniform(1, 20) * HOUR)]
        + [{"measured_at": f"{year}-01-01T00:00:0{rng.randrange(3)}Z"} for year in (1970, 2000, 2136)]
    )
    values = rng.choice([TRIP, TRIP, CLOSED, CLOSED, CLOSED | {"alpha": 50}, {"u_1ma_v": 619}, {"alpha": 50}, {}])
    return {"surge_count": count if rng.random() < 0.85 else None, **clock, **values}


@pytest.mark.parametrize("seed", range(4))
def test_for_any_mix_a_contact_that_last_said_tripped_is_failed_and_has_an_alert(api, later, seed):
    """Readings are delayed, repeated and batched; counters reset, clocks fail, and the server's clock jumps.

    Nobody can tell that a "closed" without a true time is older than a trip that arrived before it, so only one
    with a true time is delayed. Only the alert is promised where a trip may still look older than it is: beside
    what a fast server has dated ahead, and if it has no time of its own to set against a delayed "closed".
    """
    rng = random.Random(seed)
    for name in (f"d{number}" for number in range(25)):
        api.device(name)
        may_look_older = has_undated_trip = False
        count, server_error_s, delayed, is_tripped, truly_dated = rng.randrange(9), 0, [], False, []
        for _ in range(8):
            if rng.random() < 0.1:
                error_s = rng.choice([0, 8 * HOUR, -8 * HOUR])
                later(error_s - server_error_s)
                server_error_s, may_look_older = error_s, may_look_older or error_s > 0
            if rng.random() < 0.07:
                api.post(f"devices/{name}/replacements")
                is_tripped, delayed = False, []
            batch, sent = [], [each for each in truly_dated if each not in delayed]
            for _ in range(rng.choice([1, 1, 2, 4])):
                later(rng.choice([1, 60, HOUR]))
                count = rng.choice([count, count, count + 1, count + 1, count + 7, 0])
                later(-server_error_s)
                reading = random_reading(rng, count)
                is_true = abs(now() - parse(reading.get("measured_at"))) < SECOND
                later(server_error_s)
                is_tripped = reading.get("disconnected", is_tripped)
                has_undated_trip |= bool(reading.get("disconnected")) and not (is_true and server_error_s == 0)
                truly_dated += [reading] if is_true else []
                may_wait = "disconnected" not in reading or (is_true and not reading["disconnected"])
                (delayed if may_wait and rng.random() < 0.3 else batch).append(reading)
                batch += [reading] if reading in batch and rng.random() < 0.2 else []
            late = [delayed.pop() for _ in range(rng.randint(0, len(delayed)))]
            late += rng.sample(sent, min(len(sent), rng.randint(0, 1)))
            for each in late:
                batch.insert(rng.randint(0, len(batch)), each)
            may_look_older |= any(each.get("disconnected") is False for each in late) and has_undated_trip
            if batch:
                post(api, *batch, name=name)
            status, alerts = state(api, name)
            assert not is_tripped or (alerts == ["failed"] and (status == "failed" or may_look_older)), told(api, name)
        later(-server_error_s)
