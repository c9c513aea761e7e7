"""Import an uploaded file. A large one, or one for long histories, never enters the server's memory as rows."""

import shutil
from typing import BinaryIO

from app.formats.tables.history import SMALL_FILE_BYTES, read_fleet_file, read_if_small
from app.formats.tables.table import TableOptions
from app.formats.text import Source
from app.schemas.imports import ImportResult
from app.scratch import naming_the_folder, temporary_folder
from app.services.access.principals import Principal
from app.services.context import Context
from app.services.imports.importing import import_file
from app.services.offload import CHANGES, MANY_READINGS, count_readings


def import_upload(
    context: Context,
    who: Principal,
    upload: BinaryIO,
    options: TableOptions,
    name: str | None,
    dry_run: bool,
    complete: bool,
) -> ImportResult:
    data = upload.read(SMALL_FILE_BYTES)
    if len(data) == SMALL_FILE_BYTES:
        with temporary_folder("upload") as folder:
            # The upload's own file has no name by which a helper could open it.
            with naming_the_folder(), (folder / "table").open("wb") as copy:
                copy.write(data)
                shutil.copyfileobj(upload, copy)
            return context.in_helper(CHANGES, _read_and_import, who, folder / "table", options, name, dry_run, complete)
    file = read_if_small(data, options, MANY_READINGS)
    if file and file.readings + count_readings(context, list(file.devices)) <= MANY_READINGS:
        return import_file(context, who, file, name, dry_run, complete=complete)
    return context.in_helper(CHANGES, _read_and_import, who, data, options, name, dry_run, complete)


def _read_and_import(
    context: Context,
    who: Principal,
    source: Source,
    options: TableOptions,
    name: str | None,
    dry_run: bool,
    complete: bool,
) -> ImportResult:
    return import_file(context, who, read_fleet_file(source, options), name, dry_run, complete=complete)
