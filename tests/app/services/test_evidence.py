"""Which time and which modules the fleet learns from."""

import json

import pytest

from app.services.alerts import silence
from app.services.bundles import refreshing
from app.services.outcomes import checking, learning
from app.services.varistors import deriving
from app.times import DAY, now
from app.varistor.outcomes import Groups
from tests.support import ago, command, decline, until_today

YEAR_S = 365 * 86_400
LOG = [{"surge_count": 2 * year, "measured_at": ago(365 * (4 - year))} for year in range(5)]


def table(rows):
    return "".join(",".join(map(str, line)) + "\n" for line in [rows[0], *(row.values() for row in rows)])


def register(count, **fields):
    return [{"device_id": f"d{k}", "part_number": "P", "installed_at": ago(4 * 365), **fields} for k in range(count)]


def clean_history(count):
    return table([device | each for device in register(count) for each in LOG])


def post_to_all(api, count, readings):
    items = [{"device_id": f"d{k}", **each} for k in range(count) for each in readings]
    for start in range(0, len(items), 500):
        api.post("measurements", {"items": items[start : start + 500]})


def expected_next_year(api, context):
    learning.learn_now(context)
    refreshing.refresh_all(context)
    return next(
        each["failures"]["expected"] for each in api.get("planning")["total"]["horizons"] if each["days"] == 365
    )


def test_a_clean_record_teaches_while_an_import_that_calls_it_complete_stands(api, client, context):
    first = api.upload(clean_history(500)).json()
    untaught = expected_next_year(api, context)
    assert first["holds_past"] and untaught > 4 and api.get("planning")["module_years_learnt_from"] == 0
    assert "record is too short" in client.get("/devices/d0").text
    assert api.get("track-record")["before_learning"]["surprise"] is None

    marked = api.upload(clean_history(500), complete="true").json()
    assert (marked["devices_updated"], marked["readings_stored"]) == (500, 0)
    assert api.upload(clean_history(500), complete="true").json()["id"] is None
    assert [each["complete"] for each in api.get("imports")["items"]] == [True, False]
    assert [each["after"].get("complete") for each in api.get("events", kind="import.done")["items"]] == [True, None]
    assert "marked complete" in client.get("/import").text
    learning.learn_if_due(context)
    assert api.get("planning")["module_years_learnt_from"] == pytest.approx(2000, abs=1)
    assert expected_next_year(api, context) <= 4
    for page in ("/planning", "/devices/d0"):
        assert "2,000 module-years without a failure" in client.get(page).text
    assert api.get("track-record")["before_learning"]["surprise"] == "far_fewer"
    assert "Far fewer failures came than the model expected" in client.get("/track-record").text

    api.call("DELETE", f"imports/{marked['id']}")
    assert expected_next_year(api, context) == untaught and not api.get("devices/d0")["history_complete"]


@pytest.mark.only("sqlite")
def test_a_terminals_backdated_log_counts(api, context):
    api.upload(table(register(500)))
    post_to_all(api, 500, LOG)
    assert expected_next_year(api, context) <= 4


def test_an_imported_reading_is_watched_once_a_terminal_posts_it(api, context):
    api.upload(clean_history(2))
    assert learning.learn_now(context).module_years == 0
    api.feed("d0", LOG[2:])
    assert learning.learn_now(context).module_years == 2
    api.post("devices/d0/measurements/3/void")
    assert learning.learn_now(context).module_years == 1


@pytest.mark.parametrize(("found_dead", "module_years"), [(0, 40), (2, 0)])
def test_time_since_the_listing_counts_unless_it_has_hidden_failures(api, context, later, found_dead, module_years):
    api.upload(table(register(20)))
    later(2 * YEAR_S)
    assert learning.learn_now(context).module_years == 40
    for k in range(20):
        api.feed(f"d{k}", [{"surge_count": 3, "disconnected": k < found_dead}])
    assert learning.learn_now(context).module_years == module_years


def test_a_complete_register_counts_from_installation_with_those_found_dead(api, context):
    api.upload(table(register(20)), complete="true")
    assert learning.learn_now(context).module_years == 80
    api.feed("d0", [{"surge_count": 3, "disconnected": True}])
    assert learning.learn_now(context).failures == api.get("survival", part_number="P")["failures"] == 1


