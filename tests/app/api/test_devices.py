import pytest

from tests.support import day, decline, until_today, waveform


def test_put_creates_edits_and_keeps_what_is_left_out(api, client):
    assert (
        client.put(
            "/v1/devices/北京.01", json={"kind": "varistor", "site": "南站", "slot": 7, "alpha_new": 60}
        ).status_code
        == 201
    )
    assert (
        client.put("/v1/devices/北京.01", json={"kind": "varistor", "cabinet": "C1", "alpha_new": None}).status_code
        == 200
    )
    device = api.get("devices/北京.01")
    assert [device[key] for key in ("site", "cabinet", "slot", "alpha_new", "status")] == [
        "南站",
        "C1",
        "7",
        None,
        "unknown",
    ]
    assert client.put("/v1/devices/北京.01", json={"slot": "8"}).json()["kind"] == "varistor"
    assert "kind: a new device needs it" in client.put("/v1/devices/other", json={"slot": "8"}).text


@pytest.mark.parametrize(
    ("name", "body"),
    [
        ("a b", {}),
        ("a%00", {}),
        ("a", {"site": "x\0"}),
        ("a", {"alpha_new": 15}),
        ("a", {"kind": "inverter", "alpha_new": 50}),
    ],
)
def test_a_bad_device_is_not_created(api, client, name, body):
    assert client.put(f"/v1/devices/{name}", json={"kind": "varistor"} | body).status_code == 422
    assert api.get("devices")["items"] == []


def test_a_new_limit_applies_at_once(api):
    api.device("a")
    assert api.feed("a", decline(20))["status"] == "ok"
    assert api.device("a", alpha_end_of_life=46)["status"] == "failed"


def test_the_fleet_comes_most_urgent_first_with_filters_and_pages(api):
    for name, count in {"new": 10, "worn": 45, "worse": 48, "due": 59, "dead": 61, "empty": 0}.items():
        api.device(name, site="North 100%" if count > 45 else "South")
        if count:
            api.feed(name, decline(count))
    api.device("inverter", "inverter")
    api.post("devices/inverter/waveforms", waveform("healthy"))

    def ids(**query):
        return [each["id"] for each in api.get("devices", **query)["items"]]

    assert ids(kind="varistor")[:4] == ["dead", "due", "worse", "worn"]
    chances = [each["forecast"]["failure_chance"]["days_365"] for each in api.get("devices", kind="varistor")["items"]]
    assert chances[4] > chances[5]
    assert ids(limit=3) + ids(cursor=api.get("devices", limit=3)["next_cursor"]) == ids()
    assert (ids(status="failed"), ids(q="north WOR"), ids(q="%"), ids(silent=True)) == (
        ["dead"],
        ["worse"],
        ["dead", "due", "worse"],
        [],
    )


@pytest.mark.parametrize("first_count", [0, 61])
def test_a_replacement_starts_a_new_life_and_can_be_retried_and_undone(api, client, first_count):
    api.device("a")
    api.feed("a", decline(61))
    answers = [client.post("/v1/devices/a/replacements") for _ in range(2)]
    assert [answer.status_code for answer in answers] == [201, 200]
    assert (api.get("devices/a")["status"], api.alerts(), api.history("a")) == ("unknown", [], [])
    fresh = api.feed("a", [{"surge_count": first_count + k, "alpha": 70} for k in range(5)])
    assert (fresh["status"], fresh["health"]) == ("ok", 1)
    assert "mid-life" not in str(fresh["reasons"])
    assert [len(api.history("a", module=module)) for module in (1, 2, "all")] == [61, 5, 66]
    api.call("DELETE", f"devices/a/replacements/{answers[0].json()['id']}")
    assert len(api.history("a")) == 66
    assert api.get("devices/a/replacements")["items"] == []


def test_late_readings_of_the_old_module_and_a_backdated_replacement(api, client):
    api.device("a")
    old = decline(61, days_apart=1)
    api.feed("a", [*old[:50], {"surge_count": 0, "alpha": 66, "measured_at": day(101)}])
    body = {"replaced_at": day(100)}
    assert [client.post("/v1/devices/a/replacements", json=body).status_code for _ in range(2)] == [201, 200]
    assert api.feed("a", old[50:])["alpha"] == 66
    assert (len(api.history("a", module=1)), api.alerts()) == (61, [])
    assert client.post("/v1/devices/a/replacements", json={"replaced_at": "2999-01-01T00:00:00Z"}).status_code == 422


def test_an_event_id_makes_a_late_retry_safe(api, client):
    api.device("a")
    api.post("devices/a/replacements", {"event_id": "order-1"})
    api.feed("a", decline(2))
    assert client.post("/v1/devices/a/replacements", json={"event_id": "order-1"}).status_code == 200
    assert len(api.history("a")) == 2


def test_planning_counts_every_module(api):
    for name, readings in {"dead": decline(61), "timed": until_today(decline(30), 30), "untimed": decline(20)}.items():
        api.device(name, site="North", part_number="P1")
        api.feed(name, readings)
    api.device("bare")
    plan = api.get("planning")
    line = plan["items"][1]
    assert [line[key] for key in ("site", "part_number", "devices", "due_now")] == ["North", "P1", 3, 1]
    assert (plan["total"]["devices"], plan["total"]["no_estimate"]) == (4, 0)
    assert {each["trained_on"] for each in plan["models"]} == {"simulated"}
    soon, _, year, *_, five_years = line["horizons"]
    assert (soon["days"], soon["low"], five_years["days"]) == (30, 1, 1825)
    chances = [api.get(f"devices/{name}/forecast")["failure_chance"]["days_365"] for name in ("timed", "untimed")]
    assert year["failures"]["expected"] == pytest.approx(1 + sum(chances), abs=0.06)
    assert five_years["expected"] > five_years["failures"]["expected"] > year["failures"]["expected"]
