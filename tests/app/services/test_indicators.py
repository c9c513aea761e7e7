"""An inverter is watched between faults by its indicators."""

from itertools import count

import numpy as np
import pytest

from app.services.access.principals import COMMAND_LINE
from app.services.inverters.trends import indicator_series
from tests.support import ago, waveform


@pytest.fixture
def post(api):
    """Posts currents with a fifth harmonic, each an hour after the last, and returns the answer."""
    api.device("i", "inverter")
    hours = count()

    def send(thd=0.02, hertz=50, amperes=100, names=("i_a", "i_b", "i_c")):
        angles = 2 * np.pi * (np.arange(640) / 64 - np.arange(3)[:, None] / 3)
        rows = amperes * (np.sin(angles) + thd * np.sin(5 * angles))
        body = {"sample_rate_hz": 64 * hertz, "channels": dict(zip(names, rows.tolist(), strict=False))}
        return api.post("devices/i/waveforms", body | {"captured_at": ago(5 - next(hours) / 24)})

    return send


def status(api):
    return api.get("devices/i")["status"]


def test_a_lasting_rise_is_watched_until_it_ends(api, post):
    for amperes in (100, 60, 140):
        post(amperes=amperes)
    assert status(api) == "ok"
    said = "the distortion (THD) of the currents has risen from 2.0% to 9.0%, at 50 Hz"
    assert said in post(0.09)["diagnosis"]["reasons"]
    for _ in range(25):
        post(0.09)
    device = api.get("devices/i")
    assert (device["status"], device["diagnosis"]["label"], api.alerts()) == ("watch", "healthy", [])
    assert device["diagnosis"]["reasons"][0] == said
    post()
    assert status(api) == "ok"


def test_another_speed_or_idling_neither_raises_nor_clears(api, post):
    for _ in range(3):
        post()
    post(0.09, hertz=30)
    post(0.09, amperes=5)
    assert status(api) == "ok"
    raised = post(0.09, hertz=52)
    for _ in range(4):
        post(hertz=80)
    post(amperes=5)
    assert status(api) == "watch"
    api.post(f"devices/i/diagnoses/{raised['id']}/void")
    assert status(api) == "ok"


def test_a_repair_starts_a_new_baseline_and_its_undo_brings_the_old_one_back(api, post):
    for thd in (0.02, 0.02, 0.02, 0.09):
        last = post(thd)
    repair = api.post("devices/i/repairs", {"repaired_at": ago(5 - 3.5 / 24)})
    assert last["captured_at"] < repair["repaired_at"]
    for _ in range(5):
        post(0.09)
    assert status(api) == "ok"
    api.call("DELETE", f"devices/i/repairs/{repair['id']}")
    assert status(api) == "watch"


def test_voided_and_unsound_captures_are_no_baseline(api, post, context):
    first, second, third = (post(0.09)["id"] for _ in range(3))
    for thd in (0.02, 0.02, 0.02, 0.08):
        last = post(thd)
    assert status(api) == "ok"
    api.post(f"devices/i/diagnoses/{first}/void")
    for key in (second, third):
        api.call("PUT", f"devices/i/diagnoses/{key}/label", {"label": "other"})
    assert status(api) == "watch"
    series = indicator_series(context, COMMAND_LINE, "i")
    assert [round(each["indicators"]["currents"]["thd"], 2) for each in series] == [0.09, 0.09, 0.02, 0.02, 0.02, 0.08]
    assert (series[-1]["id"], series[-1]["at"]) == (last["id"], last["captured_at"])


def test_a_fault_outranks_the_indicators(api, post):
    for thd in (0.02, 0.02, 0.02, 0.09):
        post(thd)
    api.post("devices/i/waveforms", waveform("T1"))
    assert status(api) == "failed"


def test_a_converter_without_a_classifier_is_ok_only_once_it_has_a_baseline(api, post):
    api.device("i", "inverter", topology="other")
    seen = []
    for thd in (0.24, 0.24, 0.24, 0.25, 0.4):
        answer = post(thd, names=("i_a",))["diagnosis"]
        device = api.get("devices/i")
        seen.append((device["status"], device["diagnosis"]["findings"][0]["code"]))
    assert seen == [*[("unknown", "no_baseline")] * 3, ("ok", "indicators_steady"), ("watch", "indicator_moved")]
    assert (answer["outcome"], answer["label"], answer["model"]) == ("unclassified", None, None)
    assert "the distortion (THD) of the currents is 40%, which is high" in " ".join(answer["reasons"])


def test_an_inverter_that_is_watched_for_a_rise_is_not_headed_healthy(api, post):
    for thd in (0.02, 0.02, 0.02, 0.09):
        post(thd)
    for page in ("/", "/devices/i/report"):
        assert "no open switch, but indicators have risen" in api.http.get(page).text
