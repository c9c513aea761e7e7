"""The device, its alert, the worklist and the bridge name every switch that stands open, and only those."""

import csv
import re

import pytest

from tests.support import waveform


@pytest.fixture(autouse=True)
def device(api):
    api.device("a", "inverter")


def capture(api, label, *channels):
    return api.post("devices/a/waveforms", waveform(label, *channels))["id"]


def drawn(api, state="open"):
    return re.findall(rf'class="switch {state}" data-switch="(T\d)"', api.http.get("/devices/a").text)


def named(api):
    """The open switches, after a check that every place names the same ones."""
    switches = (api.get("devices/a")["diagnosis"] or {}).get("open_switches", [])
    (row,) = csv.DictReader(api.http.get("/v1/exports/worklist.csv").text.splitlines())
    texts = [row["diagnosis"], "".join(re.findall(r"open: [T\d, ]+", api.http.get("/").text))]
    texts.append("".join(each["message"] for each in api.alerts()))
    assert [sorted(set(re.findall(r"T\d(?!\d)", text))) for text in texts] == [switches] * 3
    assert drawn(api) == switches
    return switches


def test_faults_add_up_until_a_repair(api):
    first = capture(api, "T1")
    capture(api, "T4")
    assert (named(api), api.get("devices/a")["diagnosis"]["category"]) == (["T1", "T4"], "cross")
    for label in ("healthy", "T1"):
        again = capture(api, label)
        assert named(api) == ["T1", "T4"]
    capture(api, "T5")
    assert (named(api), api.get("devices/a")["diagnosis"]["category"]) == (["T1", "T4", "T5"], None)
    for key in (first, again):
        api.post(f"devices/a/diagnoses/{key}/void")
    assert named(api) == ["T4", "T5"]
    api.post("devices/a/repairs")
    assert named(api) == []


def test_a_label_takes_the_place_of_the_models_answer(api):
    path = f"devices/a/diagnoses/{capture(api, 'T1')}/label"
    for label, switches in (("T4", ["T4"]), ("healthy", []), ("other", [])):
        api.call("PUT", path, {"label": label})
        assert named(api) == switches
    api.call("DELETE", path)
    assert named(api) == ["T1"]


def test_a_choice_among_faults_neither_hides_an_open_switch_nor_is_hidden(api):
    capture(api, "T5")
    capture(api, "T1", ("u_ab",))
    diagnosis = api.get("devices/a")["diagnosis"]
    assert (diagnosis["open_switches"], diagnosis["findings"][0]["code"]) == (["T5"], "further_fault")
    assert drawn(api) == ["T5"] and "T1" in drawn(api, "maybe")
    assert api.alerts()[0]["message"].startswith("open switch: T5; a capture also shows one of")
