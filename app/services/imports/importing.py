"""Import a device list or a history in one transaction: all of it, or none."""

from collections.abc import Callable, Iterable, Iterator, Sequence

import sqlalchemy as sa

from app.errors import Forbidden, Invalid, Refusal
from app.formats.tables.history import FleetFile, HistoryRow, module_number, rows_by_module
from app.formats.tables.table import RowErrors
from app.schemas.base import DEVICE_ID_RULE, is_device_id
from app.schemas.devices import DeviceIn, ImportResult
from app.services.access.principals import Principal
from app.services.context import Context
from app.services.fleet.editing import edited, lock_or_create, save_edits
from app.services.ids import new_id
from app.services.varistors.replacements import follow_replacements
from app.services.varistors.storing import Incoming, store_readings
from app.storage import readings, work
from app.storage.database import chunks
from app.storage.devices import Device
from app.storage.work import Work
from app.times import now, to_micros
from app.varistor.reading import is_trusted

Track = Callable[[Iterable[Sequence[str]], int, str], Iterable[Sequence[str]]]
_Modules = dict[str | None, list[HistoryRow]]


def import_file(
    context: Context, who: Principal, file: FleetFile, track: Track = lambda parts, *_: parts
) -> ImportResult:
    """A device that is not known yet is created; without a kind, as a varistor."""
    given, errors = _checked_devices(who, file), RowErrors()
    histories = rows_by_module(file.readings)
    result = ImportResult(
        devices_created=0,
        devices_updated=0,
        replacements_recorded=0,
        readings_stored=0,
        readings_already_there=0,
        columns_left_out=list(file.columns_left_out),
    )
    with context.database.write() as connection:
        locked, created = lock_or_create(connection, given)
        result["devices_created"] = len(created)
        parts = list(chunks(sorted(given), max(1, min(500, 5000 * len(given) // max(1, len(file.readings))))))
        for ids in track(parts, len(parts), "Importing"):
            edits = []
            for device_id in ids:
                row, fields = file.devices[device_id]
                try:
                    stated = given[device_id].model_copy(update={"kind": fields.get("kind", locked[device_id].kind)})
                    edits.append((locked[device_id], edited(context, locked[device_id], stated)))
                except Refusal as refusal:
                    errors.add(row, str(refusal))
            result["devices_updated"] += sum(before != after and after.id not in created for before, after in edits)
            save_edits(connection, context, edits)
            edited_devices = {after.id: after for _, after in edits}
            rows: list[tuple[int, Incoming, int | None]] = []
            for device in edited_devices.values():
                modules_before = device.module
                rows += _placed(connection, context, who, device, histories.get(device.id, {}))
                result["replacements_recorded"] += device.module - modules_before
            outcomes = store_readings(connection, context, edited_devices, [item for _, item, _ in rows], live=False)
            for (row, _, module), outcome in zip(rows, outcomes, strict=True):
                if isinstance(outcome, Refusal):
                    errors.add(row, str(outcome))
                elif module not in (None, outcome.module):
                    errors.add(row, f"by its time the reading belongs to module {outcome.module}, not {module}")
                else:
                    result["readings_stored" if outcome.is_new else "readings_already_there"] += 1
        errors.check()
    return result


def _checked_devices(who: Principal, file: FleetFile) -> dict[str, DeviceIn]:
    errors = RowErrors()
    for device_id, (row, _) in file.devices.items():
        if not who.covers(device_id):
            raise Forbidden(f"row {row}: this token covers only {who.prefix} and the ids under it", "file")
        if not is_device_id(device_id):
            errors.add(row, f"device_id {device_id[:40]!r}: {DEVICE_ID_RULE}")
    errors.check()
    return {
        device_id: DeviceIn.model_validate({"kind": "varistor"} | fields)
        for device_id, (_, fields) in file.devices.items()
    }


def _placed(
    connection: sa.Connection, context: Context, who: Principal, device: Device, modules: _Modules
) -> Iterator[tuple[int, Incoming, int | None]]:
    """(row, reading, the module it must land in). Records the replacements that the module column implies."""
    if not modules or None in modules or device.kind != "varistor":
        yield from (
            (row.row, Incoming(device.id, row.reading, in_any_module=True), None)
            for rows in modules.values()
            for row in rows
        )
        return
    numbered = dict(zip(_module_numbers(connection, device, modules), modules.values(), strict=True))
    times = work.times(connection, device.id)
    for number in range(len(times) + 2, max(numbered) + 1):
        times.append(_start_of(number, numbered, times[-1] if times else 0, device))
        work.insert(connection, Work(device.id, new_id(), times[-1], now(), who.name, note="from an imported history"))
    if len(times) + 1 != device.module:
        follow_replacements(connection, context, device)
    for number, rows in numbered.items():
        placed_at = times[number - 1] - 1 if number <= len(times) else None
        yield from ((row.row, Incoming(device.id, row.reading, placed_at), number) for row in rows)


def _module_numbers(connection: sa.Connection, device: Device, modules: _Modules) -> list[int]:
    """Small numbers from 1 are the service's own; other labels, such as serial numbers, count in their order."""
    numbers = [module_number(label) or 0 for label in modules]
    if all(numbers) and len(set(numbers)) == len(numbers):
        return numbers
    first = next(iter(modules.values()))[0]
    if len(modules) < device.module or (device.last_reading_id and not _is_stored(connection, first)):
        raise Invalid(
            f"row {first.row}: cannot tell which module of {device.id} is {first.module!r}; number the modules "
            f"from 1, where {device.module} is the one installed",
            "file",
        )
    return list(range(1, len(modules) + 1))


def _is_stored(connection: sa.Connection, row: HistoryRow) -> bool:
    reading, _ = row.reading.derive(now())
    stored = readings.at_counts_and_times(connection, row.device_id, [(reading.surge_count, reading.measured_at)])
    return any(each.reading.values == reading.values for each in stored)


def _start_of(number: int, numbered: dict[int, list[HistoryRow]], previous: int, device: Device) -> int:
    """Just before the first timed reading of this or a later module; without one, now."""
    moment = now()
    later = [
        (time, module)
        for module, rows in numbered.items()
        for row in rows
        if module >= number
        and row.reading.measured_at
        and is_trusted(time := to_micros(row.reading.measured_at), moment)
    ]
    time, module = min(later, default=(max(moment, (device.last_seen_at or 0) + 1), number))
    return max(time - (module - number), previous + 1)