def test_a_precaution_does_not_open_an_unmarked_past(api, context):
    api.upload(clean_history(20))
    api.post("devices/d0/replacements", {"reason": "preventive"})
    api.call("DELETE", "devices/d1")
    assert learning.learn_now(context).module_years == 0


def test_a_short_watch_changes_little_and_replays_no_alert(api, context, later, monkeypatch):
    api.upload(table(register(10)))
    before = api.get("devices/d1/forecast")["failure_chance"]["days_365"]
    api.feed("d0", [{"surge_count": 0, "measured_at": ago(1), "leakage_ua": 30}])
    replayed, replay_alert = [], deriving.replay_alert
    monkeypatch.setattr(deriving, "replay_alert", lambda *given: replayed.append(1) or replay_alert(*given))
    for _ in range(3):
        later(2 * 86_400)
        expected_next_year(api, context)
    assert api.get("planning")["module_years_learnt_from"] > 0 and len(api.alerts()) == 1 and not replayed
    assert api.get("devices/d1/forecast")["failure_chance"]["days_365"] == pytest.approx(before, rel=0.03)
    api.upload(table(register(50)[10:]), complete="true")
    for _ in range(3):
        later(86_400)
        expected_next_year(api, context)
    assert len(replayed) == 1


@pytest.mark.only("sqlite")
def test_the_command_marks_an_import_and_a_backtest_learns_only_up_to_its_date(api, context, url, tmp_path):
    (path := tmp_path / "history.csv").write_text(clean_history(300))
    assert "import it with --complete" in command("import", path, url=url).stdout
    assert checking.backtest(context, now() - 400 * DAY)[0]["before_learning"]["module_years"] == 0
    assert "devices updated: 300" in command("import", path, "--complete", url=url).stdout
    assert "0 failure(s) in 1,200.0 module-years" in command("model", "learn", url=url).stdout
    record = json.loads(command("backtest", "--as-of", ago(730)[:10], "--json", url=url).stdout)
    assert record["before_learning"]["module_years"] == pytest.approx(600, abs=2)
    assert record["total"]["yearly"]["module_years"] == 300
    assert "Far fewer failures came" in command("backtest", "--as-of", ago(400)[:10], url=url).stdout


@pytest.mark.only("sqlite")
def test_the_track_record_says_when_far_more_failed_than_was_forecast(api, client, later):
    api.upload(table(register(20)))
    later(100 * 86_400)
    for k in range(8):
        api.post(f"devices/d{k}/replacements", {"reason": "failed"})
    assert api.get("track-record")["total"]["yearly"]["surprise"] is None
    later(YEAR_S)
    assert api.get("track-record")["total"]["yearly"]["surprise"] == "far_more"
    # The eight new modules have served a year too.
    assert "Far more failures came than were forecast: 8 in 28" in client.get("/track-record").text


def test_a_specimen_is_in_nothing_of_the_fleets_until_the_flag_is_undone(api, client, context, later):
    def seen():
        silence.follow_silence(context, silence.changed_devices(context))
        report = api.get("report")
        return [
            *(len(api.get("devices")["items"]), api.get("planning")["total"]["devices"], len(api.alerts())),
            *(len(report["failures"]), sum(each["alerts"] for each in report["time_to_acknowledge"])),
            *(api.get("survival", part_number="P")["modules"], api.get("track-record")["total"]["modules"]),
            learning.learn_now(context).failures,
        ]

    api.device("a", part_number="P", installed_at=ago(1300))
    api.feed("a", until_today(decline(30), 40))
    api.feed("a", [{"surge_count": 30, "disconnected": True}])
    (alert,) = api.alerts()
    assert seen() == [1] * 8
    flagged = api.upload("device_id,bench\na,yes\n").json()
    assert seen() == [0] * 8
    assert [each["id"] for each in api.get("devices", bench=True)["items"]] == ["a"]
    assert "bench specimen" in client.get("/devices/a").text and "/devices/a" in client.get("/?bench=true").text
    assert "a is a bench specimen" in client.post("/v1/jobs", json={"reference": "J", "device_ids": ["a"]}).text
    api.call("DELETE", f"imports/{flagged['id']}")
    assert seen() == [1] * 8 and api.alerts()[0]["id"] == alert["id"]

    assert api.device("b", bench=True, silent_after_hours=1)["bench"]
    assert api.feed("b", decline(30))["remaining_surges"]["p50"] > 0
    assert api.feed("b", [{"surge_count": 30, "disconnected": True}])["status"] == "failed"
    later(7200)
    assert seen() == [1] * 8


