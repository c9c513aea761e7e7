"""While an import is written or undone, posts go on and nobody sees a part of it."""

import pytest

from app.errors import Conflict, Invalid, Unavailable
from app.formats.tables.history import read_fleet_file
from app.formats.tables.table import TableOptions
from app.services.access.principals import COMMAND_LINE
from app.services.imports import holding, staging, undoing
from app.services.imports.importing import import_file
from app.storage import devices, tables
from tests.support import ago, decline

FILE = "device_id,site,surge_count,alpha\n" + "".join(f"{name},North,{k},{50 - k}\n" for name in "ab" for k in range(3))


def import_while(context, meanwhile, text=FILE):
    """Calls `meanwhile` when the readings are written and the import does not stand yet."""

    def track(groups, _, step):
        yield from groups
        if step == "Importing":
            meanwhile()

    return import_file(context, COMMAND_LINE, read_fleet_file(text.encode(), TableOptions()), track=track)


def counts(api, name):
    return [each["surge_count"] for each in api.history(name)]


def rows_left(context):
    with context.database.read() as connection:
        return sum(
            len(connection.execute(each.select()).all()) for each in (tables.readings, tables.holds, tables.imports)
        )


def test_nothing_of_an_import_is_seen_until_it_stands(api, context):
    def meanwhile():
        api.feed("other", decline(3))
        assert [each["id"] for each in api.get("devices")["items"]] == ["a", "other"]
        assert (counts(api, "a"), api.get("devices/a")["site"], api.get("imports")["items"]) == ([], None, [])

    for name in ("a", "other"):
        api.device(name)
    assert import_while(context, meanwhile)["readings_stored"] == 6
    assert [len(api.history(name)) for name in ("a", "b", "other")] == [3, 3, 3]


def test_a_trip_posted_meanwhile_alerts_at_once_and_is_kept_with_the_import(api, context):
    def meanwhile():
        api.feed("a", [{"surge_count": 9, "alpha": 5}])
        assert len(api.alerts()) == 1

    api.device("a")
    import_while(context, meanwhile)
    assert counts(api, "a") == [0, 1, 2, 9]
    assert api.get("devices/a/forecast")["status"] == "failed" and len(api.alerts()) == 1


@pytest.mark.parametrize("name", ["a", "b"], ids=["known", "new"])
def test_an_edit_of_a_held_device_is_asked_to_wait(api, context, name):
    answers = []
    api.device("a")
    import_while(
        context, lambda: answers.append(api.http.put(f"/v1/devices/{name}", json={"kind": "varistor", "slot": "1"}))
    )
    assert (answers[0].status_code, answers[0].headers["retry-after"]) == (503, "5")
    assert (api.device(name, slot="1")["site"], counts(api, name)) == ("North", [0, 1, 2])


def test_a_held_device_cannot_be_renamed(api, context):
    answers = []
    api.device("a")
    import_while(context, lambda: answers.append(api.http.post("/v1/devices/a/merge", json={"into": "c"})))
    assert answers[0].status_code == 503 and counts(api, "a") == [0, 1, 2]


def test_a_post_that_repeats_a_hidden_reading_is_asked_to_wait_and_the_rest_of_its_batch_is_stored(
    api, context, monkeypatch
):
    monkeypatch.setattr(context.database, "timeout_s", 0.5)
    items, results = [{"device_id": name, "surge_count": 1, "alpha": 49} for name in ("a", "other")], []
    for name in ("a", "other"):
        api.device(name)
    import_while(context, lambda: results.extend(api.post("measurements", {"items": items})["results"]))
    results += api.post("measurements", {"items": items})["results"]
    assert [each["status"] for each in results] == [503, 201, 200, 200] and counts(api, "a") == [0, 1, 2]


def test_a_parts_limit_changed_meanwhile_judges_the_import(api, context):
    api.device("a", part_number="P")
    import_while(context, lambda: api.call("PUT", "parts/P", {"alpha_end_of_life": 49}))
    assert api.get("devices/a/forecast")["status"] == "failed"


def test_an_import_that_fails_leaves_nothing(api, context):
    with pytest.raises(ZeroDivisionError):
        import_while(context, lambda: 1 / 0)
    assert rows_left(context) == 0 and api.get("devices")["items"] == []


def test_what_a_killed_import_left_is_removed(api, context, monkeypatch):
    with monkeypatch.context() as killed, pytest.raises(ZeroDivisionError):
        killed.setattr(holding.Hold, "clean_up_and_release", lambda _: None)
        import_while(context, lambda: 1 / 0)
    holding.clean_up_abandoned(context)
    assert rows_left(context) == 6 + 2 + 1  # its lease still runs
    with context.database.write() as connection:
        connection.execute(tables.leases.update().values(expires_at=0))
    holding.clean_up_abandoned(context)
    assert rows_left(context) == 0 and api.upload(FILE).json()["readings_stored"] == 6


