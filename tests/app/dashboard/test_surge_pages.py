"""A varistor's curves, impulse records and uploads, in real Chromium."""

import json

import pytest
from playwright.sync_api import expect

from app.services.access import tokens
from app.storage import impulses
from app.times import now
from tests.app.dashboard.browsing import HOSTILE, press, sign_in
from tests.instrument_files import AMPERES, curve_file, monitor_file, scope_file, table, volts
from tests.support import impulse

pytestmark = [pytest.mark.only("sqlite"), pytest.mark.slow]


@pytest.fixture(autouse=True)
def varistor(page, api, token):
    api.device("v")
    sign_in(page, token, "/devices/v")


def sweep(count):
    positive, negative = volts(50 - count / 10, 430 - count / 10), volts(50 - count / 8, 430 - count / 5)
    return {"voltage_v": [*positive, *-negative], "current_a": [*AMPERES, *-AMPERES]}


def chart(page, name):
    drawn = page.get_by_role("img", name=name)
    expect(drawn.locator("canvas")).to_be_visible()
    return json.loads(drawn.get_attribute("data-chart"))


def choose(page, files):
    chosen = [{"name": name, "mimeType": "text/csv", "buffer": data} for name, data in files.items()]
    page.get_by_label("Choose files").set_input_files(chosen)


def fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 740})
    return page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth", timeout=5000)


def test_of_many_curves_the_first_the_last_and_some_between_are_overlaid(page, api):
    api.feed("v", [{"surge_count": count, "sweep": sweep(count)} for count in range(202)])
    api.post("devices/v/measurements/202/void")
    page.reload()
    rows = page.get_by_role("region", name="Curves").locator("tbody tr")
    expect(rows).to_have_count(8)
    expect(rows.first).to_have_text("surge 0 50 / 50 430 / \N{MINUS SIGN}430")
    expect(rows.last).to_have_text("surge 200 30 / 25 410 / \N{MINUS SIGN}390")
    styles = [line["style"] for line in chart(page, "V-I curves")["series"]]
    assert styles == ["curve", "negativeCurve", "stretch", "stretch"] * 8
    canvas = page.get_by_role("img", name="V-I curves").locator("canvas")
    before = canvas.screenshot()
    rows.last.get_by_role("checkbox").uncheck()
    assert canvas.screenshot() != before
    assert fits_a_phone(page)


def test_a_curve_with_nothing_to_draw_is_named(page, api):
    api.feed("v", [{"surge_count": 0, "sweep": {"voltage_v": [1, 2, 3], "current_a": [0, 0, 0]}}])
    page.reload()
    expect(page.get_by_role("region", name="Curves")).to_contain_text("does not conduct")


def test_the_residual_voltage_crosses_its_line_when_the_rule_says_so(page, api):
    surges = [(10, 1000), (40, 1500), (11, 1060), (9.5, 1110)]
    readings = [{"surge_count": k, "peak_current_ka": ka, "residual_voltage_v": v} for k, (ka, v) in enumerate(surges)]
    (found,) = [each for each in api.feed("v", readings)["findings"] if each["code"] == "residual_voltage_moved"]
    page.reload()
    measured, low, high = (line["values"] for line in chart(page, "Residual voltage at 10 kA")["series"])
    assert (len(measured), low[0], high[0]) == pytest.approx((3, 900, 1100))
    assert f"{measured[-1] / 1000 - 1:.4f}" in str(found)
    expect(page.get_by_role("img", name="Residual voltage")).to_have_count(1)


