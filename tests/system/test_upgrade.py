"""What releases 0.1.0 and 0.2.0 stored opens whole. The files were made by those commits: see make.py beside them."""

import gzip
import json
from pathlib import Path

import psycopg
import pytest
from fastapi.testclient import TestClient

from app.gateway import settings as gateway_settings
from app.gateway.mqtt.link import MqttLink
from app.gateway.mqtt.stamps import Arrival
from app.gateway.spool import Spool
from app.server import create_app
from app.services.bundles import refreshing
from app.services.operations import database
from app.services.state.updating import catch_up
from app.settings import Settings
from app.times import now
from tests.support import ROOT, Api, command, waveform

RELEASE = ROOT / "tests/data/release-0.1.0"
SECOND_RELEASE = ROOT / "tests/data/release-0.2.0"


@pytest.fixture
def released(empty_url):
    yield from opened(RELEASE, empty_url)


@pytest.fixture
def second_release(empty_url):
    yield from opened(SECOND_RELEASE, empty_url)


def opened(release, empty_url):
    backend = "sqlite" if empty_url.startswith("sqlite") else "postgresql"
    data = gzip.decompress((release / f"{backend}.gz").read_bytes())
    if backend == "sqlite":
        Path(empty_url.removeprefix("sqlite:///")).write_bytes(data)
    else:
        with psycopg.connect(empty_url.replace("+psycopg", "")) as connection:
            connection.execute("\n".join(line for line in data.decode().split("\n") if not line.startswith("\\")))
    assert command("migrate", url=empty_url).returncode == 0
    said = json.loads(gzip.decompress((release / f"{backend}.json.gz").read_bytes()))
    context = database.open_current(Settings(database_url=empty_url, background_interval_s=60))
    with TestClient(create_app(context), headers={"Authorization": f"Bearer {said['tokens']['admin']}"}) as client:
        yield Api(client), context, said


def holds(new, old):
    """All that was said is said still; more may have been added."""
    if isinstance(old, dict):
        return isinstance(new, dict) and all(
            holds(new.get(key), value) for key, value in old.items() if key != "silent"
        )
    return len(new) == len(old) and all(map(holds, new, old)) if isinstance(old, list) else new == old


def test_every_answer_is_as_it_was(released):
    api, _, said = released
    for path, items in said["answers"].items():
        found = api.get(path)["items"]
        if path == "models":  # the shipped ones belong to the release
            items, found = ([each for each in some if not each["shipped"]] for some in (items, found))
        assert items or "replacements" in path
        assert holds(found, items), path
    diagnosis = api.get("devices/line2.inverter/diagnoses")["items"][0]
    assert diagnosis["findings"] == [{"code": "text", "values": {"text": each}} for each in diagnosis["reasons"]] != []
    assert api.get(f"devices/line2.inverter/waveforms/{diagnosis['id']}")["channels"] == waveform("T1T2")["channels"]
    assert (
        api.http.post("/v1/devices/line2.inverter/waveforms", json=waveform("T1T2", event_id="e1")).status_code == 200
    )
    for device in api.get("devices")["items"]:
        assert api.http.get(f"/devices/{device['id']}").status_code == 200


def test_tokens_keep_their_reach(released):
    api, _, said = released
    answers = {
        name: api.http.get("/v1/devices", headers={"Authorization": f"Bearer {token}"})
        for name, token in said["tokens"].items()
    }
    assert (len(answers["admin"].json()["items"]), len(answers["viewer"].json()["items"])) == (5, 3)
    assert answers["revoked"].status_code == 401


def test_the_refresh_keeps_alerts_with_their_handling_and_the_users_bundle_says_the_same(released):
    api, context, said = released
    stale = refreshing.devices_under_other_policy(context)
    assert len(stale) == 5
    catch_up(context, stale)
    kept = ("id", "severity", "acknowledged_at", "acknowledged_by", "shelved_until", "note", "closed_at")
    before, after = (
        {each["id"]: [each[name] for name in kept] for each in alerts}
        for alerts in (said["answers"]["alerts?state=all"], api.alerts(state="all"))
    )
    assert after == before
    (own,) = (each["forecast"] for each in said["answers"]["devices"] if each["id"] == "line1.own")
    forecast = api.get("devices/line1.own/forecast")
    assert [forecast[name] for name in ("model", "remaining_surges", "next_alpha")] == [
        own[name] for name in ("model", "remaining_surges", "next_alpha")
    ]
    assert command("forecast", ROOT / "examples/history.csv", "--model", RELEASE / "bundle").returncode == 0


