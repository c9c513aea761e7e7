"""Under default settings nothing reports home, and nobody else on the machine can read the secrets."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from benchmarks.rig import Server
from tests.support import ROOT, Api, command, decline, waveform


def test_the_commands_and_the_service_leave_nothing_in_the_home_folder(home, tmp_path):
    url = f"sqlite:///{tmp_path}/live.db"
    assert command("forecast", ROOT / "examples/history.csv").returncode == 0
    assert command("diagnose", ROOT / "examples/capture.csv").returncode == 0
    with Server(url, tmp_path / "log") as server:
        api = Api(server.client(command("token", "create", "--role", "admin", url=url).stdout.strip()))
        api.device("a")
        api.feed("a", decline(10))
        api.device("i", "inverter")
        api.post("devices/i/waveforms", waveform("T1"))
        assert {file.name: file.stat().st_mode & 0o777 for file in tmp_path.glob("live.db*")} == dict.fromkeys(
            ("live.db", "live.db-wal", "live.db-shm"), 0o600
        )
    assert list(home.iterdir()) == []


@pytest.mark.parametrize("package", ["app", "training"])
def test_telemetry_is_off_before_any_module_can_load_the_runtime(home, package):
    script = f"import os, sys, {package}; print(os.environ['ORT_DISABLE_TELEMETRY'], 'onnxruntime' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split() == ["1", "False"]


@pytest.mark.parametrize(("before", "after"), [(0o644, 0o600), (0o660, 0o660)])
def test_a_database_that_all_could_read_becomes_private(tmp_path, before, after):
    file = tmp_path / "old.db"
    with closing(sqlite3.connect(file)):
        file.chmod(before)
    assert command("migrate", url=f"sqlite:///{file}").returncode == 0
    assert file.stat().st_mode & 0o777 == after