def test_a_record_is_plotted_from_its_reading_until_it_is_pruned(page, api, context):
    api.feed(
        "v",
        [
            {"surge_count": 1, "impulse": impulse(-10, samples=20_000)},
            {"surge_count": 2, "impulse": impulse(full_scale=0.7)},
        ],
    )
    page.reload()
    expect(page.locator("[data-label='Peak, kA']").first).to_contain_text("at least")
    page.get_by_role("link", name="Impulse record of surge 1").click()
    current = chart(page, "Current")
    values = current["series"][0]["values"]
    assert len(values) == len(current["x"]) <= 4000
    assert values[min(range(len(values)), key=lambda k: abs(current["x"][k] - current["onset"]))] < -9.5
    assert chart(page, "Voltage")["onset"] == current["onset"]
    expect(page.get_by_role("region", name="Values")).to_contain_text("negative")
    assert fits_a_phone(page)
    with context.database.write() as connection:
        impulses.prune(connection, now() + 1, 10)
    page.goto("/devices/v/impulses/2")
    expect(page.locator("main")).to_contain_text("The samples have been pruned")
    expect(page.get_by_role("row", name="Charge")).to_contain_text("at least")


def test_a_surges_values_are_corrected_on_the_page(page, api):
    api.feed("v", [{"surge_count": 1, "impulse": impulse()}])
    page.reload()
    page.get_by_label("Correct surge 1").click()
    page.get_by_label("Residual voltage, V").fill("600")
    page.get_by_role("combobox", name="Polarity").select_option("negative")
    press(page, "Save the right values", "→ 600")
    right = api.history("v")[0]
    assert (right["residual_voltage_v"], right["polarity"], right["voided"]) == (600, -1, None)
    page.goto(f"/devices/v/impulses/{right['id']}")
    expect(page.get_by_role("row", name="Residual voltage")).to_contain_text("600 V (the record shows 1,")


def test_several_files_are_stored_at_the_counts_offered(page, api):
    api.feed("v", [{"surge_count": 4, "counter_epoch": 2, "alpha": 45}])
    page.reload()
    files = {"B_9_VI.csv": curve_file(44), "B_9_scope.csv": scope_file(), "B_10_VI.csv": curve_file(42)}
    choose(page, files | {f"z{HOSTILE[:28]}.csv": b"no numbers"})
    press(page, "Upload", "3 stored, 1 refused")
    stored = sorted(
        (each["surge_count"], each["counter_epoch"], bool(each["impulse_record"])) for each in api.history("v")
    )
    assert stored == [(4, 2, False), (5, 2, False), (5, 2, True), (6, 2, False)]
    assert len(chart(page, "V-I curves")["series"]) == 4
    choose(page, {"next.csv": curve_file(41)})
    expect(page.get_by_label("Surge count of next.csv")).to_have_value("7")
    assert fits_a_phone(page)


def test_the_services_questions_are_answered_without_choosing_the_files_again(page, api):
    bare = table("Voltage (V),Current", "{1:.3f},{2:.6g}", volts(), AMPERES * 1e3)
    choose(page, {"vi_0.csv": bare, "vi_1.csv": bare})
    press(page, "Upload", "2 waiting for your answer")
    assert api.history("v") == []
    page.get_by_label("Unit of the current").select_option("mA")
    press(page, "Upload", "2 stored")
    assert [each["u_1ma_v"] for each in api.history("v")] == pytest.approx([430, 430], rel=1e-3)

    choose(page, {"tek.csv": monitor_file()})
    answers = page.locator("[data-asked]")
    press(page, "Upload", "1 waiting for your answer")
    answers.get_by_label("Column of the current").select_option("CH1")
    answers.get_by_label("Column of the voltage").select_option("CH2")
    for label in ("Factor on the current", "Factor on the voltage"):
        page.get_by_role("button", name="Upload").click()
        answers.get_by_label(label).fill("1000")
    press(page, "Upload", "1 stored")
    assert api.history("v")[-1]["peak_current_ka"] == pytest.approx(20, rel=0.04)


def test_a_viewer_sees_no_upload_form(page, context):
    page.get_by_role("button", name="Sign out").click()
    sign_in(page, tokens.create_token(context, "viewer"), "/devices/v")
    expect(page.locator("h1")).to_contain_text("v")
    expect(page.locator("#upload")).to_have_count(0)
