"""Queries on edits: each value that a person, an import or a merge has set."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import sqlalchemy as sa

from app.storage.database import chunks
from app.storage.tables import edits

OF_DEVICE = ""  # in place of a module's id
_OF_NO_MODULE = "~"  # its module has gone to another device, but a later module may have inherited its values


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


def of_devices(connection: sa.Connection, device_ids: Sequence[str]) -> dict[str, list[EditRow]]:
    """The oldest first."""
    found = defaultdict(list)
    for some in chunks(device_ids):
        for row in connection.execute(_SELECT.where(edits.c.device_id.in_(some)).order_by(edits.c.id)):
            found[row.device_id].append(EditRow(*row))
    return found


def withdraw(connection: sa.Connection, device_ids: Sequence[str], operation_id: str) -> dict[str, list[EditRow]]:
    """Withdraw an operation's edits, and return all edits of these devices."""
    for some in chunks(device_ids):
        own = edits.update().where(edits.c.device_id.in_(some), edits.c.operation_id == operation_id)
        connection.execute(own.values(withdrawn=True))
    return of_devices(connection, device_ids)


def follow_modules(connection: sa.Connection, module_ids: Sequence[str], old: str, new: str) -> None:
    """People's edits go with modules to another device. Those of operations stay, and are of no module any more."""
    for some in chunks(module_ids):
        own = edits.update().where(edits.c.device_id == old, edits.c.module_id.in_(some))
        connection.execute(own.where(edits.c.operation_id.is_(None)).values(device_id=new))
        connection.execute(own.values(module_id=_OF_NO_MODULE))


def values_by_people(log: Sequence[EditRow], module_id: str) -> dict[str, Any]:
    """For each field that any operation has set: its latest edit by a person, or else its first value."""
    as_one = [replace(each, operation_id="", withdrawn=True) if each.operation_id else each for each in log]
    return values_without(as_one, "", module_id)


def values_without(log: Sequence[EditRow], operation_id: str, module_id: str) -> dict[str, Any]:
    """For each field that a withdrawn operation had set: its latest edit that stands, or else its first value."""
    own = [each for each in log if each.module_id == module_id]
    first = {name: value for each in reversed(own) for name, value in each.before.items()}
    standing = {name: value for each in own if not each.withdrawn for name, value in each.after.items()}
    return {name: (first | standing)[name] for each in own if each.operation_id == operation_id for name in each.after}
