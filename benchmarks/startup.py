"""How soon the commands answer, beside an older checkout: python -m benchmarks.startup PATH_OF_CHECKOUT"""

import argparse
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.older import PROGRAM, THIS_CHECKOUT, environment_for, older_checkout
from training.tables import print_table

_COMMANDS, _ROUNDS = ("--help", "token list"), 11


def _seconds(checkout: Path, command: str, folder: Path) -> float:
    """Time one run of a checkout's command, on the database in a folder."""
    environment = environment_for(checkout) | {"PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
    program = [*PROGRAM, *command.split()]
    start = time.perf_counter()
    subprocess.run(program, cwd=folder, env=environment, check=True, capture_output=True)
    return time.perf_counter() - start


def _compare(older: Path, command: str) -> list[str]:
    with tempfile.TemporaryDirectory() as old_folder, tempfile.TemporaryDirectory() as new_folder:
        # They take turns, so that a busy moment slows both. The first round writes the bytecode and the database.
        _, *rounds = (
            (_seconds(older, command, Path(old_folder)), _seconds(THIS_CHECKOUT, command, Path(new_folder)))
            for _ in range(1 + _ROUNDS)
        )
    before, now = map(statistics.median, zip(*rounds, strict=True))
    return [f"surgewatch {command}", f"{before:.2f} s", f"{now:.2f} s", f"{before / now:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("older", type=older_checkout)
    older = parser.parse_args().older
    rows = [_compare(older, command) for command in _COMMANDS]
    print_table(f"Start-up, median of {_ROUNDS} runs", ["command", "older", "this", "times faster"], rows)


if __name__ == "__main__":
    main()
