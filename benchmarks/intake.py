"""Imports, posts and batches, beside an older checkout: python -m benchmarks.intake PATH [POSITIONS]

Each checkout imports the same simulated fleet with its command, and then serves it with one worker. Posts and batches
are timed until every forecast is current. Three readings in four are heartbeats.
"""

import argparse
import subprocess
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from app.services.context import Context
from app.settings import Settings
from app.storage import devices
from app.storage.database import chunks
from app.times import iso, now
from benchmarks.load import request, run_load
from benchmarks.older import PROGRAM, THIS_CHECKOUT, environment_for, older_checkout, write_fleet
from benchmarks.rig import Server, folder_on_disk, postgres_answers, scratch_database
from benchmarks.speed import BATCH, CONNECTIONS, STORE_ONLY, Terminals
from training.field.fleet import SimulatedFleet
from training.tables import print_table

_POSTS, _BATCHES = 3200, 32
_MINIMAL = "Prefer: return=minimal\r\n"


class _Work(NamedTuple):
    is_batch: bool
    headers: str


_WORK = {
    "single posts": _Work(False, ""),
    "single posts, minimal": _Work(False, _MINIMAL),
    "batches of 500": _Work(True, ""),
    "batches of 500, minimal": _Work(True, _MINIMAL),
}


class _Installation:
    def __init__(self, checkout: Path, url: str, fleet: SimulatedFleet) -> None:
        self.url, self.environment = url, environment_for(checkout) | {"SURGEWATCH_DATABASE_URL": url}
        self.command("migrate")
        self.token = self.command("token", "create", "--role", "admin").split()[-1]
        self._latest = {row["device_id"]: {"surge_count": 0, "alpha": 45.0} for row in fleet.devices}
        for row in fleet.history:
            self._latest[row["device_id"]] |= {name: row[name] for name in ("surge_count", "alpha") if row.get(name)}
        self._turns: dict[str, int] = defaultdict(int)

    def command(self, *arguments: str) -> str:
        return subprocess.run(
            [*PROGRAM, *arguments], env=self.environment, check=True, capture_output=True, text=True
        ).stdout

    def seconds_to_import(self, file: Path) -> float:
        start = time.perf_counter()
        self.command("import", str(file))
        return time.perf_counter() - start

    def _reading(self, key: str) -> dict[str, Any]:
        self._turns[key] += 1
        self._latest[key]["surge_count"] += self._turns[key] % 4 == 0
        return {**self._latest[key], "measured_at": iso(now())}

    def requests(self, work: _Work) -> list[list[bytes]]:
        """Each connection has its own devices, so that their readings stay in order."""
        connections, readings = (2, _BATCHES * BATCH) if work.is_batch else (CONNECTIONS, _POSTS)
        found = []
        for share in (list(self._latest)[k::connections] for k in range(connections)):
            turns = [share[k % len(share)] for k in range(readings // connections)]
            if work.is_batch:
                items = [{"device_id": key, **self._reading(key)} for key in turns]
                bodies = [("/v1/measurements", {"items": some}) for some in chunks(items, BATCH)]
            else:
                bodies = [(f"/v1/devices/{key}/measurements", self._reading(key)) for key in turns]
            found.append([request("POST", path, self.token, body, work.headers) for path, body in bodies])
        return found


def _rate(installation: _Installation, server: Server, work: _Work, watched: Context | None) -> float:
    """Readings a second. The older checkout answers only when its forecasts are current, so it is not watched."""
    requests, start = installation.requests(work), time.perf_counter()
    expected, each = (b'"status":201', BATCH) if work.is_batch else (b"HTTP/1.1 201", 1)
    run_load(server.port, requests, expected, each)
    while watched:
        with watched.database.read() as connection:
            if not devices.stale_ids(connection):
                break
        time.sleep(0.03)
    return each * sum(map(len, requests)) / (time.perf_counter() - start)


def _compare(
    older: Path, backend: str, folder: Path, fleet: SimulatedFleet, files: list[Path], rounds: int
) -> Iterator[list[str]]:
    with ExitStack() as stack:
        *urls, bare_url = (stack.enter_context(scratch_database(backend, folder)) for _ in range(3))
        both = [_Installation(path, url, fleet) for path, url in zip((older, THIS_CHECKOUT), urls, strict=True)]
        seconds = [[each.seconds_to_import(file) for each in both] for file in files[:-1]]
        old, new = (len(fleet.history) / sum(taken) for taken in zip(*seconds[1::2], strict=True))
        yield ["import of the history", f"{old:.0f} rows/s", f"{new:.0f} rows/s", f"{new / old:.1f}"]
        for each in both:
            each.command("model", "learn")  # else the servers would learn while they are timed
        serve = (*PROGRAM, "serve")
        servers = [stack.enter_context(Server(each.url, folder / "log", serve, each.environment)) for each in both]
        bare, terminals = stack.enter_context(Server(bare_url, folder / "log", STORE_ONLY)), Terminals()
        watched = Context.open(Settings(database_url=urls[1]))
        stack.callback(watched.database.close)
        rates: dict[tuple[str, int], list[float]] = defaultdict(list)
        yardsticks = []
        for _ in range(rounds):  # they take turns, so that a busy moment slows all
            posts = [terminals.posts([str(k)], _POSTS // CONNECTIONS, "") for k in range(CONNECTIONS)]
            yardsticks.append(run_load(bare.port, posts, b" 201 ").per_second)
            for name, work in _WORK.items():
                for k, context in enumerate((None, watched)):
                    rates[name, k].append(_rate(both[k], servers[k], work, context))
        yardstick = median(yardsticks)
        for name in _WORK:
            old, new = (median(rates[name, k]) / yardstick for k in (0, 1))
            yield [f"{name} / store-only", f"{old:.1f} x", f"{new:.1f} x", f"{new / old:.1f}"]
        yield ["store-only", "", f"{yardstick:.0f}/s", ""]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("older", type=older_checkout)
    parser.add_argument("positions", type=int, nargs="?", default=1000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--database", choices=["sqlite", "postgresql"])
    given = parser.parse_args()
    with folder_on_disk() as folder:
        fleet, files = write_fleet(given.positions, Path(folder))
        for backend in [given.database] if given.database else ["sqlite", *["postgresql"] * postgres_answers()]:
            rows = list(_compare(given.older, backend, Path(folder), fleet, files, given.rounds))
            print_table(f"{backend}, median of {given.rounds}", ["work", "older", "this", "times faster"], rows)


if __name__ == "__main__":
    main()
