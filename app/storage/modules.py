"""Queries on a varistor's modules. One whose replacement was undone stays in the table, and counts for nothing."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields

import sqlalchemy as sa

from app.schemas.modules import BenchView, Reason
from app.storage.database import chunks, upsert
from app.storage.tables import modules

FIRST = "0"  # the id of each device's first module


@dataclass
class Module:
    device_id: str
    id: str = FIRST
    installed_at: int | None = None
    part_number: str | None = None
    batch: str | None = None
    serial_number: str | None = None
    # The rest is of the replacement that put it in.
    reason: Reason | None = None
    bench_result: BenchView | None = None
    note: str | None = None
    retry_key: str | None = None
    recorded_at: int | None = None
    recorded_by: str | None = None
    imported: bool = False
    undone_at: int | None = None
    undone_by: str | None = None

    @property
    def done_at(self) -> int:
        return self.installed_at or 0


_SELECT = sa.select(*(modules.c[field.name] for field in fields(Module)))
_STANDING = _SELECT.where(modules.c.undone_at.is_(None)).order_by(
    modules.c.id != FIRST, modules.c.installed_at, modules.c.id
)


def of_devices(connection: sa.Connection, ids: Sequence[str]) -> dict[str, list[Module]]:
    """Oldest first."""
    found = defaultdict(list)
    for some in chunks(ids):
        for row in connection.execute(_STANDING.where(modules.c.device_id.in_(some))):
            found[row.device_id].append(Module(*row))
    return found


def of_device(connection: sa.Connection, device_id: str) -> list[Module]:
    return of_devices(connection, [device_id])[device_id]


def get(connection: sa.Connection, device_id: str, module_id: str) -> Module | None:
    row = connection.execute(_SELECT.filter_by(device_id=device_id, id=module_id)).first()
    return Module(*row) if row else None


def replacement_times(rows: Sequence[Module]) -> list[int]:
    return [each.done_at for each in rows[1:]]


def number_at(replacements: Sequence[int], time: int) -> int:
    """Of the module installed at `time`, given a device's `replacement_times`."""
    return bisect_right(replacements, time) + 1


def save(connection: sa.Connection, rows: Sequence[Module]) -> None:
    upsert(connection, modules, [vars(each) for each in rows])
