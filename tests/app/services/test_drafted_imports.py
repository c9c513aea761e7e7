"""On SQLite an import is worked out on a copy, while posts and people go on."""

import tempfile

import pytest

from app.formats.tables.history import read_fleet_file
from app.formats.tables.table import TableOptions
from app.schemas.readings import ReadingIn
from app.services.access.principals import COMMAND_LINE
from app.services.fleet import merging
from app.services.imports.importing import import_file
from app.services.varistors.device_batch import DeviceBusy, Incoming, IngestResult
from app.services.varistors.storing import ingest
from app.storage import drafts
from tests.support import ago, decline

pytestmark = pytest.mark.only("sqlite")
FILE = "device_id,site,surge_count,alpha\n" + "".join(f"{name},North,{k},{50 - k}\n" for name in "ab" for k in range(3))


def import_while(context, meanwhile):
    """Returns how often the import was worked through."""
    turns = []

    def track(groups, *_):
        yield from groups
        turns.append(turns or meanwhile())

    result = import_file(context, COMMAND_LINE, read_fleet_file(FILE.encode(), TableOptions()), track=track)
    assert result["readings_stored"] == 6
    return len(turns)


@pytest.fixture(params=["again under the lock", "drafted again"])
def either_way(request, monkeypatch):
    monkeypatch.setattr(drafts, "_BRIEF_S", 60 if "lock" in request.param else 0)


def before_it_is_written(monkeypatch, *steps):
    """One step for each draft."""
    find, waiting = drafts._find_difference, list(steps)
    monkeypatch.setattr(drafts, "_find_difference", lambda *given: (find(*given), waiting and waiting.pop(0)()))


def test_another_devices_post_does_not_wait_and_sees_nothing_of_the_import_yet(api, context):
    def meanwhile():
        api.feed("other", decline(3))
        assert [each["id"] for each in api.get("devices")["items"]] == ["other"]

    api.device("other")
    assert import_while(context, meanwhile) == 1
    assert [len(api.history(name)) for name in ("a", "b", "other")] == [3, 3, 3]


def test_a_trip_posted_meanwhile_is_kept_with_the_import(api, context, either_way):
    api.device("a")
    assert import_while(context, lambda: api.feed("a", [{"surge_count": 9, "alpha": 5}])) == 2
    assert [each["surge_count"] for each in api.history("a")] == [0, 1, 2, 9]
    assert api.get("devices/a/forecast")["status"] == "failed" and len(api.alerts()) == 1


def test_a_device_made_meanwhile_is_kept_with_the_import(api, context, either_way):
    assert import_while(context, lambda: api.device("a", cabinet="C2")) == 2
    assert (api.get("devices/a")["cabinet"], api.get("devices/a")["site"]) == ("C2", "North")
    assert len(api.get("events", device_id="a", kind="device.created")["items"]) == 1


def test_a_parts_limit_changed_meanwhile_judges_the_import(api, context):
    api.device("a", part_number="P")
    assert import_while(context, lambda: api.call("PUT", "parts/P", {"alpha_end_of_life": 49})) == 2
    assert api.get("devices/a/forecast")["status"] == "failed"


def test_the_second_draft_holds_its_own_devices_and_no_others(api, context, monkeypatch):
    def outcomes(count):
        posts = [Incoming(name, ReadingIn(surge_count=count, alpha=40)) for name in ("a", "other")]
        return [type(each) for each in ingest(context, posts)]

    def while_held():
        seen.extend([*outcomes(8), api.http.put("/v1/devices/a", json={"slot": "1"}).status_code])

    seen = []
    for name in ("a", "other"):
        api.device(name)
    monkeypatch.setattr(drafts, "_BRIEF_S", 0)
    before_it_is_written(monkeypatch, lambda: outcomes(7), while_held)
    assert api.upload(FILE).is_success and seen == [DeviceBusy, IngestResult, 503]
    assert outcomes(9) == [IngestResult, IngestResult] and [each["surge_count"] for each in api.history("a")] == [
        0,
        1,
        2,
        7,
        9,
    ]


@pytest.mark.parametrize("count", [{}, {"surge_count": 7}])
def test_a_reading_that_is_posted_while_its_import_is_undone_stays(api, monkeypatch, either_way, count):
    api.device("a")
    api.post("devices/a/replacements", {"replaced_at": ago(20)})
    api.feed("a", [{"surge_count": 1, "alpha": 45, "measured_at": ago(5)}])
    reading = {"alpha": 44, "measured_at": ago(30), **count}
    done = api.upload(f"device_id,{','.join(reading)}\na,{','.join(map(str, reading.values()))}\n").json()
    before_it_is_written(monkeypatch, lambda: api.post("devices/a/measurements", reading))
    assert api.call("DELETE", f"imports/{done['id']}")["readings_removed"] == 0
    assert len(api.history("a", module="all")) == 2


def test_an_import_notices_that_its_device_was_renamed(api, monkeypatch):
    api.device("a")
    api.post("devices/a/replacements", {"replaced_at": ago(20)})
    before_it_is_written(monkeypatch, lambda: api.post("devices/a/merge", {"into": "b"}))
    answer = api.upload("device_id,module,serial_number,surge_count,alpha\na,1,SN1,,\n")
    assert "a is now b" in answer.text and [each["id"] for each in api.get("devices")["items"]] == ["b"]


def test_a_drafted_merge_and_its_undoing_keep_readings_alerts_and_events(api, monkeypatch):
    def record(name):
        alerts = [each["severity"] for each in api.alerts() if each["device_id"] == name]
        return [each["surge_count"] for each in api.history(name)], alerts

    monkeypatch.setattr(merging, "MANY_READINGS", 0)
    for name, readings in (("a", decline(61)[30:]), ("b", decline(30))):
        api.device(name)
        api.feed(name, readings)
    before = record("a"), record("b")
    merge_id = api.post("devices/a/merge", {"into": "b"})["merge_id"]
    assert record("b") == (list(range(61)), ["failed"]) and api.http.get("/v1/devices/a").status_code == 404
    assert len(api.get("events", device_id="b", kind="device.created")["items"]) == 2
    api.call("DELETE", f"devices/b/merges/{merge_id}")
    assert (record("a"), record("b")) == before


def test_a_temporary_folder_that_cannot_be_used_is_named(api, monkeypatch, tmp_path):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    answer = api.upload(FILE)
    assert answer.status_code == 503 and "TMPDIR" in answer.text


def test_a_webhook_made_meanwhile_hears_of_the_imports_alerts(api, monkeypatch, receiver):
    before_it_is_written(monkeypatch, lambda: api.post("webhooks", {"url": receiver.url}))
    assert api.upload("device_id,surge_count,alpha\na,0,5\n").is_success
    assert len(api.get(f"webhooks/{api.get('webhooks')['items'][0]['id']}/deliveries")["items"]) == 1


def test_a_batch_has_a_result_for_each_item_while_one_device_is_held(api, context, monkeypatch):
    for name in ("a", "other"):
        api.device(name)
    monkeypatch.setattr(context.database, "timeout_s", 0.2)
    with drafts._holding(context.database, lambda _: ["a"], 60):
        batch = api.post("measurements", {"items": [{"device_id": name, "surge_count": 1} for name in ("a", "other")]})
        single = api.http.post("/v1/devices/a/measurements", json={"surge_count": 1})
    assert [each["status"] for each in batch["results"]] == [503, 201]
    assert (single.status_code, single.headers["retry-after"], api.history("a")) == (503, "5", [])
