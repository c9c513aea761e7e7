from datetime import UTC, datetime, timedelta

import pytest

from app import times
from app.services.background.pruning import prune_waveforms
from tests.recorder_files import comtrade, with_settings
from tests.support import RATE, ROOT, bridge, day, waveform

POST = "/v1/devices/i/waveforms"
SILENCE = {"sample_rate_hz": 3200, "channels": {"u_ab": [0] * 300, "u_bc": [0] * 300}}


@pytest.fixture(autouse=True)
def device(api):
    api.device("i", "inverter")


def post(api, body):
    api.post("devices/i/waveforms", body)
    return api.get("devices/i")["status"]


def test_a_diagnosis_is_stored_with_its_raw_capture(api):
    body = waveform("T1T4")
    answer = api.post("devices/i/waveforms", body)
    expected = {
        "outcome": "fault",
        "label": "T1T4",
        "open_switches": ["T1", "T4"],
        "category": "cross",
        "code": "101001",
    }
    assert expected.items() <= answer["diagnosis"].items()
    assert answer["diagnosis"]["model"]["trained_on"] == "simulated"
    assert answer["diagnosis"].items() <= api.get("devices/i/diagnoses")["items"][0].items()
    assert api.get(f"devices/i/waveforms/{answer['id']}")["channels"] == body["channels"]


def test_a_resend_is_safe(api, client):
    bodies = [waveform("T1", event_id="e"), waveform("T1", event_id="e"), waveform("T2", event_id="e")]
    assert [client.post(POST, json=body).status_code for body in bodies] == [201, 200, 409]
    assert len(api.get("devices/i/diagnoses")["items"]) == 1


def test_status_and_alert_follow_the_captures(api):
    assert post(api, waveform("healthy", ["u_ab"])) == "unknown"
    assert post(api, waveform("T1", ["u_ab"])) == "failed"  # T1 or its twin, but not healthy
    assert post(api, SILENCE) == "failed"
    api.post(f"alerts/{api.alerts()[0]['id']}/acknowledge")
    post(api, waveform("T1T4"))
    assert [(each["message"], each["acknowledged_by"]) for each in api.alerts()] == [("open switch: T1T4", None)]
    for _ in range(5):
        assert (post(api, waveform("healthy")), len(api.alerts())) == ("failed", 1)
    assert "may come and go" in api.get("devices/i")["diagnosis"]["reasons"][0]
    api.post("devices/i/repairs")
    assert (post(api, waveform("healthy")), api.alerts()) == ("ok", [])
    inverted = waveform("healthy")
    inverted["channels"]["u_ab"] = [-value for value in inverted["channels"]["u_ab"]]
    assert post(api, inverted) == "watch"


def test_a_repair_closes_the_fault_and_a_late_capture_does_not_reopen_it(api):
    post(api, waveform("T3", captured_at=day(5)))
    assert post(api, waveform("healthy", captured_at=day(4))) == "failed"
    api.post("devices/i/repairs", {"repaired_at": day(7)})
    assert (post(api, waveform("T3", captured_at=day(6))), api.alerts()) == ("unknown", [])
    assert [each["captured_at"] for each in api.get("devices/i/diagnoses")["items"]] == [day(6), day(5), day(4)]


def test_weeks_without_a_signal_leave_an_inverter_unwatched(api):
    post(api, waveform("healthy", captured_at=day(0)))
    assert [post(api, SILENCE | {"captured_at": day(k)}) for k in (1, 7, 14)] == ["ok", "ok", "unknown"]
    assert api.get("devices/i")["diagnosis"]["reasons"][0].startswith("not being watched")
    assert post(api, waveform("healthy", captured_at=day(15))) == "ok"


