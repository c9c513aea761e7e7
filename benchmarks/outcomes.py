"""Learning, the backtest and three pages, beside an older checkout: python -m benchmarks.outcomes PATH [POSITIONS]

The older checkout imports a simulated fleet, and this one upgrades a copy of its database. Each use case is timed in a
process that has already started. The answers differ wherever the checkouts' models or rules do.
"""

import argparse
import json
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from app.times import DAY, iso, now
from benchmarks.older import THIS_CHECKOUT, environment_for, older_checkout, write_fleet
from benchmarks.rig import folder_on_disk, postgres_answers, scratch_database
from training.tables import print_table

_WORK = ("model learn", "backtest", "Track record", "a part's page", "Report")
# This runs in either checkout, so it uses only names that both have. It answers each line with a `_Run`.
_WORKER = """
import json, sys, time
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
    "model learn": lambda: (learning.learn_now(context).failures, refreshing.refresh_all(context))[0],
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
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-c", _WORKER, url, str(year_ago), iso(year_ago)],
            cwd=folder,
            env=environment_for(path),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def run(self, *request: str) -> _Run:
        assert self.process.stdin and self.process.stdout
        print(json.dumps(request), file=self.process.stdin, flush=True)
        return _Run(*json.loads(self.process.stdout.readline()))


def _compare(older: Path, backend: str, folder: Path, files: list[Path], count: int) -> Iterator[list[str]]:
    year_ago = now() - 365 * DAY
    with scratch_database(backend, folder) as old_url:
        with (loader := _Checkout(older, old_url, folder, year_ago)).process:
            for file in files[:-1]:
                loader.run("import", str(file))
        with (
            scratch_database(backend, folder, old_url) as new_url,
            (old := _Checkout(older, old_url, folder, year_ago)).process,
            (new := _Checkout(THIS_CHECKOUT, new_url, folder, year_ago)).process,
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
    parser.add_argument("older", type=older_checkout)
    parser.add_argument("positions", type=int, nargs="?", default=1000)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    header = ["work", "older", "this, nothing stored", "a heartbeat behind", "this"]
    header += ["times faster", "in processor time", "same answer"]
    with folder_on_disk() as folder:
        _, files = write_fleet(arguments.positions, Path(folder))
        for backend in ["sqlite", *["postgresql"] * postgres_answers()]:
            rows = list(_compare(arguments.older, backend, Path(folder), files, arguments.rounds))
            print_table(f"{backend}, best of {arguments.rounds}", header, rows)


if __name__ == "__main__":
    main()
