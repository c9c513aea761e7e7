"""What the report for the repair shop says, and which capture it rests on."""

import re

import pytest

from app.services.inverters import rediagnosing
from tests.support import Api, day, waveform

pytestmark = pytest.mark.only("sqlite")
CURRENTS = ("i_a", "i_b", "i_c")


@pytest.fixture
def api(client):
    """In this process, since no browser is needed."""
    return Api(client)


def post(api, label, topology="two_level", **fields):
    return api.post("devices/i/waveforms", waveform(label, CURRENTS, topology, **fields))["id"]


def report(api, capture=None):
    return api.http.get("/devices/i/report", params={"capture": capture} if capture else {}).text


def test_the_evidence_stands_apart_from_the_caveats(api):
    api.device("i", "inverter")
    fault = post(api, "T1")
    post(api, "healthy")
    evidence, caveats = report(api).split("<h3>Why it was named</h3>")[1].split("<h3>Notes and caveats</h3>")
    assert "which needs T1" in evidence and "which needs T1" not in caveats
    assert "may come and go" in caveats and "may come and go" not in evidence
    assert "Why it was named" in api.http.get(f"/devices/i?capture={fault}").text


def test_faults_that_add_up_are_listed_each_with_its_evidence(api):
    api.device("i", "inverter")
    for label in ("T1", "T4", "T5"):
        post(api, label)
    text = report(api)
    assert "<h2>T1, T4 and T5 open</h2>" in text and "have shown T1, T4 and T5 open" in text
    assert sorted(re.findall(r"which needs (T\d)", text)) == ["T1", "T4", "T5"]


def test_a_clamp_diode_that_a_person_has_named_heads_the_report(api):
    api.device("i", "inverter", topology="npc")
    api.call("PUT", f"devices/i/diagnoses/{post(api, 'healthy', 'npc')}/label", {"label": "Da1"})
    assert "<h2>clamp diode Da1 open</h2>" in report(api)


def test_it_rests_on_the_capture_that_the_status_rests_on(api):
    api.device("i", "inverter")
    post(api, "healthy", captured_at=day(0))
    dead = {"sample_rate_hz": 3200, "channels": {name: [0] * 640 for name in CURRENTS}, "captured_at": day(9)}
    last = api.post("devices/i/waveforms", dead)["id"]
    assert "not being watched" in report(api) and f"Its id is {last}" in report(api)


def test_a_capture_that_waits_is_drawn_on_the_new_bridge(api, monkeypatch):
    api.device("i", "inverter")
    fault = post(api, "T1")
    monkeypatch.setattr(rediagnosing, "_LONGEST_S", 0)
    api.device("i", "inverter", topology="npc")
    text = report(api, fault)
    assert 'data-topology="npc"' in text
    assert "waits to be diagnosed again" in text
    assert "T1 open" not in text
