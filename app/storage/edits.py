"""Queries on edits: each value that a person, an import or a merge has set."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

import sqlalchemy as sa

from app.storage.database import chunks
from app.storage.tables import edits

OF_DEVICE = ""  # in place of a module's id


@dataclass
class EditRow:
    device_id: str
    id: str
    module_id: str
    operation_id: str | None
    before: dict[str, Any]
    after: dict[str, Any]
    withdrawn: bool = False


_SELECT = sa.select(*(edits.c[field.name] for field in fields(EditRow)))


def insert(connection: sa.Connection, new: Sequence[EditRow]) -> None:
    if new:
        connection.execute(edits.insert(), [vars(each) for each in new])


def withdraw(connection: sa.Connection, device_ids: Sequence[str], operation_id: str) -> dict[str, list[EditRow]]:
    """Withdraw an operation's edits, and return all edits of these devices, the oldest first."""
    found = defaultdict(list)
    for some in chunks(device_ids):
        own = edits.c.device_id.in_(some)
        connection.execute(edits.update().where(own, edits.c.operation_id == operation_id).values(withdrawn=True))
        for row in connection.execute(_SELECT.where(own).order_by(edits.c.id)):
            found[row.device_id].append(EditRow(*row))
    return found


def values_without(log: Sequence[EditRow], operation_id: str, module_id: str) -> dict[str, Any]:
    """For each field that a withdrawn operation had set: its latest edit that stands, or else its first value."""
    own = [each for each in log if each.module_id == module_id]
    first = {name: value for each in reversed(own) for name, value in each.before.items()}
    standing = {name: value for each in own if not each.withdrawn for name, value in each.after.items()}
    return {name: (first | standing)[name] for each in own if each.operation_id == operation_id for name in each.after}
