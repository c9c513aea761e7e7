"""How soon the commands answer, beside an older checkout: python -m benchmarks.startup PATH_OF_CHECKOUT"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from training.tables import print_table

_COMMANDS, _ROUNDS = ("--help", "token list"), 11
_THIS_CHECKOUT = Path(__file__).parents[1]


def _seconds(checkout: Path, command: str, folder: Path) -> float:
    """Time one run of a checkout's command, on the database in a folder."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("PYTHON", "SURGEWATCH_"))}
    environment |= {"PYTHONPATH": str(checkout), "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
    program = [sys.executable, "-c", "from app.cli.main import main; main()", *command.split()]
    start = time.perf_counter()
    subprocess.run(program, cwd=folder, env=environment, check=True, capture_output=True)
    return time.perf_counter() - start


def _compare(older: Path, command: str) -> list[str]:
    with tempfile.TemporaryDirectory() as old_folder, tempfile.TemporaryDirectory() as new_folder:
        # They take turns, so that a busy moment slows both. The first round writes the bytecode and the database.
        _, *rounds = (
            (_seconds(older, command, Path(old_folder)), _seconds(_THIS_CHECKOUT, command, Path(new_folder)))
            for _ in range(1 + _ROUNDS)
        )
    before, now = map(statistics.median, zip(*rounds, strict=True))
    return [f"surgewatch {command}", f"{before:.2f} s", f"{now:.2f} s", f"{before / now:.1f}"]


def main() -> None:
    # With a wrong path, Python would quietly find the installed package instead.
    if len(sys.argv) != 2 or not (older := Path(sys.argv[1]).resolve()).joinpath("app/cli/main.py").is_file():
        raise SystemExit("give the path of an older checkout of Surgewatch")
    rows = [_compare(older, command) for command in _COMMANDS]
    print_table(f"Start-up, median of {_ROUNDS} runs", ["command", "older", "this", "times faster"], rows)


if __name__ == "__main__":
    main()
