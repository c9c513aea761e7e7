"""One correction on top of another must lose nothing and hide nothing."""

from pathlib import Path
from runpy import run_path

import pytest

from app.services.access import tokens
from app.services.state import updating
from app.services.state.derivation import Budget
from app.storage import tables
from tests.support import day, decline

HEADER = "device_id,surge_count,alpha,measured_at\n"


def history(name, counts=range(4), hour="00"):
    return "".join(f"{name},{k},{50 - k},2024-03-{k + 13}T{hour}:00:00Z\n" for k in counts)


def imported(api, text):
    reply = api.upload(text)
    assert reply.is_success, reply.text
    return reply.json()["id"]


def posted(api, name, counts):
    """The same readings as in `history`."""
    api.device(name)
    api.feed(name, [{"surge_count": k, "alpha": 50 - k, "measured_at": f"2024-03-{k + 13}T00:00:00Z"} for k in counts])


def merged(api, source, target):
    """Returns the path that undoes it."""
    return f"devices/{target}/merges/{api.post(f'devices/{source}/merge', {'into': target})['merge_id']}"


def counts(api, name):
    return sorted(each["surge_count"] for each in api.history(name, module="all"))


def parts(api, name):
    return [each["part_number"] for each in api.get(f"devices/{name}/modules")["items"]]


def shelve(api, name):
    api.post(f"alerts/{api.alerts(device_id=name)[0]['id']}/shelve", {"days": 30, "note": "later"})


def test_a_merge_does_not_shelve_what_nobody_has_seen(api):
    for name, number in (("old", 1), ("new", 2)):
        api.device(name)
        api.feed(name, [{"surge_count": number, "disconnected": True, "measured_at": day(number)}])
    shelve(api, "old")
    api.post("devices/old/merge", {"into": "new"})
    assert [each["device_id"] for each in api.alerts(state="open")] == ["new"]


def test_a_merge_of_devices_that_disagree_is_refused(api, client):
    for name, alpha in (("a", 50), ("b", 40)):
        api.device(name)
        api.feed(name, [{"surge_count": 1, "alpha": alpha, "measured_at": day(1)}])
    reply = client.post("/v1/devices/a/merge", json={"into": "b"})
    assert (reply.status_code, "other values" in reply.text, len(api.history("a"))) == (409, True, 1)


def test_a_replacement_moves_in_time_with_its_bench_result(api, client):
    api.device("a")
    api.feed("a", decline(6, days_apart=10))
    api.post("devices/a/replacements", {"replaced_at": day(15), "reason": "failed"})
    api.call("PUT", "devices/a/modules/1", {"bench_result": {"verdict": "worn"}})
    api.call("PUT", "devices/a/modules/2", {"installed_at": day(35)})
    first = api.get("devices/a/modules")["items"][0]
    assert (first["removed_at"], first["removal_reason"], first["bench_result"]["verdict"]) == (
        day(35),
        "failed",
        "worn",
    )
    assert sorted(each["module"] for each in api.history("a", module="all")) == [1, 1, 1, 1, 2, 2]
    assert client.put("/v1/devices/a/modules/1", json={"installed_at": day(40)}).status_code == 422


def test_a_late_replacement_gives_the_new_module_an_alert_of_its_own(api):
    api.device("a")
    api.feed("a", [{"surge_count": 1, "disconnected": True, "measured_at": day(1)}])
    old = api.alerts()[0]["id"]
    shelve(api, "a")
    api.feed("a", [{"surge_count": 2, "disconnected": True, "measured_at": day(20)}])
    api.post("devices/a/replacements", {"replaced_at": day(10)})
    assert [each["id"] != old for each in api.alerts(state="open")] == [True]


def test_a_failure_that_was_shelved_as_a_wild_reading_alerts_when_it_is_real(api):
    api.device("a", alpha_new=50)
    for count, alpha in enumerate((22.5, 8, 22.5)):
        api.feed("a", [{"surge_count": count, "alpha": alpha}])
    shelve(api, "a")
    assert api.alerts(state="open") == []
    api.feed("a", [{"surge_count": 3, "alpha": 12}])
    assert len(api.alerts(state="open")) == 1
    assert api.get("events", kind="alert")["items"][0]["kind"] == "alert.worsened"


def test_a_limited_token_does_not_learn_the_other_id(api, client, context):
    api.device("south.a")
    api.post("devices/south.a/merge", {"into": "north.a"})
    limited = {"Authorization": f"Bearer {tokens.create_token(context, 'viewer', 'north')}"}
    told = client.get("/v1/events", headers=limited).text
    assert ("device.renamed" in told, "south" in told) == (True, False)


