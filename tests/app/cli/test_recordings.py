import json
import shutil

import numpy as np
import pytest

from app.cli.recordings import _chance
from app.inference.bundle import SHIPPED
from tests.support import ROOT, bridge, command

CAPTURE = ROOT / "examples/capture.csv"


def write(path, channels, rate=2400):
    times = np.arange(len(next(iter(channels.values())))) / rate
    np.savetxt(path, np.column_stack([times, *channels.values()]), delimiter=",", header=",".join(["t", *channels]))
    return path


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "a.csv").write_text("nothing here")
    shutil.copy(CAPTURE, tmp_path / "b [red]\x1b[2J:smile:.csv")
    (tmp_path / "notes [red]\x1b[2J:smile:.txt").write_text("bay 2")
    return tmp_path


def test_a_folder_gets_a_table_and_a_bad_file_stops_nothing(folder):
    result = command("diagnose", folder)
    _, bad, good, total, _ = result.stdout.splitlines()
    assert result.returncode == 1
    assert "a.csv" in bad and "error" in bad and "no columns of numbers" in bad
    assert r"b [red]\x1b[2J:smile:.csv" in good and "T1T4" in good
    assert total == "In all: 1 error, 1 fault"
    assert result.stderr == f"Skipped: {folder}/notes [red]\\x1b[2J:smile:.txt\n"


def test_json_is_an_object_for_one_file_and_else_a_list(folder):
    one = json.loads(command("diagnose", CAPTURE, "--json").stdout)
    absent, good = json.loads(command("diagnose", "absent.csv", CAPTURE, "--json").stdout)
    assert good == {"file": str(CAPTURE), **one} and "file" not in one
    assert absent == {"file": "absent.csv", "error": "cannot read absent.csv: No such file or directory"}
    (folder / "a.csv").unlink()
    result = command("diagnose", folder, "--json")
    assert result.returncode == 0 and [each["label"] for each in json.loads(result.stdout)] == ["T1T4"]


def test_a_folder_without_recordings_is_an_error(tmp_path):
    result = command("diagnose", tmp_path)
    assert result.returncode == 1 and "found no recordings" in result.stderr


def test_another_converter_gets_the_indicators_of_its_single_phase(tmp_path):
    angle = np.arange(480) * 2 * np.pi / 48
    file = write(tmp_path / "x.csv", {"U": 325.3 * np.sin(angle), "I": 10 * np.sin(angle) + np.sin(3 * angle)})
    lines = command("diagnose", file, "--topology", "other").stdout.splitlines()
    assert lines[0] == "unclassified"
    assert lines[-2].startswith("Voltages: 50 Hz, RMS 230, THD 0.")
    assert lines[-1].startswith("Currents: 50 Hz, RMS 7.1") and "THD 10.0%" in lines[-1]
    assert "a single phase needs the topology `other`" in command("diagnose", file).stderr


def test_the_topology_chooses_the_model_and_a_given_model_must_fit(tmp_path):
    file, npc = write(tmp_path / "x.csv", bridge("healthy", topology="npc")), SHIPPED / "faults/npc"
    by_topology = json.loads(command("diagnose", file, "--topology", "npc", "--json").stdout)
    assert by_topology["topology"] == "npc"
    assert json.loads(command("diagnose", file, "--model", npc, "--json").stdout) == by_topology
    for topology in ("two_level", "other"):
        result = command("diagnose", file, "--model", npc, "--topology", topology)
        assert result.returncode == 1 and f"topology npc, but --topology is {topology}" in result.stderr


def test_the_answer_names_the_topology_that_was_assumed():
    assert "for the topology two_level" in command("diagnose", CAPTURE).stdout
    assert "for the topology npc" in command("diagnose", CAPTURE, "--topology", "npc").stdout


def test_a_small_chance_is_not_given_as_none():
    assert [_chance(each) for each in (0.004, 0.01, 0.924)] == ["under 1%", "1%", "92%"]
