"""Every module that the devices have had, with its readings and how its life went."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import sqlalchemy as sa

from app.services.context import Context
from app.services.varistors.policy import limits_of
from app.storage import devices, modules, parts, readings, tables
from app.storage.devices import Device
from app.storage.modules import Module
from app.storage.readings import StoredReading
from app.varistor.outcomes import Groups, ModuleRecord, replacement_log_starts
from app.varistor.reading import Limits

_READINGS_AT_ONCE = 50_000


def module_records(context: Context, condition: sa.ColumnElement[bool]) -> Iterator[list[ModuleRecord]]:
    """A few devices at a time, so that neither memory nor a transaction grows with the fleet."""
    with context.database.read() as connection:
        portions = devices.portions(connection, condition & (tables.devices.c.kind == "varistor"), _READINGS_AT_ONCE)
        catalogue = parts.catalogue(connection)
    for some in portions:
        with context.database.read() as connection:
            found, rows = devices.get_many(connection, some), modules.of_devices(connection, some)
            stored = readings.of_devices(connection, some)
        yield [
            record
            for key, device in found.items()
            for record in _records(device, rows[key], stored[key], context.settings.limits, catalogue)
        ]


def logs_until(context: Context, time: int) -> dict[str | None, int]:
    """See `replacement_log_starts`."""
    replaced = devices.known_to(None) & (tables.devices.c.module > 1)
    return replacement_log_starts(
        known for records in module_records(context, replaced) for each in records if (known := each.until(time))
    )


def _records(
    device: Device, rows: Sequence[Module], stored: Sequence[StoredReading], fleet: Limits, catalogue: dict[str, str]
) -> Iterator[ModuleRecord]:
    times, measured = modules.replacement_times(rows), defaultdict(list)
    for each in stored:
        if each.voided_at is None:
            measured[modules.number_at(times, each.placed_at)].append(each.reading)
    for number, (row, following) in enumerate(zip(rows, [*rows[1:], None], strict=False), start=1):
        yield ModuleRecord(
            device.id,
            number,
            Groups(row.part_number, row.batch, device.site),
            limits_of(fleet, catalogue.get(row.part_number or ""), device.limits),
            measured[number],
            row.installed_at,
            following.installed_at if following else device.retired_at,
            following.reason if following else None,
            following.bench_result["verdict"] if following and following.bench_result else None,
            watched_from=device.created_at,
            recorded_at=row.recorded_at,
        )
