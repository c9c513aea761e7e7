"""An id is text, even if it looks like a number."""

from types import SimpleNamespace

import pytest

from app.services import ids


@pytest.mark.parametrize("ending", ["1234567890", "1234567e12"])
def test_an_import_whose_id_looks_like_a_number_can_be_undone(api, monkeypatch, ending):
    monkeypatch.setattr(ids, "_last", 0x09000000000000)
    monkeypatch.setattr(ids, "secrets", SimpleNamespace(token_hex=lambda _: ending))
    # A small import is undone in one short transaction, which never had this fault.
    rows = "".join(f"d{number},0,50\n" for number in range(600))
    done = api.upload("device_id,surge_count,alpha\n" + rows).json()
    assert done["id"] == f"09000000000001{ending}"
    assert api.call("DELETE", f"imports/{done['id']}")["devices_removed"] == 600
