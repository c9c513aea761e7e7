"""Storms through REST: what is grouped, what needs a check, the job, and the report's rates."""

import csv
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.services.access import tokens
from app.services.outcomes import deriving
from app.services.outcomes.histories import update_outcomes
from app.services.storms import inspecting, recent
from tests.support import ago, eventually, impulse

MINUTE = 1 / 1440
RECORDED = {"impulse": impulse(30)}


@pytest.fixture
def add(api):
    """Adds a device with readings, each (days ago, count) and perhaps a peak or more fields."""
    api.call("PUT", "parts/P", {"nominal_discharge_ka": 20, "max_discharge_ka": 40})

    def reading(days, count, more=None):
        more = more if isinstance(more, dict) else {"peak_current_ka": more}
        return {"measured_at": None if days is None else ago(days), "surge_count": count, **more}

    def add(name, *readings, **fields):
        if not api.http.get(f"/v1/devices/{name}").is_success:
            api.device(name, **({"site": "North", "part_number": "P", "cabinet": "C1"} | fields))
        api.feed(name, [reading(*each) for each in readings])

    return add


def hits(days, *peaks, first=1):
    return [(days - 5 * k * MINUTE, first + k, peak) for k, peak in enumerate(peaks)]


def storms(api, **query):
    return api.get("storms", **query)["items"]


def surges(api, **query):
    return [{each["device_id"]: each["surges"] for each in storm["devices"]} for storm in storms(api, **query)]


def codes(device):
    return [each["code"] for each in device["findings"]]


def test_six_hits_of_35_ka_come_first_and_each_module_says_why(api, add):
    add("mild", *hits(3, 4, 5))
    add("six", *hits(3, *[35] * 6), cabinet="C2", slot="4")
    add("sum", *hits(3, 16, 17, 15))
    add("long", *hits(3, {"peak_current_ka": 11, "half_time_us": 350}))
    add("clipped", *hits(3, {"peak_current_ka": 8, "impulse_clipped": True}))
    add("unrated", *hits(3, 12), part_number=None)
    add("counter", (3.5, 10), (2.5, 16))
    add("tripped", (3.4, 2), (2.4, 2, {"disconnected": True}))
    (storm,) = storms(api)
    found = {each["device_id"]: each for each in storm["devices"]}
    assert [(key, codes(each)) for key, each in found.items()] == [
        ("six", ["storm_surge_at_in"]),
        ("long", ["storm_surge_at_imax"]),
        ("sum", ["storm_large_dose"]),
        ("unrated", ["storm_large_for_small_part", "storm_no_rating"]),
        ("clipped", ["storm_clipped"]),
        ("counter", ["storm_unknown_sizes"]),
        ("tripped", ["storm_trip"]),
        ("mild", []),
    ]
    six = found["six"]
    assert (six["surges"], six["peak_current_ka"], six["cabinet"], six["slot"]) == (6, 35, "C2", "4")
    assert six["dose"] == pytest.approx(6 * 1.75**2.8, rel=1e-3)
    assert found["unrated"]["dose"] is found["counter"]["dose"] is found["counter"]["peak_current_ka"] is None
    assert (storm["started_at"], storm["timing"], storm["modules_to_check"]) == (ago(3), "measured", 7)
    assert storm["cabinets"][0] == {"cabinet": "C2", "modules_hit": 1, "modules_to_check": 1}


def test_sites_and_lulls_part_storms_and_the_list_is_filtered_and_paged(api, add):
    add("a", *hits(9, 30, 5), *hits(8.5, 5, first=3))
    add("b", *hits(9, 5), site="South")
    add("specimen", *hits(9, 50), bench=True)
    assert surges(api) == [{"a": 1}, {"a": 2}, {"b": 1}]
    assert surges(api, site=" south") == [{"b": 1}] and surges(api, since=ago(8.7)) == [{"a": 1}]
    assert surges(api, needs_checks=True) == surges(api, until=ago(8.7), site="North") == [{"a": 2}]
    first = api.get("storms", limit=2)
    assert first["items"] + storms(api, cursor=first["next_cursor"]) == storms(api)
    api.device("b", site="North")
    api.device("specimen", bench=False)
    assert surges(api) == [{"a": 1}, {"a": 2, "b": 1, "specimen": 1}]


