import json
from dataclasses import replace
from datetime import datetime

import pytest

from app.services.bundles import refreshing
from app.services.outcomes import checking, learning
from app.services.varistors import policy
from app.times import DAY, now, to_micros
from tests.bundles import fixed_life
from tests.support import Api, ago, command, decline, eventually, until_today
from training.field.fleet import simulate_fleet


@pytest.fixture
def days_pass(context, monkeypatch):
    def move(days):
        monkeypatch.setattr(policy, "now", lambda: now() + days * DAY)
        refreshing.refresh_all(context)

    return move


def inspections(*volts):
    return [{"measured_at": ago(365 * (len(volts) - 1 - year)), "u_1ma_v": each} for year, each in enumerate(volts)]


def load(api, fleet):
    for data in fleet.files():
        assert api.upload(data).is_success


def test_a_device_overrides_its_part_and_that_the_fleet(api, client):
    for name, own in {"plain": {}, "own": {"alpha_end_of_life": 10}}.items():
        api.device(name, part_number="A/1", **own)
        api.feed(name, decline(20))
    assert client.put("/v1/parts/A%2F1", json={"alpha_end_of_life": 46, "max_discharge_ka": 40}).status_code == 201
    assert [api.get(f"devices/{name}")["status"] for name in ("plain", "own")] == ["failed", "ok"]
    assert "must not be below" in client.put("/v1/parts/A%2F1", json={"nominal_discharge_ka": 50}).text
    assert api.call("PUT", "parts/A%2F1", {"alpha_end_of_life": None})["max_discharge_ka"] == 40
    assert (api.get("devices/plain")["status"], api.alerts()) == ("ok", [])
    assert "Imax of 40 kA" in api.feed("plain", [{"surge_count": 20, "peak_current_ka": 45}])["reasons"][0]


def test_inspections_need_no_count_in_any_order_and_survive_an_export(api, client):
    posts, visits = until_today(decline(20), 60), inspections(430, 428, 425)
    for name, readings in {"a": posts + visits, "b": (posts + visits)[::-1] + visits}.items():
        api.device(name, installed_at=ago(1200))
        for each in readings:
            api.feed(name, [each])
    assert client.post("/v1/devices/a/measurements", json=visits[0] | {"u_1ma_v": 43}).status_code == 409
    exported = client.get("/v1/exports/history.csv", params={"device_id": "a"}).text
    assert api.upload(exported).json()["readings_stored"] == 0
    assert api.upload(exported.replace('"a"', '"c"')).json()["readings_stored"] == 23
    a, b, c = (api.get(f"devices/{name}/forecast") for name in "abc")
    assert a == b == c and a["basis"] == ["age", "surge_count", "alpha", "u_1ma_v"]
    assert [each["surge_count"] for each in api.history("b")].count(None) == 3


def test_the_calendar_raises_an_alert(api, days_pass):
    api.device("a", part_number="P")
    first = api.feed("a", inspections(430, 425, 419, 412, 405))
    assert (first["status"], api.alerts()) == ("watch", [])
    days_pass(390)
    later = api.get("devices/a/forecast")
    assert later["failure_chance"]["days_365"] > first["failure_chance"]["days_365"]
    assert (later["status"], len(api.alerts())) == ("replace", 1)
    assert api.alerts()[0]["model"]["trained_on"] == "simulated"


def test_the_track_record_counts_a_warning(api, client):
    api.device("a", part_number="P")
    api.feed("a", decline(59))
    api.feed("a", decline(61)[59:])
    record = api.get("track-record")
    assert [record["total"][name] for name in ("failures", "alerted", "enough_outcomes")] == [1, 1, False]
    assert [record[by][0]["name"] for by in ("by_part_number", "by_basis")] == ["P", "alpha"]
    assert "too few outcomes to tell" in client.get("/track-record").text


def test_a_users_life_bundle_sets_the_days(api, url, tmp_path):
    api.device("a")
    assert not 2100 / 1.25 < api.feed("a", until_today(decline(20), 30))["remaining_days"]["p50"] < 2100 * 1.25
    fixed_life(tmp_path, 70)
    command("model", "use", tmp_path, url=url)
    found = api.get("devices/a/forecast")
    assert found["remaining_surges"]["p50"] == 70 and 2100 / 1.25 < found["remaining_days"]["p50"] < 2100 * 1.25


@pytest.mark.parametrize(("reason", "learnt"), [("failed", 1), ("preventive", 0)])
def test_the_first_failure_teaches_and_its_undoing_unteaches(api, context, reason, learnt):
    def chances():
        learning.learn_now(context)
        refreshing.refresh_all(context)
        return [api.get(f"devices/{name}/forecast")["failure_chance"]["days_365"] for name in ("same", "other")]

    for name, batch in {"gone": "1", "same": "1", "other": "2"}.items():
        api.device(name, part_number="P", batch=batch, installed_at=ago(400))
        api.feed(name, [{"surge_count": 0, "measured_at": ago(days)} for days in (300, 10)])
    before = chances()
    replacement = api.post("devices/gone/replacements", {"reason": reason})
    same, other = chances()
    assert same > other > before[1] if learnt else [same, other] == before
    assert api.get("planning")["failures_learnt_from"] == learnt
    api.call("DELETE", f"devices/gone/replacements/{replacement['id']}")
    assert chances() == before


