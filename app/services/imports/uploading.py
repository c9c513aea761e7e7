"""Import an uploaded file. A large one, or one for long histories, never enters the server's memory as rows."""

from app.formats.tables.history import read_fleet_file, read_if_small
from app.formats.tables.table import TableOptions
from app.schemas.imports import ImportResult
from app.services.access.principals import Principal
from app.services.context import Context
from app.services.imports.importing import import_file
from app.services.offload import CHANGES, MANY_READINGS, count_readings

_SURELY_LARGE = 2**19  # bytes


def import_upload(
    context: Context, who: Principal, data: bytes, options: TableOptions, name: str | None, dry_run: bool
) -> ImportResult:
    file = read_if_small(data, options, MANY_READINGS) if len(data) < _SURELY_LARGE else None
    if file and file.readings + count_readings(context, list(file.devices)) <= MANY_READINGS:
        return import_file(context, who, file, name, dry_run)
    return context.in_helper(CHANGES, _read_and_import, who, data, options, name, dry_run)


def _read_and_import(
    context: Context, who: Principal, data: bytes, options: TableOptions, name: str | None, dry_run: bool
) -> ImportResult:
    return import_file(context, who, read_fleet_file(data, options), name, dry_run)