def test_an_import_under_a_former_id_names_the_new_one(api):
    imported(api, HEADER + history("a"))
    api.post("devices/a/merge", {"into": "b"})
    assert "a is now b" in api.upload(HEADER + history("a")).text


def test_an_import_stays_while_a_merge_rests_on_its_readings(api, client):
    first = imported(api, HEADER + history("a"))
    imported(api, HEADER + history("b"))
    api.post("devices/b/merge", {"into": "a"})
    assert (client.delete(f"/v1/imports/{first}").status_code, len(api.history("a"))) == (409, 4)


def test_one_shifted_device_among_many_stops_an_import(api):
    imported(api, HEADER + "".join(history(name) for name in "abc"))
    later = "".join(history(name, range(4, 8)) for name in "ab")
    assert "2 hours" in api.upload(HEADER + later + history("c", hour="02")).text


def test_a_correction_is_made_once_and_goes_where_its_reading_goes(api, client):
    api.device("a"), api.device("b")
    api.feed("a", [{"surge_count": 1, "alpha": 5}])
    merge = api.post("devices/a/merge", {"into": "b"})["merge_id"]
    path = f"/v1/devices/b/measurements/{api.history('b')[0]['id']}/correction"
    assert [client.post(path, json={"alpha": 50}).status_code for _ in range(2)] == [201, 409]
    api.call("DELETE", f"devices/b/merges/{merge}")
    assert (api.history("b"), api.get("devices/a/forecast")["alpha"]) == ([], 50)

    done = imported(api, HEADER + history("b"))
    api.post(f"devices/b/measurements/{api.history('b')[0]['id']}/correction", {"alpha": 44})
    api.call("DELETE", f"imports/{done}")
    assert api.history("b") == []


def test_undoing_a_list_puts_the_part_back_on_a_module_that_has_come_out(api):
    api.device("a", part_number="right")
    done = imported(api, "device_id,kind,part_number\na,varistor,wrong\n")
    api.post("devices/a/replacements", {"part_number": "next"})
    api.call("DELETE", f"imports/{done}")
    assert [each["part_number"] for each in api.get("devices/a/modules")["items"]] == ["right", "next"]


def test_a_bare_replacement_is_no_retry_of_a_detailed_one(api, client):
    api.device("a")
    api.post("devices/a/replacements", {"serial_number": "S1"})
    assert client.post("/v1/devices/a/replacements", json={}).status_code == 201


def test_undoing_a_list_takes_its_site_limit_and_alert_though_a_history_came_after_it(api):
    listed = imported(api, "device_id,site,alpha_end_of_life\na,North,49\n")
    imported(api, HEADER + history("a"))
    assert len(api.alerts()) == 1
    api.call("DELETE", f"imports/{listed}")
    device = api.get("devices/a")
    assert (device["site"], device["alpha_end_of_life"], api.alerts(), len(api.history("a"))) == (None, 20, [], 4)


@pytest.mark.parametrize(("first", "left"), [(0, "South"), (1, "North")])
def test_two_lists_are_undone_in_either_order(api, first, left):
    api.device("a", site="Own")
    lists = [imported(api, f"device_id,site\na,{site}\n") for site in ("North", "South")]
    for import_id, site in ((lists[first], left), (lists[1 - first], "Own")):
        api.call("DELETE", f"imports/{import_id}")
        assert api.get("devices/a")["site"] == site


def test_a_history_imported_again_does_not_give_its_part_to_the_next_module(api):
    text = "part_number,batch," + HEADER + "".join(f"Old,B1,{line}\n" for line in history("a").splitlines())
    imported(api, text)
    api.post("devices/a/replacements", {"part_number": "New", "batch": "B2"})
    assert api.upload(text).json()["changes"] == []
    parts = [(each["part_number"], each["batch"]) for each in api.get("devices/a/modules")["items"]]
    assert parts == [("Old", "B1"), ("New", "B2")]


def test_undoing_one_of_two_merges_leaves_the_readings_that_both_brought(api):
    api.device("a")
    for name in "bc":
        api.device(name)
        api.feed(name, [{"surge_count": 1, "disconnected": True, "measured_at": day(1)}])
    first, _ = (api.post(f"devices/{name}/merge", {"into": "a"})["merge_id"] for name in "bc")
    api.call("DELETE", f"devices/a/merges/{first}")
    assert [len(api.history(name)) for name in "ab"] == [1, 1]
    assert sorted(each["device_id"] for each in api.alerts()) == ["a", "b"]


