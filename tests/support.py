"""Made-up readings and captures, and small helpers."""

import os
import subprocess
import time
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from app.inverter.capture import CURRENTS, LINE_VOLTAGES
from app.inverter.topologies import TOPOLOGIES
from app.times import DAY, iso, now
from benchmarks.outside_data import DATA
from benchmarks.rig import SURGEWATCH
from training.inverter.simulator import ideal_drives, simulate
from training.varistor.impulses import Scope, simulate_impulse

ROOT = Path(__file__).parents[1]
PER_PERIOD, RATE = 64, 3200
_TODAY = now()
needs_outside_data = pytest.mark.skipif(not DATA.is_dir(), reason="the outside test data is absent")


def require(available, what):
    if not available:
        (pytest.fail if os.environ.get("SURGEWATCH_TEST_REQUIRE_ALL") else pytest.skip)(f"needs {what}")


def day(number):
    return (datetime(2024, 1, 1, tzinfo=UTC) + timedelta(days=number)).strftime("%Y-%m-%dT%H:%M:%SZ")


def ago(days):
    return iso(_TODAY - round(days * DAY))


def until_today(readings, days_apart):
    """Forecasts move with the calendar, so a test of days must not rest on fixed dates."""
    return [each | {"measured_at": ago((len(readings) - k) * days_apart)} for k, each in enumerate(readings, 1)]


def decline(count, life=60, days_apart=None):
    """The first readings of a module that falls from 50 to 20 over `life` surges."""
    readings = [{"surge_count": k, "alpha": round(50 - 30 * (k / life) ** 1.5, 3)} for k in range(count)]
    return [each | {"measured_at": day(k * days_apart)} for k, each in enumerate(readings)] if days_apart else readings


@cache
def _bridge(fault_at, topology):
    labels = list(topology.classes[:-1])
    runs = simulate(ideal_drives(len(labels), 0.6), labels, periods=9, settle=1, fault_at=fault_at, topology=topology)
    return dict(zip(labels, runs.reshape(len(labels), 6, 9 * PER_PERIOD, -1).mean(axis=3).astype(float), strict=True))


def bridge(label, names=LINE_VOLTAGES, periods=3, fault_at=-np.inf, topology="two_level"):
    """Simulated channels at 50 Hz, with 1 % of noise."""
    rows = 600 * _bridge(fault_at, TOPOLOGIES[topology])[label][:, : round(periods * PER_PERIOD)]
    rows = rows + np.random.default_rng(0).normal(0, 3, rows.shape)
    return {name: row for name, row in zip((*LINE_VOLTAGES, *CURRENTS), rows, strict=True) if name in names}


def waveform(label, names=LINE_VOLTAGES, topology="two_level", **fields):
    channels = {name: row.round(2).tolist() for name, row in bridge(label, names, topology=topology).items()}
    return {"sample_rate_hz": RATE, "channels": channels, **fields}


def impulse(peak_ka=10, residual_v=1200, **scope):
    """A simulated record of an 8/20 wave, as it is posted."""
    made = simulate_impulse(np.random.default_rng(0), peak_ka, residual_v=residual_v, scope=Scope(**scope))
    channels = {"current_a": made.current_a.tolist(), "voltage_v": made.voltage_v.tolist()}
    return {"sample_rate_hz": made.sample_rate_hz, **channels}


def eventually(check, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.05)
    return result


def command(*arguments, url=None, program=SURGEWATCH):
    environment = os.environ | ({"SURGEWATCH_DATABASE_URL": url} if url else {})
    return subprocess.run([program, *map(str, arguments)], env=environment, capture_output=True, text=True, timeout=500)


class Api:
    """Short ways to say the common calls; each checks that it succeeded."""

    def __init__(self, client):
        self.http = client

    def call(self, method, path, body=None, **options):
        response = self.http.request(method, f"/v1/{path}", json=body, **options)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def get(self, path, **parameters):
        return self.call("GET", path, params=parameters or None)

    def post(self, path, body=None):
        return self.call("POST", path, body)

    def device(self, name, kind="varistor", **fields):
        return self.call("PUT", f"devices/{name}", {"kind": kind, **fields})

    def feed(self, name, readings):
        results = self.post("measurements", {"items": [{"device_id": name, **each} for each in readings]})["results"]
        assert all(result["status"] in (200, 201) for result in results), results
        return results[-1]["forecast"]

    def history(self, name, **parameters):
        return self.get(f"devices/{name}/measurements", **parameters)["items"]

    def alerts(self, **parameters):
        return self.get("alerts", **parameters)["items"]

    def upload(self, text, **fields):
        return self.http.post(
            "/v1/imports", files={"file": text.encode() if isinstance(text, str) else text}, data=fields
        )
