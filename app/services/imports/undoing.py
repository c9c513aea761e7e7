"""List imports, and take one back as a whole."""

from collections.abc import Sequence
from functools import partial

import sqlalchemy as sa

from app.errors import AppError, Conflict, NotFound
from app.schemas.base import ListQuery, Page
from app.schemas.imports import ImportView, UndoneImport
from app.schemas.modules import PART_FIELDS
from app.services.access.principals import Principal
from app.services.context import Context
from app.services.events import Journal, filled
from app.services.fleet import retiring
from app.services.fleet.editing import edited, save_edits, undone
from app.services.offload import CHANGES, count_readings, offload_if_large
from app.services.paging import id_cursor, page_by_id
from app.services.state.updating import record_correction
from app.services.varistors.modules import edit_module, follow_modules, module_views
from app.services.varistors.replacements import withdraw_module
from app.storage import device_records, devices, imports, modules, readings
from app.storage.database import chunks
from app.storage.devices import Device
from app.storage.drafts import write_long
from app.storage.imports import DeviceChanges, Import
from app.times import iso, iso_or_none, now

_WORTH_A_COPY = 1_000_000  # readings of a list's devices, which its undoing does not touch


def list_imports(context: Context, who: Principal, query: ListQuery) -> Page[ImportView]:
    def view(record: Import) -> ImportView:
        return {
            "id": record.id,
            "file_name": record.file_name,
            "imported_at": iso(record.imported_at),
            "imported_by": record.imported_by,
            "counts": record.counts,
            "undone_at": iso_or_none(record.undone_at),
            "undone_by": record.undone_by,
        }

    with context.database.read() as connection:
        found = imports.newest(connection, who.prefix, query.span, id_cursor(query.cursor), query.limit + 1)
    return page_by_id(found, query.limit, view)


def undo_import(context: Context, who: Principal, import_id: str) -> UndoneImport:
    """What a terminal or another import has also brought stays, and so does a value that was edited since."""
    with context.database.read() as connection:
        record, ids = imports.lock(connection, import_id, who.prefix), imports.devices_of(connection, import_id)
    is_list = not record or not (record.counts.get("readings_stored") or record.counts.get("readings_already_there"))
    is_drafted = not is_list or count_readings(context, ids) < _WORTH_A_COPY
    return offload_if_large(context, ids, _undo_import, who, import_id, is_drafted, pool=CHANGES)


def _undo_import(context: Context, who: Principal, import_id: str, is_drafted: bool) -> UndoneImport:
    work = partial(_take_back, context, who, import_id)
    if is_drafted:
        return write_long(context.database, partial(imports.devices_of, import_id=import_id), work, with_history=True)
    with context.database.write() as connection:
        return work(connection)


def _take_back(context: Context, who: Principal, import_id: str, connection: sa.Connection) -> UndoneImport:
    with Journal(connection, who, import_id) as journal:
        record = imports.lock(connection, import_id, who.prefix)
        if record is None:
            raise NotFound("there is no such import", "import_id")
        undo = _Undo(connection, context, journal, import_id)
        if record.undone_at is None:
            locked = list(devices.lock(connection, imports.devices_of(connection, import_id)).values())
            for device in locked:
                if device.merged_into:
                    raise Conflict("one of its devices was merged into another since: undo that merge first")
                who.require_device(device.id)
                if any(each.id > import_id for each in device_records.merges_into(connection, device.id)):
                    raise Conflict(f"another device was merged into {device.id} since: undo that merge first")
            for some in chunks(locked, 200):
                undo.take(some)
            imports.forget_changes(connection, import_id)
            record.undone_at, record.undone_by = now(), who.name
            imports.save(connection, record)
            journal.add_for_fleet(
                "import.undone", record.scope, after=filled({"file_name": record.file_name, **undo.counts})
            )
        return undo.counts


class _Undo:
    def __init__(self, connection: sa.Connection, context: Context, journal: Journal, import_id: str) -> None:
        self._connection, self._context, self._journal, self._import_id = connection, context, journal, import_id
        self.counts = UndoneImport(devices_removed=0, devices_restored=0, replacements_undone=0, readings_removed=0)

    def take(self, locked: Sequence[Device]) -> None:
        connection, ids = self._connection, [device.id for device in locked]
        others = imports.changes_of(connection, ids)
        own = {key: others[key].pop(self._import_id) for key in ids}
        varistors = [device for device in locked if device.kind == "varistor"]
        changed = [each for each in varistors if self._withdraw(each, own[each.id], list(others[each.id].values()))]
        used = device_records.with_history(connection, ids)
        unused = {key for key in ids if own[key].created and key not in used and not others[key]}
        retiring.remove(connection, self._journal, [device for device in locked if device.id in unused])
        self.counts["devices_removed"] += len(unused)
        changed = [device for device in changed if device.id not in unused]
        follow_modules(connection, self._context, changed)
        record_correction(connection, self._context, changed, history_changed=True)
        edits = []
        for device in (each for each in locked if each.id not in unused):
            part = own[device.id]
            for other_id, other in others[device.id].items() if part.created else ():
                other.created = True  # the device now stands by that import alone
                imports.save_changes(connection, other_id, {device.id: other})
            if part.edit and not part.created:
                edits.append((device, self._as_before(device, part)))
            self.counts["devices_restored"] += bool(part.edit or part.module_edits) and not part.created
        save_edits(connection, self._context, self._journal, edits)

    def _as_before(self, device: Device, part: DeviceChanges) -> Device:
        try:
            return edited(self._connection, self._context, device, undone(device, *part.edit) if part.edit else {})
        except AppError as refusal:
            raise Conflict(f"{device.id} cannot go back to what it was: {refusal}") from refusal

    def _withdraw(self, device: Device, part: DeviceChanges, others: list[DeviceChanges]) -> bool:
        """Its readings and modules. Returns whether anything changed."""
        ids = part.reading_ids().difference(*(other.reading_ids() for other in others))
        ids |= readings.versions_of(self._connection, device.id, ids) if ids else set()
        if removed := readings.remove_imported(self._connection, device.id, sorted(ids)):
            self._journal.add("readings.removed", device.id, {"readings": removed})
            self.counts["readings_removed"] += removed
            if device.last_seen_at == part.heard_at:
                device.last_seen_at = readings.last_heard(self._connection, device.id)
        was_replaced = part.edit and part.installed and part.installed < device.module
        if not part.modules and not part.module_edits and not was_replaced:
            return bool(removed)
        rows = modules.of_device(self._connection, device.id)
        if part.edit and was_replaced and not part.created:  # what it said of the device is a removed module's now
            old, new = ({name: side[name] for name in side if name in PART_FIELDS} for side in part.edit)
            for row in rows[part.installed - 1 : -1]:
                earlier = part.module_edits.get(row.id, ({}, {}))
                part.module_edits[row.id] = (earlier[0] | old, new | earlier[1])
        for number, (row, view) in enumerate(zip(rows, module_views(rows), strict=True), start=1):
            before, after = part.module_edits.get(row.id, ({}, {}))
            edit_module(
                self._journal, rows, number, {name: before[name] for name in before if view.get(name) == after[name]}
            )
        its_alone = set(part.modules).difference(*(other.modules for other in others))
        for row in rows:
            if row.id in its_alone and not row.bench_result:
                withdraw_module(self._journal, row)
                self.counts["replacements_undone"] += 1
        modules.save(self._connection, rows)
        return True