def test_counters_share_a_storm_until_a_timed_surge_dates_it_and_its_id_goes_on(api, add):
    add("a", (5.0, 7), (4.0, 9), (3.0, 9))
    add("b", (4.6, 0), (3.6, 1))
    (vague,) = storms(api)
    assert (vague["started_at"], vague["ended_at"], vague["timing"]) == (ago(4.6), ago(4), "between_readings")
    add("c", *hits(4.5, 5))
    (timed,) = storms(api)
    assert (timed["started_at"], timed["ended_at"], timed["surges"]) == (ago(4.5), ago(4.5), 4)
    add("d", *hits(4.55, 5))
    assert api.get(f"storms/{vague['id']}") == api.get(f"storms/{timed['id']}") == storms(api)[0]
    assert api.http.get("/v1/storms/abc").status_code == 404


def test_a_yearly_visit_makes_no_storm_and_joins_one_only_in_doubt(api, add):
    for name in "ab":
        add(name, (400, 3), (35, 15, {"u_1ma_v": 430, "peak_current_ka": 22}))
    add("first", (35, 57, 30))
    add("c", *hits(100, 5))
    assert surges(api) == [{"c": 1}]
    add("c", *hits(37, 5, first=2))
    visited = storms(api)[0]["devices"][0]
    assert surges(api) == [{"a": 12, "b": 12, "c": 1}, {"c": 1}]
    assert "storm_time_in_doubt" in codes(visited) and (visited["earliest_at"], visited["check"]) == (
        ago(400),
        "tested",
    )


@pytest.mark.parametrize(
    ("readings", "expected"),
    [
        ([(3, 254), (2, 1)], [3]),  # a wrap
        ([(3, 40), (2, 0)], []),  # a reset
        ([(3, 40), (2, 2)], [2]),
        ([(3, 40), (2, 4000)], []),  # a leap
        ([(4, 41), (3, 0), (2, 41)], []),  # a false zero
        ([(5, 0), (4.5, 1, 30), (4, 1, 30), (3, 1, 30)], [1]),  # heartbeats repeat the peak
        ([(5, 0), (4.5, 1, 30), (4.49, 1, 12)], [2]),  # the counter missed one
        ([(5, 0), (4.5, 1, 31.5), (2, 1, RECORDED), (1, 1, 31.5)], [1]),  # the scope's file follows, with its own peak
        ([(5, 0), (4.5, 1, RECORDED), (4, 1, 28.5), (3, 1, 28.5)], [1]),
        ([(5, 0), (4.5, 1, RECORDED), (4.49, 1, 12)], [2]),
        ([(5, 0), (4.5, 1, 30), (4.49, 1, 31.5)], [2]),
        ([(5, 0), (4.5, 1), (4, 1, 30)], [1]),  # the peak comes after the count
        ([(5, 0), (4.5, None, 30), (4, 1)], [1]),  # and before it
        ([(200, 0), (4.5, 3, 30)], [3]),  # three strokes, and one report
    ],
)
def test_what_a_counter_shows(api, add, readings, expected):
    for each in readings:
        add("a", each)
        update_outcomes(api.http.app.state.context)
    add("b", *readings, site="South")
    assert surges(api, site="North") == [{"a": count} for count in expected]
    assert surges(api, site="South") == [{"b": count} for count in expected]


def test_a_heartbeat_that_carries_a_new_peak_joins_the_storm_before_it(api, add):
    add("timed", *hits(3.7, 5))
    add("repeats", (5, 4, 6), (4, 4, 6), (3.1, 5, 30))
    add("on.schedule", (5, 0), (4, 0), (3, 1, 25))
    assert surges(api) == [{"repeats": 1, "on.schedule": 1, "timed": 1}]