@pytest.mark.parametrize("voided", "ab")
def test_a_merge_is_refused_where_a_reading_is_voided_on_one_side(api, client, voided):
    imported(api, HEADER + history("a") + history("b"))
    api.post(f"devices/{voided}/measurements/{api.history(voided)[0]['id']}/void")
    reply = client.post("/v1/devices/a/merge", json={"into": "b"})
    assert (reply.status_code, "voided on one of them only" in reply.text) == (409, True)


def test_a_retired_device_comes_back_from_a_merge_retired(api):
    imported(api, HEADER + history("a") + history("b", range(4, 8)))
    api.call("DELETE", "devices/a")
    merge = api.post("devices/a/merge", {"into": "b"})["merge_id"]
    assert api.call("DELETE", f"devices/b/merges/{merge}")["retired_at"]


def test_a_post_before_the_refresh_closes_the_alert_of_a_limit_that_was_eased(api, monkeypatch):
    api.call("PUT", "parts/P", {"alpha_end_of_life": 48})
    imported(api, "part_number," + HEADER + "".join(f"P,{line}\n" for line in history("a").splitlines()))
    with monkeypatch.context() as too_many_for_one_request:
        too_many_for_one_request.setattr(updating, "budget_for", lambda _: Budget(0))
        api.call("PUT", "parts/P", {"alpha_end_of_life": 5})
    assert (api.get("devices/a/forecast")["stale"], len(api.alerts())) == (True, 1)
    forecast = api.feed("a", [{"surge_count": 4, "alpha": 47}])
    assert (forecast["status"], forecast["stale"], api.alerts()) == ("ok", False, [])


def test_undoing_an_import_leaves_the_readings_that_a_merge_has_brought(api):
    first = imported(api, HEADER + history("s", range(3)))
    api.device("t")
    merge = merged(api, "s", "t")
    api.call("DELETE", f"imports/{imported(api, HEADER + history('t'))}")
    assert counts(api, "t") == [0, 1, 2]
    api.call("DELETE", merge)
    assert (counts(api, "s"), counts(api, "t")) == ([0, 1, 2], [])
    assert api.call("DELETE", f"imports/{first}")["readings_removed"] == 3


def test_undoing_an_import_leaves_the_replacement_that_a_merge_has_brought(api):
    api.device("s"), api.device("t")
    imported(api, f"module,{HEADER}1,s,1,50,2024-01-01T00:00:00Z\n2,s,1,50,2024-02-01T00:00:00Z\n")
    merged(api, "s", "t")
    done = imported(api, f"module,{HEADER}2,t,2,49,2024-03-01T00:00:00Z\n")
    assert api.call("DELETE", f"imports/{done}")["replacements_undone"] == 0
    assert (len(parts(api, "t")), counts(api, "t")) == (2, [1, 1])


def test_undoing_an_import_that_repeats_a_correction_leaves_the_corrected_reading(api):
    imported(api, HEADER + history("a", [0]))
    api.post(f"devices/a/measurements/{api.history('a')[0]['id']}/correction", {"alpha": 44})
    done = imported(api, HEADER + history("a", [0]).replace(",50,", ",44,") + history("a", [1]))
    assert api.call("DELETE", f"imports/{done}")["readings_removed"] == 1
    assert api.get("devices/a/forecast")["alpha"] == 44


@pytest.mark.parametrize(("first", "left"), [(0, [0, 1, 2, 3]), (1, [0, 1, 2])])
def test_a_merge_and_an_import_that_repeats_its_posts_are_undone_in_either_order(api, first, left):
    posted(api, "s", range(3))
    api.device("t")
    undos = [merged(api, "s", "t"), f"imports/{imported(api, HEADER + history('t'))}"]
    api.call("DELETE", undos[first])
    assert counts(api, "t") == left
    api.call("DELETE", undos[1 - first])
    assert (counts(api, "s"), counts(api, "t")) == ([0, 1, 2], [])


def test_undoing_an_import_never_takes_a_posted_reading(api):
    posted(api, "t", [0])
    posted(api, "s", [1, 2])
    undos = [merged(api, "s", "t"), f"imports/{imported(api, HEADER + history('t'))}"]
    posted(api, "t", [1])
    for path in undos:
        api.call("DELETE", path)
    assert (counts(api, "s"), counts(api, "t")) == ([1, 2], [0, 1])


def test_a_merge_fills_the_gap_that_an_undone_import_leaves(api):
    api.device("t")
    for name in "rs":
        posted(api, name, range(3))
    first, second = (merged(api, name, "t") for name in "rs")
    for path in (first, f"imports/{imported(api, HEADER + history('t'))}"):
        api.call("DELETE", path)
    assert counts(api, "t") == [0, 1, 2]
    api.call("DELETE", second)
    assert [counts(api, name) for name in "rst"] == [[0, 1, 2], [0, 1, 2], []]