def test_the_flag_survives_an_export_but_not_a_merge_and_is_for_varistors(api, client):
    for name, fields in {"a": {"bench": True}, "b": {}}.items():
        api.device(name, **fields)
        api.feed(name, decline(3))
    assert "bench" not in client.get("/v1/exports/history.csv?device_id=b").text
    api.upload(client.get("/v1/exports/history.csv").text.replace('"a"', '"c"').replace('"b"', '"d"'))
    assert [each["id"] for each in api.get("devices", bench=True)["items"]] == ["a", "c"]
    assert not api.post("devices/a/merge", {"into": "b"})["bench"]
    assert not api.device("c", bench=None)["bench"]
    assert "only a varistor" in client.put("/v1/devices/i", json={"kind": "inverter", "bench": True}).text
    assert "neither true nor false" in api.upload("device_id,bench\nb,rig 2\n").text


@pytest.mark.only("sqlite")
@pytest.mark.parametrize("way", ["posted", "imported", "imported as one position"])
@pytest.mark.parametrize("is_timed", [True, False])
def test_destroyed_specimens_teach_nothing_even_without_the_flag(api, context, way, is_timed):
    def taught():
        calibration = learning.learn_now(context)
        return calibration.failures, calibration.factors["mov"].unmeasured.of_groups(Groups("P"))

    def run(number):
        times = [{"measured_at": ago(100 - 5 * number - k / 20)} if is_timed else {} for k in range(32)]
        return [each | time for each, time in zip(decline(32, life=30), times, strict=True)]

    api.upload(clean_history(10), complete="true")
    api.post("devices/d0/replacements", {"reason": "failed", "replaced_at": ago(200)})
    before = pytest.approx(taught(), rel=0.005)
    names = [f"s{number}" for number in range(12)] if way != "imported as one position" else ["rig"]
    if way == "posted":
        for number, name in enumerate(names):
            api.device(name, part_number="P")
            api.feed(name, run(number))
    else:
        places = (
            [{"device_id": name} for name in names]
            if names[1:]
            else [{"device_id": "rig", "module": k + 1} for k in range(12)]
        )
        assert api.upload(
            table([place | {"part_number": "P"} | each for k, place in enumerate(places) for each in run(k)])
        ).is_success
    assert {api.get(f"devices/{name}")["status"] for name in names} == {"failed"}
    assert taught() == before and api.get("survival", part_number="P")["failures"] == 1
    for name in names:
        api.call("DELETE", f"devices/{name}")
    assert taught() == before


@pytest.mark.parametrize("known_by", ["installation", "reading", "listing"])
def test_a_module_that_one_storm_destroys_counts(api, context, later, known_by):
    api.device("a", **({"installed_at": ago(400)} if known_by == "installation" else {}))
    if known_by == "reading":
        api.feed("a", [{"surge_count": 0, "measured_at": ago(400)}])
    if known_by == "listing":
        later(YEAR_S)
    for count in range(1, 26):
        api.feed("a", [{"surge_count": count, "disconnected": count == 25}])
    assert learning.learn_now(context).failures == 1


def test_a_stormy_first_month_is_no_bench_run_if_the_module_served_on(api, context):
    api.device("a", installed_at=ago(1000))
    api.feed("a", [{"surge_count": count, "measured_at": ago(1000 - count)} for count in range(21)])
    api.post("devices/a/replacements", {"reason": "failed", "replaced_at": ago(10)})
    assert learning.learn_now(context).failures == 1


def test_a_clock_that_has_restarted_is_no_long_clean_record(api, context):
    api.device("a", part_number="P", installed_at=ago(30))
    api.feed("a", [{"surge_count": 0, "measured_at": "2000-01-01T00:05:00Z"}])
    assert learning.learn_now(context).module_years < 0.2