def test_a_doubtful_clock_counts_by_receipt_and_an_untimed_file_not_at_all(api, add):
    api.upload("device_id,site,surge_count,peak_current_ka\nfile,North,0,\nfile,North,1,50\nfile,North,2,50\n")
    add("none", (None, 1, 30))
    add("restarted", (9800, 1, 30))
    add("ahead", (-400, 1, 30))
    (storm,) = storms(api)
    assert (storm["timing"], storm["modules_hit"]) == ("received", 3) and storm["started_at"] > ago(0.01)


def test_voids_undone_imports_and_merges_are_followed(api, add):
    add("a", (4, 0), *hits(3, 30, 5))
    assert storms(api)[0]["needs_checks"]
    api.post("devices/a/measurements/2/void")
    assert not storms(api)[0]["needs_checks"]
    made = api.upload(f"device_id,site,measured_at,surge_count,peak_current_ka\nb,North,{ago(3)},1,9\n").json()
    assert surges(api) == [{"a": 2, "b": 1}]
    api.call("DELETE", f"imports/{made['id']}")
    add("c", *hits(2.9, 8, first=3))
    merged = api.post("devices/c/merge", {"into": "a"})
    assert surges(api) == [{"a": 3}]
    api.call("DELETE", f"devices/a/merges/{merged['merge_id']}")
    assert surges(api) == [{"a": 2}]


def test_a_replaced_module_keeps_its_surges_and_its_rating(api, add):
    add("a", *hits(3, 30))
    api.post("devices/a/replacements", {"replaced_at": ago(2), "part_number": "Q"})
    add("a", (1, 1, 30))
    (storm,) = storms(api)
    (old,) = storm["devices"]
    assert (old["module"], old["part_number"], old["check"], old["checked_at"]) == (1, "P", "replaced", ago(2))
    assert not storm["needs_checks"]


def test_the_job_is_made_once_and_tests_tick_it_off(api, add):
    for name, peak in {"a": 30, "b": 35, "taken": 30, "mild": 3}.items():
        add(name, *hits(3, peak))
    api.post("jobs", {"reference": "other", "device_ids": ["taken"]})
    (storm,) = storms(api)
    assert f"/storms/{storm['id']}" in api.http.get("/").text
    with ThreadPoolExecutor(4) as pool:
        answers = list(pool.map(api.http.post, [f"/v1/storms/{storm['id']}/job"] * 4))
    assert sorted(each.status_code for each in answers) == [200, 200, 200, 201]
    add("late", *hits(3.1, 30))
    job = api.post(f"storms/{storm['id']}/job")
    assert {each.json()["id"] for each in answers} == {job["id"]} == {storms(api)[0]["job"]["id"]}
    assert [each["device_id"] for each in job["items"]] == ["a", "b", "late"] and job["parts"] == []
    add("a", (1, None, {"passed": True}))
    add("b", (5, None, {"passed": True}))  # from before the storm
    add("taken", (1, None, {"passed": True}))
    api.post(f"jobs/{job['id']}/items/late/done")
    assert [each["state"] for each in api.get(f"jobs/{job['id']}")["items"]] == ["done", "open", "done"]
    assert [each["open"] for each in api.get("jobs")["items"]] == [1, 1]
    add("b", (1, None, {"u_1ma_v": 430}))
    assert not storms(api)[0]["needs_checks"] and "to check after" not in api.http.get("/").text
    assert api.http.post(f"/v1/storms/{storm['id']}/job").status_code == 200
    api.post("devices/a/measurements/2/void")
    assert storms(api)[0]["needs_checks"] and api.get(f"jobs/{job['id']}")["open"] == 1


def test_a_module_to_replace_is_not_put_in_an_inspection_unasked(api, add):
    add("a", *hits(3, 30))
    add("worn", (3, 0))
    given = {"reference": api.post(f"storms/{storms(api)[0]['id']}/job")["reference"], "device_ids": ["worn"]}
    refusal = api.http.post("/v1/jobs", json=given | {"purpose": "replace"})
    assert refusal.status_code == 409 and "is to inspect" in refusal.text
    assert api.post("jobs", given)["open"] == 2