def upload_record(api, label, start, zone=None):
    rows = list(zip(*(row.round() for row in bridge(label).values()), strict=True))
    channels = [f"{k},{name},,,V,1,0,0,-9999,9999,1,1,P" for k, name in enumerate(("Uab", "Ubc", "Uca"), 1)]
    stamp = start if isinstance(start, str) else f"{start:%d/%m/%Y,%H:%M:%S}"
    cfg = ["S,D,2013", "3,3A,0D", *channels, "50", "1", f"{RATE},{len(rows)}", stamp, stamp, "ASCII", "1", zone or ""]
    dat = [f"{k},0,{a},{b},{c}" for k, (a, b, c) in enumerate(rows, 1)]
    files = [("file", ("r.cfg", "\n".join(cfg))), ("file", ("r.dat", "\n".join(dat)))]
    return api.call("POST", "devices/i/waveforms/file", files=files)


@pytest.mark.parametrize(
    ("before_repair", "zone", "status", "reason"),
    [
        (timedelta(days=400), None, "unknown", "so it changes no status"),
        (timedelta(hours=5), "0,0", "unknown", "so it changes no status"),
        (timedelta(hours=5), None, "failed", "its clock is in doubt"),
        (timedelta(hours=5), "-6,-6", "failed", "mapped"),
        ("01/01/2000,00:10:00", "0,0", "failed", "its clock is in doubt"),
        ("09/44/2025,00:00:00", None, "failed", "is not valid"),
    ],
)
def test_a_record_counts_by_its_start_time_unless_that_is_in_doubt(api, before_repair, zone, status, reason):
    repaired_at = datetime.now(UTC) - timedelta(days=2)
    api.post("devices/i/repairs", {"repaired_at": repaired_at.isoformat()})
    answer = upload_record(
        api, "T3", before_repair if isinstance(before_repair, str) else repaired_at - before_repair, zone
    )
    assert reason in " ".join(answer["diagnosis"]["reasons"])
    assert (api.get("devices/i")["status"], len(api.alerts())) == (status, status == "failed")


@pytest.mark.parametrize("hours_later", [0.1, 2, 11])
def test_a_repair_ends_the_fault_without_a_zone_that_was_on_record(api, hours_later):
    start = datetime.now(UTC) - timedelta(days=2)
    upload_record(api, "T3", start)
    api.post("devices/i/repairs", {"repaired_at": (start + timedelta(hours=hours_later)).isoformat()})
    assert (api.get("devices/i")["status"], api.alerts()) == ("unknown", [])


@pytest.mark.parametrize(
    ("start", "way_out"),
    [(timedelta(hours=3), "record it with a later time"), ("01/01/2000,00:10:00", "void the capture")],
)
def test_a_fault_that_outlasts_a_repair_says_what_ends_it(api, start, way_out):
    repaired_at = datetime.now(UTC) - timedelta(days=2)
    upload_record(api, "T3", start if isinstance(start, str) else repaired_at + start)
    api.post("devices/i/repairs", {"repaired_at": repaired_at.isoformat()})
    device = api.get("devices/i")
    assert device["status"] == "failed" and way_out in device["diagnosis"]["reasons"][0]
    api.post("devices/i/repairs", {"note": "now"})
    assert api.get("devices/i")["status"] == "unknown"


def test_an_old_healthy_record_shows_its_time_and_clears_nothing(api):
    post(api, waveform("T3"))
    assert upload_record(api, "healthy", "25/03/2020,10:00:00", "+8,+8")["captured_at"] == "2020-03-25T02:00:00Z"
    assert api.get("devices/i")["diagnosis"]["label"] == "T3"


def test_a_clock_that_is_steadily_behind_hides_no_fault(api, monkeypatch):
    present = times.now()
    with monkeypatch.context() as patch:
        patch.setattr(times.time, "time_ns", lambda: 1000 * (present - 3 * times.DAY))
        post(api, waveform("healthy", captured_at=times.iso(present - 103 * times.DAY)))
    api.post("devices/i/repairs", {"repaired_at": times.iso(present - times.DAY)})
    assert post(api, waveform("T3", captured_at=times.iso(present - 100 * times.DAY))) == "failed"


