"""Learning, the backtest and three pages, beside an older checkout: python -m benchmarks.outcomes PATH [POSITIONS]

The older checkout imports a simulated fleet, and this one upgrades a copy of its database. Each use case is timed in a
process that has already started, and both checkouts must give the same answer.
"""

import argparse
import json
import os
import subprocess
import sys
from collections.abc import Iterator
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any, NamedTuple

from app.times import DAY, iso, now
from benchmarks.rig import folder_on_disk, postgres_answers, scratch_database
from training.field.fleet import SimulatedFleet, simulate_fleet
from training.tables import print_table

_THIS_CHECKOUT = Path(__file__).parents[1]
_READINGS_A_POSITION = 75
_WORK = ("model learn", "backtest", "Track record", "a part's page", "Report")
# This runs in either checkout, so it uses only names that both have. It answers each line with a `_Run`.
_WORKER = """
import json, sys, time
from dataclasses import asdict
from pathlib import Path
from app.formats.tables.history import read_fleet_file
from app.formats.tables.table import TableOptions
from app.schemas.reports import ReportQuery
from app.services.access.principals import COMMAND_LINE as WHO
from app.services.bundles import refreshing
from app.services.fleet import reporting
from app.services.imports import importing
from app.services.operations import database
from app.services.outcomes import checking, learning, survival
from app.settings import Settings

answers, sys.stdout = sys.stdout, sys.stderr
settings, year_ago = Settings(database_url=sys.argv[1]), int(sys.argv[2])
database.migrate(settings)
context = database.open_current(settings)
work = {
    "import": lambda path: importing.import_file(
        context, WHO, read_fleet_file(Path(path).read_bytes(), TableOptions())
    ),
    "model learn": lambda: (asdict(learning.learn_now(context)), refreshing.refresh_all(context))[0],
    "backtest": lambda: checking.backtest(context, year_ago),
    "Track record": lambda: checking.kept_record(context, WHO),
    "a part's page": lambda: survival.part_survival(context, WHO, "SPD-180-20"),
    "Report": lambda: reporting.report(context, WHO, ReportQuery(since=sys.argv[3])),
}
for name, *arguments in map(json.loads, sys.stdin):
    start, used = time.perf_counter(), time.process_time()
    result = work[name](*arguments)
    seconds, used = time.perf_counter() - start, time.process_time() - used
    print(json.dumps([seconds, used, result], default=str), file=answers, flush=True)
"""


class _Run(NamedTuple):
    seconds: float
    processor_seconds: float  # which a busy machine changes less, but which leave out PostgreSQL's own work
    result: Any


class _Checkout:
    """A process that runs one checkout's use cases on a database."""

    def __init__(self, path: Path, url: str, folder: Path, year_ago: int) -> None:
        environment = {name: value for name, value in os.environ.items() if not name.startswith("SURGEWATCH_")}
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", _WORKER, url, str(year_ago), iso(year_ago)],
            cwd=folder,
            env=environment | {"PYTHONPATH": str(path)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def run(self, *request: str) -> _Run:
        assert self.process.stdin and self.process.stdout
        print(json.dumps(request), file=self.process.stdin, flush=True)
        return _Run(*json.loads(self.process.stdout.readline()))


def _add_heartbeats(fleet: SimulatedFleet, positions: int) -> None:
    """Repeat terminals' readings a second apart, until the fleet has its number of readings."""
    counted = [row for row in fleet.history if row["surge_count"] is not None]
    for k in range(_READINGS_A_POSITION * positions - len(fleet.history)):
        row = counted[k * 7919 % len(counted)]  # a prime step spreads them over the fleet
        time = datetime.fromisoformat(row["measured_at"]) + timedelta(seconds=1 + k // len(counted))
        fleet.history.append(row | {"measured_at": time.isoformat(), "peak_current_ka": None})


def _write_files(positions: int, folder: Path) -> list[Path]:
    """Write the fleet as files that are small enough for the older checkout. The last has one more reading for each."""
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
    return files


def _compare(older: Path, backend: str, folder: Path, files: list[Path], count: int) -> Iterator[list[str]]:
    year_ago = now() - 365 * DAY
    with scratch_database(backend, folder) as old_url:
        with (loader := _Checkout(older, old_url, folder, year_ago)).process:
            for file in files[:-1]:
                loader.run("import", str(file))
        with (
            scratch_database(backend, folder, old_url) as new_url,
            (old := _Checkout(older, old_url, folder, year_ago)).process,
            (new := _Checkout(_THIS_CHECKOUT, new_url, folder, year_ago)).process,
        ):
            # Until it has learnt once, the upgraded database has no stored outcomes.
            unstored = {name: new.run(name).seconds for name in reversed(_WORK)}
            old.run("model learn")  # learning changes alerts, so both must do it at the same points
            for each in (old, new):
                each.run("import", str(files[-1]))
            # These heartbeats are not in the stored outcomes until it has learnt again.
            behind = {name: new.run(name).seconds for name in reversed(_WORK)}
            old.run("model learn")
            for name in _WORK:
                # They take turns, so that a busy moment slows both.
                olds, news = zip(*((old.run(name), new.run(name)) for _ in range(count)), strict=True)
                before, after = (min(each.seconds for each in runs) for runs in (olds, news))
                used_before, used = (min(each.processor_seconds for each in runs) for runs in (olds, news))
                times = (f"{each:.2f} s" for each in (before, unstored[name], behind[name], after))
                ratios = (f"{each:.1f}" for each in (before / after, used_before / used))
                yield [name, *times, *ratios, "yes" if news[-1].result == olds[-1].result else "NO"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("older", type=Path)
    parser.add_argument("positions", type=int, nargs="?", default=1000)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    # With a wrong path, Python would quietly find the installed package instead.
    if not (older := arguments.older.resolve()).joinpath("app/cli/main.py").is_file():
        parser.error("give the path of an older checkout of Surgewatch")
    header = ["work", "older", "this, nothing stored", "a heartbeat behind", "this"]
    header += ["times faster", "in processor time", "same answer"]
    with folder_on_disk() as folder:
        files = _write_files(arguments.positions, Path(folder))
        for backend in ["sqlite", *["postgresql"] * postgres_answers()]:
            rows = list(_compare(older, backend, Path(folder), files, arguments.rounds))
            print_table(f"{backend}, best of {arguments.rounds}", header, rows)


if __name__ == "__main__":
    main()