@pytest.mark.parametrize("name", ["site", "part_number"])
def test_a_list_from_before_spellings_were_unified_can_be_undone(api, context, name):
    api.device("z", **{name: "North"}), api.device("a", **{name: "South"})
    done = imported(api, f"device_id,{name}\na,NORTH\n")
    edits_of = run_path(str(Path(__file__).parents[3] / "migrations/versions/0012_edits.py"))["_edits_of"]
    with context.database.write() as connection:
        connection.execute(tables.edits.delete())
        noted = {"edit": [{name: "South"}, {name: "NORTH"}]}
        connection.execute(tables.edits.insert(), list(edits_of(connection, "a", [(done, noted)])))
    api.call("DELETE", f"imports/{done}")
    assert api.get("devices/a")[name] == "South"


@pytest.mark.parametrize(("first", "left"), [(0, ["P0", "P2"]), (1, ["P1", "P1"])])
def test_lists_before_and_after_a_replacement_are_undone_in_either_order(api, first, left):
    api.device("a", part_number="P0")
    lists = [imported(api, "device_id,part_number\na,P1\n")]
    api.post("devices/a/replacements", {})
    lists.append(imported(api, "device_id,part_number\na,P2\n"))
    for import_id, expected in ((lists[first], left), (lists[1 - first], ["P0", "P0"])):
        api.call("DELETE", f"imports/{import_id}")
        assert parts(api, "a") == expected


def test_a_replacement_that_named_its_part_keeps_it_when_lists_are_undone(api):
    api.device("a", part_number="P0")
    first = imported(api, "device_id,part_number\na,P1\n")
    api.post("devices/a/replacements", {"part_number": "P1"})
    for import_id in (first, imported(api, "device_id,part_number\na,P2\n")):
        api.call("DELETE", f"imports/{import_id}")
    assert parts(api, "a") == ["P0", "P1"]


def test_a_module_inherits_the_part_that_stood_when_it_was_recorded(api):
    api.device("a", part_number="P0")
    done = imported(api, "device_id,part_number\na,P1\n")
    api.post("devices/a/replacements", {})
    api.call("PUT", "devices/a/modules/1", {"part_number": "Later"})
    api.call("DELETE", f"imports/{done}")
    assert parts(api, "a") == ["Later", "P0"]


@pytest.mark.parametrize("first", [0, 1])
def test_a_module_goes_back_from_a_merge_without_what_the_targets_list_has_set(api, first):
    api.device("s", part_number="P0"), api.device("t")
    api.post("devices/s/replacements", {})
    undos = [merged(api, "s", "t"), "imports/" + imported(api, "device_id,part_number\nt,Wrong\n")]
    for path in (undos[first], undos[1 - first]):
        api.call("DELETE", path)
    assert (parts(api, "s"), parts(api, "t")) == (["P0", "P0"], [None])


def test_a_persons_edit_goes_back_from_a_merge_with_its_module(api):
    api.device("s", part_number="P0"), api.device("t")
    api.post("devices/s/replacements", {})
    done = imported(api, "device_id,part_number\ns,Listed\n")
    merge = merged(api, "s", "t")
    api.call("PUT", "devices/t/modules/2", {"part_number": "Seen"})
    imported(api, "device_id,part_number\nt,Wrong\n")
    for path in (merge, f"imports/{done}"):
        api.call("DELETE", path)
        assert parts(api, "s") == ["P0", "Seen"]


def test_a_post_to_a_merges_target_does_not_keep_the_sources_imported_reading(api):
    done = imported(api, HEADER + history("s"))
    api.device("t")
    merge = api.post("devices/s/merge", {"into": "t"})["merge_id"]
    api.feed("t", [{"surge_count": 0, "alpha": 50, "measured_at": "2024-03-13T00:00:00Z"}])
    api.call("DELETE", f"devices/t/merges/{merge}")
    assert api.call("DELETE", f"imports/{done}")["readings_removed"] == 4
    assert [each["surge_count"] for each in api.history("t")] == [0]


def test_a_merge_stays_while_a_later_import_rests_on_its_modules(api, client):
    header = "device_id,module,installed_at,surge_count,alpha,measured_at\n"
    imported(api, f"{header}s,1,{day(0)},1,50,{day(1)}\ns,2,{day(5)},2,50,{day(6)}\n")
    api.device("t")
    path = f"/v1/devices/t/merges/{api.post('devices/s/merge', {'into': 't'})['merge_id']}"
    later = imported(api, f"{header}t,2,{day(5)},3,49,{day(7)}\n")
    assert "undo that import first" in client.delete(path).text
    api.call("DELETE", f"imports/{later}")
    assert client.delete(path).is_success and len(api.history("s", module="all")) == 2