def test_bad_waveforms_store_nothing(api, client):
    samples = waveform("T1")["channels"]["u_ab"]
    cases = [
        ({"u_ab": samples, "u_bc": samples[1:]}, "same length"),
        ({"u_ab": samples[:5]}, "too short"),
        ({"u_ab": []}, "too short"),
        ({"i_a": samples}, "two or three of i_a"),
        ({}, "no channels"),
        ({"u_x": samples}, "channels.u_x"),
        ({"u_ab": [*samples, None]}, "channels.u_ab.192"),
    ]
    for channels, message in cases:
        response = client.post(POST, json={"sample_rate_hz": 3200, "channels": channels})
        assert response.status_code == 422 and message in response.json()["detail"]
    assert api.get("devices/i/diagnoses")["items"] == []


def test_upload_with_and_without_a_mapping(client):
    text = (ROOT / "examples/capture.csv").read_text()
    assert client.post(f"{POST}/file", files={"file": ("c.csv", text)}).json()["diagnosis"]["label"] == "T1T4"
    files = {"file": ("c.csv", text.replace("u_ab,u_bc,u_ca", "CH1,CH2,CH3"))}
    assert "the file has CH1, CH2, CH3" in client.post(f"{POST}/file", files=files).json()["detail"]
    mapped = client.post(
        f"{POST}/file", files=files, data={"channel": ["u_bc=CH1", "u_ca=CH2"], "fundamental_hz": "50"}
    )
    assert mapped.json()["diagnosis"]["label"] == "T3T6"
    assert "c.dat is missing" in client.post(f"{POST}/file", files={"file": ("c.cfg", "x")}).json()["detail"]


def test_pruning_is_off_by_default_and_keeps_diagnoses(api, client, context):
    path = f"{POST}/{api.post('devices/i/waveforms', waveform('T1'))['id']}"
    prune_waveforms(context)
    assert client.get(path).status_code == 200
    context.settings.keep_waveforms_days = 1e-9
    prune_waveforms(context)
    assert client.get(path).status_code == 404
    assert api.get("devices/i/diagnoses")["items"][0]["label"] == "T1"
    assert "pruned" in client.get("/devices/i").text


def test_listing_a_files_channels_needs_no_device_and_stores_nothing(api):
    text = "time,Ia,Ib\n" + "".join(f"{k / 1000},{k % 3},{k % 2}\n" for k in range(9))
    listed = api.call("POST", "devices/new/waveforms/file/channels", files={"file": ("r.csv", text)})
    assert (listed["mapping"], api.get("unknown-devices")["items"]) == ({"i_a": "Ia", "i_b": "Ib"}, [])


@pytest.mark.parametrize(("days", "status"), [(2, "unknown"), (9, "failed")])
def test_a_recorders_file_from_before_a_repair_does_not_reopen_the_fault(api, client, days, status):
    post(api, waveform("T1T4", captured_at=day(1)))
    api.post("devices/i/repairs", {"repaired_at": day(7)})
    data = with_settings(f'"Trigger Time","\'{datetime.fromisoformat(day(days)):%y-%m-%d %H:%M:%S}"')
    answer = client.post(f"{POST}/file", files={"file": ("WAVE0001.CSV", data)})
    assert (answer.status_code, answer.json()["diagnosis"]["label"]) == (201, "T1T4")
    assert api.get("devices/i/diagnoses")["items"][0]["captured_at"] == day(days)
    assert (api.get("devices/i")["status"], bool(api.alerts())) == (status, status == "failed")


def test_a_record_with_its_hdr_and_inf_is_the_same_capture(client):
    def upload(files):
        return client.post(f"{POST}/file", files=[("file", each) for each in files.items()]).status_code

    assert [upload(comtrade() | {"r.HDR": b"a report", "r.inf": b"[Public]"}), upload(comtrade())] == [201, 200]
    assert upload(comtrade() | {"r.csv": b"another recording"}) == 422
