"""Import a device list or a history in one transaction: all of it, or none."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile

import sqlalchemy as sa

from app.errors import AppError
from app.formats.tables.history import FileModule, FleetFile
from app.formats.tables.module_histories import modules_in_order
from app.formats.tables.table import RowErrors
from app.schemas.base import printable
from app.schemas.imports import MOST_LISTED, ImportCounts, ImportedChange, ImportResult
from app.services.access.principals import COMMAND_LINE, Principal
from app.services.context import Context
from app.services.events import Journal, difference, filled
from app.services.fleet.editing import edited, lock_or_create, own_values, save_edits
from app.services.ids import new_id
from app.services.imports.checks import ShiftCheck, require_no_former_ids, require_no_look_alikes, require_valid_ids
from app.services.imports.placing import apply_modules, number_modules
from app.services.varistors.device_batch import Incoming, IngestResult
from app.services.varistors.modules import follow_modules
from app.services.varistors.replacements import REPLACED
from app.services.varistors.storing import store_readings
from app.storage import devices, imports, modules, readings
from app.storage.database import chunks
from app.storage.devices import Device
from app.storage.drafts import write_long
from app.storage.imports import DeviceChanges, Import
from app.times import iso_or_none, now
from app.wording.events import details, title

Track = Callable[[Iterable[Sequence[str]], int, str], Iterable[Sequence[str]]]
_READINGS_AT_ONCE = 5000


def import_file(
    context: Context,
    who: Principal,
    file: FleetFile,
    file_name: str | None = None,
    dry_run: bool = False,
    track: Track = lambda parts, *_: parts,
) -> ImportResult:
    """A device that is not known yet is created; without a kind, as a varistor. A dry run does it all, and drops it."""
    require_valid_ids(who, file)
    size = file.readings
    groups = list(chunks(sorted(file.devices), max(1, min(500, _READINGS_AT_ONCE * len(file.devices) // max(1, size)))))

    def take_all(connection: sa.Connection) -> ImportResult:
        with context.database.read() as fleet:  # a draft shows the file's devices alone
            known = (
                key for some in chunks(list(file.devices)) for key in devices.ids_where(fleet, devices.among(some))
            )
            new = set(file.devices).difference(known)
            require_no_look_alikes(fleet, who, file, new)
            require_no_former_ids(fleet, who, file, new)
        run = _Run(connection, context, who, file)
        for ids in track(groups, len(groups), "Trying" if dry_run else "Importing"):
            run.take(ids)
        run.shifts.check()
        run.errors.check()
        has_changed = run.record(printable(file_name) if file_name else None)
        return {
            "id": run.id if has_changed and not dry_run else None,
            "dry_run": dry_run,
            **run.counts,
            "columns_left_out": list(file.columns_left_out),
            "changes": run.changes,
        }

    return write_long(context.database, lambda _: file.devices, take_all, with_history=size > 0, dry_run=dry_run)


def _shared_prefix(ids: Iterable[str]) -> str | None:
    columns = zip(*(key.split(".") for key in ids), strict=False)
    return ".".join(segments[0] for segments in takewhile(lambda segments: len(set(segments)) == 1, columns)) or None


class _Run:
    def __init__(self, connection: sa.Connection, context: Context, who: Principal, file: FleetFile) -> None:
        self._connection, self._context, self._file = connection, context, file
        self.id, self.errors, self.shifts = new_id(), RowErrors(), ShiftCheck()
        self._journal, self._named = Journal(connection, who, self.id), modules_in_order(file)
        kinds = {device_id: fields.get("kind", "varistor") for device_id, (_, fields) in file.devices.items()}
        self._devices, self._created = lock_or_create(connection, kinds)
        self._parts = {device_id: DeviceChanges(created=device_id in self._created) for device_id in file.devices}
        self._listed: Counter[str] = Counter()
        self.changes: list[ImportedChange] = []
        self.counts = ImportCounts(
            devices_created=len(self._created),
            devices_updated=0,
            replacements_recorded=0,
            readings_stored=0,
            readings_already_there=0,
        )

    def take(self, group: Sequence[str]) -> None:
        ids = self._edit_devices(group)
        self._store_readings(self._place_modules([self._devices[key] for key in ids if key in self._named]))
        for part in (self._parts[key] for key in ids):
            self.counts["devices_updated"] += bool(part.edit or part.module_edits) and not part.created
        for key in group:  # each now holds a forecast
            del self._devices[key]
        for event in self._journal.pending:
            self._listed[event.kind] += 1
            if self._listed[event.kind] <= MOST_LISTED:
                text = f"{title(event.kind)}: {'; '.join(details(event.before, event.after))}"
                self.changes.append(
                    {
                        "device_id": event.device_id,
                        "kind": event.kind,
                        "before": event.before,
                        "after": event.after,
                        "text": text,
                    }
                )
        self._journal.save()

    def record(self, file_name: str | None) -> bool:
        """An import that changed nothing leaves no trace."""
        if not self.changes:
            return False
        scope = _shared_prefix(self._parts)
        counts = {name: count for name, count in self.counts.items() if isinstance(count, int)}
        imports.save(self._connection, Import(self.id, now(), self._journal.who.name, scope, file_name, counts))
        imports.save_changes(self._connection, self.id, self._parts)
        self._journal.add_for_fleet("import.done", scope, after=filled({"file_name": file_name, **counts}))
        self._journal.save()
        return True

    def _edit_devices(self, ids: Sequence[str]) -> list[str]:
        """Returns the ids whose rows are in order."""
        edits = []
        for device_id in ids:
            (row, fields), before = self._file.devices[device_id], self._devices[device_id]
            for first in self._named.get(device_id, ())[:1]:
                if first.number == 1 or (first.label and first.number is None and before.module == 1):
                    # What a new device's first module is, the device is.
                    names = (
                        first.fields.keys() - {"removal_reason"} if self._parts[device_id].created else {"installed_at"}
                    )
                    fields = fields | {name: first.fields[name] for name in names if name in first.fields}
            try:
                after = self._devices[device_id] = edited(self._connection, self._context, before, fields)
            except AppError as refusal:
                self.errors.add(row, str(refusal))
                continue
            self._parts[device_id].edit = difference(own_values(before), own_values(after))
            self._parts[device_id].installed = before.module
            edits.append((before, after))
        save_edits(self._connection, self._context, self._journal, edits, self._created)
        return [after.id for _, after in edits]

    def _place_modules(self, with_history: Sequence[Device]) -> list[tuple[int | None, FileModule]]:
        rows_of = modules.of_devices(self._connection, [device.id for device in with_history])
        placed: list[tuple[int | None, FileModule]] = []
        changed = []
        for device in with_history:
            named, part = self._named[device.id], self._parts[device.id]
            if named[0].label is None or device.kind != "varistor":
                placed += [(None, each) for each in named]
                continue
            # Exports without `installed_at` have no row for a module without readings.
            may_jump = self._file.is_export and "installed_at" not in self._file.columns
            numbered = number_modules(self._connection, device, rows_of[device.id], named, may_jump)
            try:
                replaced = apply_modules(self._journal, device, rows_of[device.id], numbered, part)
            except AppError as refusal:
                self.errors.add(named[0].row, f"{device.id}: {refusal}")
                continue
            self.counts["replacements_recorded"] += replaced
            changed += [device] * bool(replaced or part.module_edits)
            placed += numbered.items()
        modules.save(self._connection, [row for device in changed for row in rows_of[device.id]])
        follow_modules(self._connection, self._context, changed, REPLACED)
        return placed

    def _store_readings(self, placed: list[tuple[int | None, FileModule]]) -> None:
        rows = [
            (row.row, Incoming(module.device_id, row.reading, number, COMMAND_LINE))
            for number, module in placed
            for row in module.rows
        ]
        locked = {module.device_id: self._devices[module.device_id] for _, module in placed}
        before = {key: (device.last_reading_id, device.last_seen_at) for key, device in locked.items()}
        outcomes = store_readings(self._connection, self._context, locked, [item for _, item in rows], live=False)
        new: dict[str, list[IngestResult]] = {}
        for (row, item), outcome in zip(rows, outcomes, strict=True):
            if isinstance(outcome, AppError):
                self.errors.add(row, str(outcome))
                continue
            self.counts["readings_stored" if outcome.is_new else "readings_already_there"] += 1
            if outcome.stored.imported:
                self._parts[item.device_id].add_reading(outcome.stored.id)
            if outcome.is_new:
                new.setdefault(item.device_id, []).append(outcome)
        for device_id, taken in new.items():
            had_readings, seen_before = before[device_id]
            if locked[device_id].last_seen_at != seen_before:
                self._parts[device_id].heard_at = locked[device_id].last_seen_at
            times = [each.stored.reading.measured_at for each in taken if each.stored.reading.measured_at]
            span = {"from": iso_or_none(min(times, default=None)), "to": iso_or_none(max(times, default=None))}
            self._journal.add("readings.imported", device_id, after=filled({"readings": len(taken), **span}))
            if had_readings and times:
                stored = readings.of_device(self._connection, device_id)
                self.shifts.compare(device_id, stored, {each.stored.id for each in taken})
