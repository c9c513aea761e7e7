import json
import shutil

import pytest

from tests.support import ROOT, command

CAPTURE = ROOT / "examples/capture.csv"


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