@pytest.mark.parametrize("count", [{}, {"surge_count": 7}])
def test_a_reading_that_is_posted_while_its_import_is_undone_stays(api, monkeypatch, count):
    def mark_then_post(*given):
        if marks:  # the second time is in the transaction that withdraws the import
            api.post("devices/a/measurements", reading)
        marks.append(holding_write(*given))
        return marks[-1]

    api.device("a")
    api.post("devices/a/replacements", {"replaced_at": ago(20)})
    api.feed("a", [{"surge_count": 1, "alpha": 45, "measured_at": ago(5)}])
    reading, marks, holding_write = {"alpha": 44, "measured_at": ago(30), **count}, [], holding.Hold.write
    done = api.upload(f"device_id,{','.join(reading)}\na,{','.join(map(str, reading.values()))}\n").json()
    monkeypatch.setattr(holding.Hold, "write", mark_then_post)
    assert api.call("DELETE", f"imports/{done['id']}")["readings_removed"] == 0
    assert len(api.history("a", module="all")) == 2


def test_a_webhook_made_meanwhile_hears_of_the_imports_alerts(api, context, receiver):
    api.device("a", alpha_end_of_life=49)
    import_while(context, lambda: api.post("webhooks", {"url": receiver.url}))
    assert len(api.get(f"webhooks/{api.get('webhooks')['items'][0]['id']}/deliveries")["items"]) == 1


def test_an_undo_that_a_rename_overtakes_is_asked_to_try_again(api, context, monkeypatch):
    def rename_then_hold(*given):
        api.post("devices/a/merge", {"into": "c"})
        return holding.holding(*given)

    api.device("a")
    done = api.upload(FILE).json()["id"]
    with monkeypatch.context() as overtaken, pytest.raises(Unavailable, match="renamed"):
        overtaken.setattr(undoing, "holding", rename_then_hold)
        undoing.undo_import(context, COMMAND_LINE, done)
    assert (counts(api, "b"), counts(api, "c")) == ([0, 1, 2], [0, 1, 2])
    assert (api.call("DELETE", f"imports/{done}")["readings_removed"], counts(api, "c")) == (6, [])


def test_an_import_cannot_change_the_kind_of_a_device_that_is_posted_to_meanwhile(api, context):
    api.device("a")
    with pytest.raises(Conflict, match="has a history"):
        import_while(context, lambda: api.feed("a", [{"surge_count": 1, "alpha": 49}]), "device_id,kind\na,inverter\n")
    assert (api.get("devices/a")["kind"], counts(api, "a")) == ("varistor", [1])


@pytest.mark.parametrize("step", ["_try", "make"], ids=["before its readings", "after its readings"])
def test_an_import_is_asked_to_try_again_if_its_new_device_is_created_meanwhile(api, context, monkeypatch, step):
    def then_create(*given):
        result = real(*given)
        with context.database.write() as connection:  # as a transaction would that began before the hold
            devices.create_missing(connection, [devices.Device("b", "varistor", site="Own")])
        return result

    real = getattr(staging.ImportPlan, step)
    monkeypatch.setattr(staging.ImportPlan, step, then_create)
    with pytest.raises(Unavailable, match="b was created"):
        import_while(context, lambda: None)
    assert rows_left(context) == 0
    assert [(each["id"], each["site"]) for each in api.get("devices")["items"]] == [("b", "Own")]


def import_in_slices(api, context, monkeypatch, alpha):
    """Counts 0 to 3, of which the last is posted, with this alpha, when only the first two are written."""

    def post_then_slice(*given):
        api.feed("a", [{"surge_count": 3, "alpha": alpha, "measured_at": times[3]}])
        return real(*given)

    api.device("a")
    times, real = [ago(9 - k) for k in range(4)], staging.chunks
    monkeypatch.setattr(staging, "_WRITTEN_AT_ONCE", 2)
    monkeypatch.setattr(staging, "chunks", post_then_slice)
    text = "device_id,surge_count,alpha,measured_at\n" + "".join(f"a,{k},{50 - k},{times[k]}\n" for k in range(4))
    return import_while(context, lambda: None, text)


def test_a_post_that_repeats_a_row_not_yet_written_is_stored_once(api, context, monkeypatch):
    done = import_in_slices(api, context, monkeypatch, alpha=47)
    assert (done["readings_stored"], done["readings_already_there"], counts(api, "a")) == (3, 1, [0, 1, 2, 3])
    api.call("DELETE", f"imports/{done['id']}")
    assert counts(api, "a") == [3]


def test_a_post_that_contradicts_a_row_not_yet_written_stops_the_import(api, context, monkeypatch):
    with pytest.raises(Invalid, match="other values"):
        import_in_slices(api, context, monkeypatch, alpha=40)
    assert counts(api, "a") == [3]
