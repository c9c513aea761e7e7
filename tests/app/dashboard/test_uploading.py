"""Files and folders on an inverter's page, in real Chromium."""

import os

import pytest
from playwright.sync_api import expect

from tests.app.dashboard.browsing import HOSTILE, press, scope_file, sign_in, write_comtrade
from tests.recorder_files import comtrade, tdms, waveforms, zipped
from tests.support import RATE

pytestmark = [pytest.mark.only("sqlite"), pytest.mark.slow]


@pytest.fixture(autouse=True)
def inverter(page, api, token):
    api.device("i", "inverter")
    sign_in(page, token, "/devices/i")


def choose(page, **texts):
    files = [{"name": f"{name}.csv", "mimeType": "text/csv", "buffer": text.encode()} for name, text in texts.items()]
    page.get_by_label("Files: CSV").set_input_files(files)


def map_channels(page, **chosen):
    for name, channel in chosen.items():
        page.get_by_role("combobox", name=name).select_option(label=channel)


def results(page):
    return page.locator("#upload [data-result]")


def stored(api):
    return {each["file_name"]: each for each in api.get("devices/i/diagnoses")["items"] if not each["voided"]}


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "depot" / "monday").mkdir(parents=True)
    (folder / "1.csv").write_text(scope_file("healthy"))
    (folder / "2.csv").write_text("not,a\nrecording,at all\n")
    (folder / "3.csv").write_text(scope_file("T1", "CH1,CH2,CH3"))
    (folder / "10.csv").write_text(scope_file("T4", "CH1,CH2,CH3"))
    write_comtrade(folder / "Rec.CFG", folder / "rec.dat", "T2")
    for name in ("Thumbs.db", "rec.hdr", "lone.hdr", "~$1.xlsx", "._1.csv"):
        (folder / name).write_text("x")
    return folder.parent


def test_binary_formats_in_a_folder(page, tmp_path):
    (folder := tmp_path / "recorders").mkdir()
    (folder / "a.zip").write_bytes(zipped(comtrade()))
    (folder / "b.tdms").write_bytes(tdms(*waveforms()))
    page.get_by_label("A whole folder").set_input_files(folder)
    press(page, "Upload and diagnose", "2 recordings: 2 diagnosed")
    expect(results(page)).to_contain_text(["T1", "T1"])


def test_a_folder_with_a_bad_file_and_two_that_need_one_mapping(page, api, folder):
    page.get_by_label("A whole folder").set_input_files(folder)
    press(page, "Upload and diagnose", "5 recordings: 2 diagnosed, 2 without a mapping, 1 refused.")
    expect(results(page)).to_have_text(["healthy", "refused", "needs a mapping", "needs a mapping", "T2 open"])
    expect(page.locator("[data-state=refused] [data-remarks]")).not_to_be_empty()
    skipped = page.locator("[data-skipped]").inner_text()
    assert all(name in skipped for name in ("Thumbs.db", "lone.hdr", "~$1.xlsx", "._1.csv"))
    assert "rec.hdr" not in skipped

    map_channels(page, CH1="u_ab", CH2="u_bc")
    posted = []
    page.on("request", lambda request: request.url.endswith("/file") and posted.append(request))
    press(page, "Upload and diagnose", "4 diagnosed, 1 refused.")
    expect(results(page)).to_have_text(["healthy", "refused", "T1 open", "T4 open", "T2 open"])
    assert len(posted) == 2 and len(stored(api)) == 4
    expect(page.locator(".switch.open")).to_contain_text(["T1", "T2", "T4"])
    expect(page.locator("#upload tbody tr").first).to_be_in_viewport()

    page.get_by_role("link", name="T1 open").click()
    expect(page.get_by_role("heading", name="T1 open")).to_be_in_viewport()
    expect(page.locator("canvas").first).to_be_visible()
    assert page.url.endswith(stored(api)["3.csv"]["id"])
    expect(results(page)).to_have_count(5)


def test_a_dropped_folder_is_read_like_a_chosen_one(page, folder):
    dragging = {"x": 300, "y": 200, "data": {"items": [], "files": [str(folder)], "dragOperationsMask": 1}}
    devtools = page.context.new_cdp_session(page)
    for step in ("dragEnter", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", {"type": step, **dragging})
    expect(results(page)).to_have_text(["ready", "refused", "needs a mapping", "needs a mapping", "ready"])
    expect(page.locator("[data-skipped]")).to_contain_text("depot/monday/Thumbs.db")


def test_a_sample_rate_keeps_the_mapping_and_spares_a_file_with_its_own(page, api):
    choose(page, timed=scope_file("T1", "CH1,CH2,CH3"), untimed=scope_file("T4", "CH1,CH2,CH3", timed=False))
    expect(results(page)).to_have_text(["needs a mapping", "refused"])
    map_channels(page, CH1="u_ab", CH2="u_bc")
    page.get_by_label("Sample rate").fill(str(1.2 * RATE))
    press(page, "Upload and diagnose", "2 diagnosed")
    expect(page.get_by_role("combobox", name="CH2")).to_have_value("u_bc=CH2")
    assert {name: round(each["fundamental_hz"]) for name, each in stored(api).items()} == {
        "timed.csv": 50,
        "untimed.csv": 60,
    }


@pytest.mark.parametrize("width", [1280, 360])
def test_each_upload_shows_its_result_and_the_next_keeps_the_mapping_but_not_the_time(page, api, width):
    page.set_viewport_size({"width": width, "height": 700})
    choose(page, first=scope_file("T1", "CH1,CH2,CH3"))
    map_channels(page, CH1="u_ab", CH2="u_bc")
    page.get_by_label("Captured at").fill("2024-03-01T08:00")
    for name, label in (("first", "T1"), ("second", "T4"), ("third", "T5")):
        if name == "third":
            page.reload()
        if name != "first":
            choose(page, **{name: scope_file(label, "CH1,CH2,CH3")})
        press(page, "Upload and diagnose", f"From {name}.csv")
        expect(page.get_by_role("heading", name=f"{label} open")).to_be_in_viewport(ratio=1)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert [name for name, each in stored(api).items() if each["captured_at"]] == ["first.csv"]


def test_names_of_files_and_channels_stay_text(page):
    name = HOSTILE.replace("/", "")
    choose(page, **{name: scope_file("T1", "<b>one,<i>two,x")})
    map_channels(page, **{"<b>one": "u_ab", "<i>two": "u_bc"})
    press(page, "Upload and diagnose", "u_ab=<b>one")
    expect(page.locator("#upload td").first).to_have_text(f"{name}.csv")
    page.get_by_role("link", name="Report on this capture").click()
    expect(page.get_by_label("Capture", exact=True)).to_contain_text("<img src=x")
    expect(page.locator("main img, main i")).to_have_count(0)


def test_no_file_and_a_file_that_was_saved_again_are_told(page, tmp_path):
    press(page, "Upload and diagnose", "Choose files or a folder first")
    (file := tmp_path / "scope.out").write_text(scope_file("T1"))
    page.get_by_label("Files: CSV").set_input_files(file)
    expect(results(page)).to_have_text(["ready"])
    file.write_text(scope_file("T2"))
    os.utime(file, (1, 1))
    press(page, "Upload and diagnose", "Choose it again")
    page.get_by_label("Files: CSV").set_input_files(file)
    press(page, "Upload and diagnose", "T2 open")
