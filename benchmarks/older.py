"""What the benchmarks share that run beside an older checkout of Surgewatch."""

import argparse
import os
import sys
from datetime import datetime, timedelta
from pathlib import Path

from app.times import DAY, iso, now
from training.field.fleet import SimulatedFleet, simulate_fleet

THIS_CHECKOUT = Path(__file__).parents[1]
PROGRAM = (sys.executable, "-P", "-c", "from app.cli.main import main; main()")  # of the checkout in PYTHONPATH
_READINGS_A_POSITION = 75


def older_checkout(path: str) -> Path:
    """With a wrong path, Python would quietly find the installed package instead."""
    if not Path(path, "app/cli/main.py").is_file():
        raise argparse.ArgumentTypeError("give the path of an older checkout of Surgewatch")
    return Path(path).resolve()


def environment_for(checkout: Path) -> dict[str, str]:
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "SURGEWATCH_"))}
    return inherited | {"PYTHONPATH": str(checkout)}


def _add_heartbeats(fleet: SimulatedFleet, positions: int) -> None:
    """Repeat terminals' readings a second apart, until the fleet has its number of readings."""
    counted = [row for row in fleet.history if row["surge_count"] is not None]
    for k in range(_READINGS_A_POSITION * positions - len(fleet.history)):
        row = counted[k * 7919 % len(counted)]  # a prime step spreads them over the fleet
        time = datetime.fromisoformat(row["measured_at"]) + timedelta(seconds=1 + k // len(counted))
        fleet.history.append(row | {"measured_at": time.isoformat(), "peak_current_ka": None})


def write_fleet(positions: int, folder: Path) -> tuple[SimulatedFleet, list[Path]]:
    """Write a simulated fleet as files that the older checkout can take. The last has one more reading for each."""
    fleet, files = simulate_fleet(positions, now() - DAY, seed=1), list[Path]()
    latest = {row["device_id"]: row for row in fleet.history}.values()
    today = [row | {"measured_at": iso(now()), "peak_current_ka": None} for row in latest if row["measured_at"]]
    _add_heartbeats(fleet, positions)
    for start in range(0, positions, 1000):
        listed = fleet.devices[start : start + 1000]
        ids = {row["device_id"] for row in listed}
        for data in SimulatedFleet(listed, [row for row in fleet.history if row["device_id"] in ids]).files():
            files.append(folder / f"{len(files)}.csv")
            files[-1].write_bytes(data)
    files.append(folder / "heartbeats.csv")
    files[-1].write_bytes(SimulatedFleet(fleet.devices, today).files()[1])
    print(f"{positions:,} positions with {len(fleet.history):,} readings")
    return fleet, files