def test_old_work_can_be_seen_and_corrected(released):
    api, _, _ = released
    kinds = [each["kind"] for each in api.get("events", device_id="line1.replaced")["items"]]
    assert kinds == ["reading.voided", "replacement.undone", "replacement.recorded", "replacement.recorded"]
    assert [(each["part_number"], each["batch"]) for each in api.get("devices/line1.replaced/modules")["items"]] == [
        ("P", "B7"),
        ("P", "B7"),
    ]
    api.call("DELETE", f"devices/line2.inverter/repairs/{api.get('devices/line2.inverter/repairs')['items'][0]['id']}")
    (alert,) = api.alerts(device_id="line2.inverter")
    assert alert["note"] == "seen line2.inverter"


def test_every_answer_of_0_2_0_is_as_it_was_and_the_refresh_finds_the_trip_that_it_lost(second_release):
    api, context, said = second_release
    for path, items in said["answers"].items():
        assert holds(api.get(path)["items"], items), path
    handled = {(each["id"], each["note"]) for each in api.alerts() if each["cause"] != "silent"}
    assert len(handled) == 2 and api.get("devices/line1.lost_trip")["status"] == "ok"
    catch_up(context, refreshing.devices_under_other_policy(context))
    assert handled <= {(each["id"], each["note"]) for each in api.alerts()}
    new = {each["device_id"]: each["severity"] for each in api.alerts() if (each["id"], each["note"]) not in handled}
    # The alpha of line1.listed fell by 9 in its first month, years ago, and today's field model makes that due.
    assert new == {"line1.lost_trip": "failed", "line1.listed": "replace"}


def test_the_imports_and_the_merge_of_0_2_0_can_be_undone(second_release):
    api, _, _ = second_release
    for done in api.get("imports")["items"]:
        api.call("DELETE", f"imports/{done['id']}")
    listed = api.get("devices/line1.listed")
    assert [listed[name] for name in ("site", "cabinet", "slot", "module", "part_number")] == [
        "South",
        None,
        "7",
        1,
        None,
    ]
    assert (
        api.history("line1.listed", module="all") == [] and api.http.get("/v1/devices/line1.spare").status_code == 404
    )
    api.call("DELETE", f"devices/line1.kept/merges/{api.get('devices/line1.kept/merges')['items'][0]['id']}")
    assert [len(api.history(name)) for name in ("line1.kept", "line1.typo")] == [5, 59]
    assert [each["note"] for each in api.alerts(device_id="line1.typo")] == ["seen line1.kept"]


def test_a_spool_of_0_2_0_keeps_its_entries_and_what_it_set_aside_is_now_read(tmp_path):
    (tmp_path / "gateway.db").write_bytes(gzip.decompress((SECOND_RELEASE / "spool.gz").read_bytes()))
    (file := tmp_path / "g.toml").write_text(
        '[service]\nurl = "http://127.0.0.1:9"\n[[mqtt]]\nurl = "mqtt://127.0.0.1:9"\ntopic = "spd/{device_id}"'
    )
    spool = Spool(tmp_path / "gateway.db")
    arrivals = MqttLink(gateway_settings.load(file).mqtt, spool).arrivals
    with spool.adding() as session:
        (queued,), (aside,) = session.oldest("queued", 9), session.oldest("aside", 9)
        (trip,) = arrivals.read_again(session, aside)
        assert arrivals.keep(session, Arrival("spd/a", b'{"surge_count":6}', now(), 3)) == "kept"
    assert [json.loads(each.body).get("disconnected") for each in (queued, trip)] == [None, True]
