"""On SQLite an import is worked out on a copy, while posts and people go on."""

import pytest

from app.formats.tables.history import read_fleet_file
from app.formats.tables.table import TableOptions
from app.services.access.principals import COMMAND_LINE
from app.services.imports.importing import import_file
from tests.support import decline

pytestmark = pytest.mark.only("sqlite")
FILE = "device_id,site,surge_count,alpha\n" + "".join(f"{name},North,{k},{50 - k}\n" for name in "ab" for k in range(3))


def import_while(context, meanwhile):
    """Returns how often the import was worked through."""
    turns = []

    def track(groups, *_):
        yield from groups
        turns.append(turns or meanwhile())

    result = import_file(context, COMMAND_LINE, read_fleet_file(FILE.encode(), TableOptions()), track=track)
    assert result["readings_stored"] == 6
    return len(turns)


def test_another_devices_post_does_not_wait_and_sees_nothing_of_the_import_yet(api, context):
    def meanwhile():
        api.feed("other", decline(3))
        assert [each["id"] for each in api.get("devices")["items"]] == ["other"]

    api.device("other")
    assert import_while(context, meanwhile) == 1
    assert [len(api.history(name)) for name in ("a", "b", "other")] == [3, 3, 3]


def test_a_trip_posted_meanwhile_is_kept_with_the_import(api, context):
    api.device("a")
    assert import_while(context, lambda: api.feed("a", [{"surge_count": 9, "alpha": 5}])) == 2
    assert [each["surge_count"] for each in api.history("a")] == [0, 1, 2, 9]
    assert api.get("devices/a/forecast")["status"] == "failed" and len(api.alerts()) == 1


def test_a_device_made_meanwhile_is_kept_with_the_import(api, context):
    assert import_while(context, lambda: api.device("a", cabinet="C2")) == 2
    assert (api.get("devices/a")["cabinet"], api.get("devices/a")["site"]) == ("C2", "North")
    assert len(api.get("events", device_id="a", kind="device.created")["items"]) == 1


def test_a_parts_limit_changed_meanwhile_judges_the_import(api, context):
    api.device("a", part_number="P")
    assert import_while(context, lambda: api.call("PUT", "parts/P", {"alpha_end_of_life": 49})) == 2
    assert api.get("devices/a/forecast")["status"] == "failed"