def test_a_token_sees_only_its_own_devices_and_a_viewer_makes_no_job(api, add, context):
    add("n.a", *hits(3, 30))
    add("s.a", *hits(3.1, 39), *hits(1, 39, first=2))
    newest, shared = storms(api)
    api.post(f"storms/{newest['id']}/job")
    api.http.headers["Authorization"] = f"Bearer {tokens.create_token(context, 'viewer', 'n', name='n')}"
    (own,) = storms(api)
    assert (own["started_at"], own["surges"], own["job"]) == (ago(3), 1, None)
    assert api.get(f"storms/{shared['id']}") == own and api.http.get(f"/v1/storms/{newest['id']}").status_code == 404
    assert "s.a" not in api.http.get("/storms").text
    assert api.http.post(f"/v1/storms/{own['id']}/job").status_code == 403


def test_a_large_fleets_page_points_to_a_storm_when_first_opened_and_then_follows_it(api, add, monkeypatch):
    monkeypatch.setattr(recent, "MANY_READINGS", 0)
    monkeypatch.setattr(recent, "_PATIENCE_S", 60)
    add("a", *hits(3, 30))
    assert "1 to check after a storm" in api.http.get("/").text
    assert "to check after" not in api.http.get("/?site=South").text
    add("a", (1, None, {"passed": True}))
    eventually(lambda: "to check after" not in api.http.get("/").text)


def test_a_storm_too_large_for_one_job_takes_one_after_another(api, add, monkeypatch):
    monkeypatch.setattr(inspecting, "MOST_ITEMS", 1)
    add("a", *hits(3, 30))
    add("worst", *hits(3, 39))
    path = f"storms/{storms(api)[0]['id']}/job"
    first = api.post(path)
    assert api.post(path) == first and [each["device_id"] for each in first["items"]] == ["worst"]
    add("worst", (1, None, {"passed": True}))
    assert [each["device_id"] for each in api.post(path)["items"]] == ["a"]


def test_a_new_surge_shows_without_a_replay(api, add, context, monkeypatch):
    add("a", *hits(3, 5, 5))
    update_outcomes(context)
    monkeypatch.setattr(deriving.History, "rebuilt", None)
    add("a", *hits(1, 30, first=3))
    assert surges(api) == [{"a": 1}, {"a": 2}]


@pytest.mark.only("sqlite")
def test_the_order_of_arrival_changes_no_storm(api, add):
    rng, count, readings = random.Random(1), 0, []
    for step in range(60):
        count += rng.choice([0, 0, 1, 3])
        readings.append((40 - step / 2 - rng.random() / 3, count, rng.choice([None, 5, 30])))
    add("a", *readings)
    for each in rng.sample(readings, len(readings)):
        add("b", each, site="South")
        storms(api)
    north, south = (
        [
            (each["started_at"], each["ended_at"], each["surges"], each["devices"][0]["dose"])
            for each in storms(api, site=site)
        ]
        for site in ("North", "South")
    )
    assert north == south and len(north) > 10


def test_the_report_compares_sites_by_the_time_observed_and_by_sizes(api, add):
    for number in range(5):
        add(f"big{number}", (365, 0), (0, 4))
    add("uncounted", (300, None, {"passed": True}))
    add("small", (365 / 2, 0), *hits(30, 10, 20, 30, 40, 50), site="South")
    north, south = api.get("report")["sites"]
    assert (north["surges"], north["module_years"], north["surges_per_module_year"]) == (20, 5, 4)
    assert (south["surges"], south["surges_per_module_year"]) == (5, 10)
    assert south["sizes"] == {"surges": 5, "clipped": 0, "median_ka": 30, "p90_ka": 46, "largest_ka": 50}
    month = api.get("report", since=ago(29))["sites"]
    assert [(each["surges"], each["surges_per_module_year"]) for each in month] == [(20, 4), (0, 0)]
    rows = list(csv.DictReader(api.http.get("/v1/exports/report.csv").content.decode("utf-8-sig").splitlines()))
    assert [(each["site"], each["median_size_ka"]) for each in rows] == [("North", ""), ("South", "30.0")]
    page = api.http.get(f"/report?since={ago(400)[:10]}").text.partition("most exposed")[2]
    assert page.index("South") < page.index("North")
