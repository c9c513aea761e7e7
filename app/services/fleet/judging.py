"""Derive devices of either kind again from their record."""

from collections.abc import Sequence

import sqlalchemy as sa

from app.services.context import Context
from app.services.inverters import judging as inverters
from app.services.varistors import judging as varistors
from app.storage.devices import Device


def rejudge(
    connection: sa.Connection, context: Context, locked: Sequence[Device], because: str, record_changed: bool = False
) -> None:
    varistors.rejudge(
        connection, context, [each for each in locked if each.kind == "varistor"], because, record_changed
    )
    for device in locked:
        if device.kind == "inverter":
            inverters.judge(connection, context, device, because)