@pytest.mark.only("sqlite")
def test_a_running_service_learns_by_itself(start, token):
    with start(background_interval_s=0.1) as server:
        api = Api(server.client(token))
        load(api, simulate_fleet(30, now(), 1, frailty=2))
        eventually(
            lambda: all(
                each["forecast"]["failures_learnt_from"] or each["status"] == "failed"
                for each in api.get("devices")["items"]
            )
        )


def test_a_weak_batch_is_pointed_out_and_the_first_lessons_settle_the_alerts(api, client, context):
    load(api, simulate_fleet(200, now(), 3))
    untaught = {each["device_id"] for each in api.alerts()}
    learning.learn_now(context)
    refreshing.refresh_all(context)
    due = {each["id"] for each in api.get("devices", limit=200)["items"] if each["status"] in ("replace", "failed")}
    taught = {each["device_id"] for each in api.alerts()}
    assert due <= taught and untaught - taught
    found = api.get("survival", part_number="SPD-180-20")
    assert [each["batch"] for each in found["batches"] if each["fails_early"]] == ["B3"]
    assert found["weibull"]["shape"]["low"] < found["weibull"]["shape"]["value"] < found["weibull"]["shape"]["high"]
    assert "Batch B3 fails early" in client.get("/parts/SPD-180-20").text


@pytest.mark.only("postgresql")
def test_a_backtest_uses_nothing_from_after_its_date(api, context, url, monkeypatch):
    fleet, told, date = simulate_fleet(80, now(), 2, frailty=3), [], ago(500)
    monkeypatch.setattr(
        checking, "track_record", lambda followed, *_: told.append(sorted(each.forecasts for each in followed))
    )
    modules = {(row["device_id"], row["module"]): row["installed_at"] for row in fleet.history}
    blank = dict.fromkeys(fleet.history[0])
    early = [
        blank | {"device_id": name, "module": k, "installed_at": at} for (name, k), at in modules.items() if at < date
    ]
    load(api, replace(fleet, history=early + [row for row in fleet.history if (row["measured_at"] or date) < date]))
    checking.backtest(context, as_of := to_micros(datetime.fromisoformat(date)))
    load(api, fleet)
    learning.learn_now(context)
    checking.backtest(context, as_of)
    assert told[0] == told[1] and len(told[0]) > 60
    total = json.loads(command("backtest", "--as-of", date[:10], "--json", url=url).stdout)["total"]
    assert total["enough_outcomes"] and 0 < total["warned"] < total["failures"] < total["modules"]
    assert "must lie in the past" in command("backtest", "--as-of", "2999-01-01", url=url).stderr


def old_fleet(api, count):
    api.upload("device_id,part_number,installed_at\n" + "".join(f"d{k},P,{ago(3650)}\n" for k in range(count)))


def test_modules_found_dead_on_the_first_day_teach_nothing(api, context):
    old_fleet(api, 30)
    api.post(
        "measurements", {"items": [{"device_id": f"d{k}", "surge_count": 3, "disconnected": k < 5} for k in range(30)]}
    )
    assert learning.learn_now(context).failures == 0
    assert [api.get("survival", part_number="P")[name] for name in ("failures", "failed_before_watched")] == [0, 5]


def test_a_log_of_past_replacements_counts_the_survivors_too(api, context):
    old_fleet(api, 100)
    for k in range(7):
        api.post(f"devices/d{k}/replacements", {"reason": "failed", "replaced_at": ago(3000 - 400 * k)})
        assert learning.learn_now(context).failures == (k if k > 1 else 0)
    assert api.get("survival", part_number="P")["observed"][-1]["value"] == pytest.approx(0.94, abs=0.01)
    before = checking.backtest(context, now() - 1200 * DAY)
    api.post(
        "measurements", {"items": [{"device_id": f"d{k}", "measured_at": ago(1), "u_1ma_v": 430} for k in range(100)]}
    )
    assert checking.backtest(context, now() - 1200 * DAY) == before and before[0]["total"]["modules"] == 100


def test_an_inspection_counts_after_a_history_without_times(api, client):
    api.upload("device_id,surge_count,alpha\n" + "".join(f"a,{k},{50 - k}\n" for k in range(6)))
    assert api.feed("a", [{"measured_at": ago(1), "alpha": 19}])["status"] == "failed"
    api.upload(client.get("/v1/exports/history.csv").text.replace('"a"', '"b"'))
    assert api.get("devices/b")["status"] == "failed"
    mistyped = client.post("/v1/devices/a/measurements", json={"measured_at": "1926-05-01T00:00:00Z", "alpha": 50})
    assert "between 2000 and today" in mistyped.json()["detail"]


def test_kept_forecasts_follow_a_merge_and_a_replacement(api):
    def tally():
        total = api.get("track-record")["total"]
        return total["failures"], total["alerted"]

    api.device("right")
    api.device("wrong")
    api.feed("wrong", decline(59))
    api.post("devices/wrong/merge", {"into": "right"})
    api.post("devices/right/replacements", {"reason": "failed"})
    assert tally() == (1, 1)
