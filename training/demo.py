"""A simulated railway line, fed through the real ingestion path into a throw-away database."""

import os
import signal
import sys
import tempfile
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

import numpy as np
import typer

from app import server
from app.cli.common import run
from app.inverter.capture import CURRENTS, LINE_VOLTAGES, Capture
from app.progress import progress
from app.schemas.devices import DeviceIn
from app.schemas.modules import ReplacementIn
from app.schemas.readings import ReadingIn
from app.services.access import tokens
from app.services.access.principals import COMMAND_LINE
from app.services.context import Context
from app.services.fleet import editing
from app.services.inverters import captures
from app.services.inverters.submissions import Submission
from app.services.operations import database
from app.services.varistors import replacements
from app.services.varistors.storing import Incoming, ingest
from app.settings import Settings
from app.varistor.reading import Reading
from training.inverter.recorder import with_sensor_errors
from training.inverter.simulator import ideal_drives, simulate
from training.varistor.simulator import Fleet, simulate_run

# (id, name, surges a year)
_SITES = (
    ("north", "North Junction", 22),
    ("ridge", "Ridge Tunnel", 40),
    ("river", "River Bridge", 15),
    ("depot", "East Depot", 9),
)
_PARTS = ("SPD-180-20", "SPD-275-40", "SPD-385-40")
_FLEET = Fleet(lives=(60, 500), alpha_new=(40, 70), noise=(0.005, 0.02), wild_reading=0.03, mid_life=0.03)
_INVERTERS = ("healthy", "T1T4", "healthy", "healthy", "T3", "healthy", "dead probe", "healthy")


def build_demo(context: Context, modules: int = 320, seed: int = 7) -> None:
    rng = np.random.default_rng(seed)
    for number in progress(range(modules), modules, "Simulating the line"):
        _add_varistor(context, rng, number)
    for number, condition in enumerate(_INVERTERS):
        _add_inverter(context, rng, number, condition)


def _add_device(context: Context, number: int, name: str, **fields: Any) -> str:
    key, site, _ = _SITES[number % len(_SITES)]
    device_id = f"simulated.{key}.{name}"
    editing.put_device(context, COMMAND_LINE, device_id, DeviceIn(site=f"{site} (simulated)", **fields))
    return device_id


def _add_varistor(context: Context, rng: np.random.Generator, number: int) -> None:
    cabinet, slot = divmod(number // len(_SITES), 40)
    place = {"cabinet": f"C{cabinet + 1}", "slot": f"{slot + 1:02}", "part_number": _PARTS[slot % len(_PARTS)]}
    device_id = _add_device(context, number, f"c{cabinet + 1}-{slot + 1:02}", kind="varistor", **place)
    lives = []
    for used in [1.0] * (rng.random() < 0.15) + [min(1.0, 1.12 * rng.beta(1.1, 2.0))]:
        readings = simulate_run(rng, _FLEET, device_id, str(rng.choice(_FLEET.shapes))).readings
        lives.append(readings[: max(1, round(used * len(readings)))])
    surges = np.cumsum([0] + [life[-1].surge_count + 1 for life in lives])
    # Surges come in storms of about three, minutes apart.
    gaps = np.where(
        rng.random(surges[-1]) < 1 / 3, rng.exponential(3 * 365 / _SITES[number % len(_SITES)][2], surges[-1]), 0.002
    )
    ago = np.cumsum(gaps[::-1])[::-1]
    times = [datetime.now(UTC) - timedelta(days=days) for days in ago * min(1, 20 * 365 / ago[0]) + rng.uniform(0, 20)]
    items = []
    for module, (start, life) in enumerate(zip(surges, lives, strict=False)):
        if module:
            replaced_at = times[start] - (times[start] - times[start - 1]) / 2
            replacements.record_replacement(context, COMMAND_LINE, device_id, ReplacementIn(replaced_at=replaced_at))
        items += [
            Incoming(device_id, _posted(each, times[start + each.surge_count], each is life[-1])) for each in life
        ]
    ingest(context, items)


def _posted(reading: Reading, time: datetime, as_sweep: bool) -> ReadingIn:
    names = ("surge_count", "alpha", "u_1ma_v", "leakage_ua", "peak_current_ka", "temperature_c", "disconnected")
    fields: dict[str, Any] = {
        name: round(value, 3) if isinstance(value := getattr(reading, name), float) else value for name in names
    }
    if as_sweep and reading.u_1ma_v:
        voltage = (
            reading.u_1ma_v * np.linspace(0.5, 100 ** (1 / fields["alpha"]), 200)[[0, 40, 80, *range(110, 200, 3)]]
        )
        current = 1e-3 * (voltage / reading.u_1ma_v) ** fields.pop("alpha") + voltage / 5e8
        fields["sweep"] = {"voltage_v": voltage.tolist(), "current_a": current.tolist()}
    return ReadingIn(measured_at=time, **fields)


def _add_inverter(context: Context, rng: np.random.Generator, number: int, condition: str) -> None:
    unit = number // len(_SITES) + 1
    device_id = _add_device(
        context, number, f"inv{unit}", kind="inverter", cabinet="P1", slot=str(unit), part_number="INV-55K"
    )
    runs = simulate(ideal_drives(2, 0.55), ["healthy", condition], periods=6, settle=0.5, fault_at=2.3)
    first, names = (3, CURRENTS) if unit == 2 else (0, LINE_VOLTAGES)
    for days_ago, simulated in ((9, runs[0]), (5, runs[0]), (1, runs[1])):
        rows = simulated[first : first + 3].reshape(3, -1, 32).mean(axis=2) * (200 if first else 750)
        rows[1] *= not (condition == "dead probe" and days_ago == 1)
        capture = Capture(2400, dict(zip(names, with_sensor_errors(rng, rows).round(2), strict=True)))
        submission = Submission(capture, datetime.now(UTC) - timedelta(days=days_ago))
        captures.post_capture(context, COMMAND_LINE, device_id, submission)


def main(port: Annotated[int, typer.Option()] = 8000) -> None:
    """Serve a simulated fleet from a database that is deleted afterwards."""
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())  # uvicorn passes the signal on, and the folder must still go
    with tempfile.TemporaryDirectory(prefix="surgewatch-demo-") as folder:
        os.environ["SURGEWATCH_DATABASE_URL"] = f"sqlite:///{folder}/demo.db"
        context = database.open_current(Settings())
        build_demo(context)
        token = tokens.create_token(context, "admin", name="demo")
        print(f"A simulated fleet is at http://127.0.0.1:{port}/ ; sign in with\n{token}", flush=True)
        context.database.close()
        server.serve(context.settings, "127.0.0.1", port, workers=1)


if __name__ == "__main__":
    run(lambda: typer.run(main))
