import pytest

from app.errors import Conflict
from app.inference.bundle import shipped_bundle
from app.services.bundles import catalogue, refreshing
from app.services.context import Context
from app.services.state.updating import catch_up
from tests.bundles import fixed_life
from tests.support import command, decline


def lives(api):
    return [api.get(f"devices/{name}/forecast")["remaining_surges"]["p50"] for name in "ab"]


@pytest.fixture(autouse=True)
def fleet(api):
    for name in "ab":
        api.device(name, part_number=name.upper())
        api.feed(name, decline(20))


def test_use_for_the_fleet_or_a_part_and_roll_back(api, url, tmp_path):
    before = lives(api)
    first, _ = fixed_life(tmp_path / "first", 777), fixed_life(tmp_path / "second", 3)
    assert command("model", "use", tmp_path / "first", url=url).returncode == 0
    assert lives(api) == [777, 777]
    command("model", "use", tmp_path / "second", "--part-number", "B", url=url)
    assert (lives(api), [each["device_id"] for each in api.alerts()]) == ([777, 3], ["b"])
    assert api.feed("a", decline(21))["model"] == {"id": first, "trained_on": "user_data"}
    assert [(each["live_for_fleet"], each["live_for_part_numbers"]) for each in api.get("models")["items"]] == [
        (False, []),
        *[(True, [])] * 5,
        (False, ["B"]),
    ]
    command("model", "reset", "life", "--part-number", "B", url=url)
    command("model", "use", shipped_bundle("life").manifest.id, url=url)
    assert (lives(api)[1], api.alerts()) == (before[1], [])
    command("model", "use", first, url=url)
    assert lives(api) == [777, 777]


def test_a_bundle_that_was_not_better_needs_force(context, tmp_path):
    bundle_id = fixed_life(tmp_path, 50, better=False)
    with pytest.raises(Conflict, match="--force"):
        catalogue.use_bundle(context, str(tmp_path), None, force=False)
    assert catalogue.use_bundle(context, str(tmp_path), None, force=True).manifest.id == bundle_id


def test_a_failing_model_loses_no_reading_and_the_forecast_is_refreshed(api, context, tmp_path):
    fixed_life(tmp_path, 50, breaks=True)
    catalogue.use_bundle(context, str(tmp_path), None, force=False)
    forecast = api.feed("a", [{"surge_count": 20, "alpha": 22}])
    assert (forecast["stale"], forecast["status"], forecast["remaining_surges"]) == (True, "replace", None)
    assert len(api.history("a")) == 21
    catalogue.reset_bundle(context, "life", None)
    assert refreshing.devices_under_other_policy(context) == ["a"]
    catch_up(context, ["a"])
    assert api.get("devices/a/forecast")["stale"] is False


def test_changed_settings_make_forecasts_stale(context):
    assert refreshing.devices_under_other_policy(context) == []
    stricter = type(context.settings)(database_url=context.settings.database_url, alpha_end_of_life=30)
    assert refreshing.devices_under_other_policy(Context(stricter, context.database)) == ["a", "b"]
