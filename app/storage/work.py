"""Queries on replacements and repairs. One that was undone stays in the table, and counts for nothing."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass, fields

import sqlalchemy as sa

from app.storage.tables import work


@dataclass(frozen=True)
class Work:
    device_id: str
    id: str
    done_at: int
    recorded_at: int
    recorded_by: str
    retry_key: str | None = None
    note: str | None = None


_SELECT = sa.select(*(work.c[field.name] for field in fields(Work))).where(work.c.undone_at.is_(None))


def of_devices(connection: sa.Connection, ids: Sequence[str]) -> dict[str, list[Work]]:
    """Oldest first."""
    found = defaultdict(list)
    for row in connection.execute(_SELECT.where(work.c.device_id.in_(ids)).order_by(work.c.done_at, work.c.id)):
        found[row.device_id].append(Work(*row))
    return found


def of_device(connection: sa.Connection, device_id: str) -> list[Work]:
    return of_devices(connection, [device_id])[device_id]


def times(connection: sa.Connection, device_id: str) -> list[int]:
    return [each.done_at for each in of_device(connection, device_id)]


def module_at(replacements: Sequence[int], time: int) -> int:
    """The number of the module installed at `time`, given a device's `times`."""
    return bisect_right(replacements, time) + 1


def insert(connection: sa.Connection, new: Work) -> None:
    connection.execute(work.insert().values(asdict(new)))


def undo(connection: sa.Connection, device_id: str, work_id: str, by: str, now: int) -> bool:
    """Whether there is such a record; undoing it twice changes nothing."""
    this = (work.c.device_id == device_id) & (work.c.id == work_id)
    values = {"undone_at": sa.func.coalesce(work.c.undone_at, now), "undone_by": sa.func.coalesce(work.c.undone_by, by)}
    return connection.execute(work.update().where(this).values(values)).rowcount > 0
