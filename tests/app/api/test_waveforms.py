import pytest

from app.services import background
from tests.support import ROOT, day, waveform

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
    for open_alerts in (1, 1, 0):
        assert (post(api, waveform("healthy")), len(api.alerts())) == ("ok", open_alerts)
    inverted = waveform("healthy")
    inverted["channels"]["u_ab"] = [-value for value in inverted["channels"]["u_ab"]]
    assert post(api, inverted) == "watch"


def test_a_repair_closes_the_fault_and_a_late_capture_does_not_reopen_it(api):
    post(api, waveform("T3", captured_at=day(5)))
    assert post(api, waveform("healthy", captured_at=day(4))) == "failed"
    api.post("devices/i/repairs", {"repaired_at": day(7)})
    assert (post(api, waveform("T3", captured_at=day(6))), api.alerts()) == ("unknown", [])
    assert [each["captured_at"] for each in api.get("devices/i/diagnoses")["items"]] == [day(6), day(5), day(4)]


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
    background.prune_captures(context)
    assert client.get(path).status_code == 200
    context.settings.keep_waveforms_days = 1e-9
    background.prune_captures(context)
    assert client.get(path).status_code == 404
    assert api.get("devices/i/diagnoses")["items"][0]["label"] == "T1"
    assert "pruned" in client.get("/devices/i").text
