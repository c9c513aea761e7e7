"""A workbook's sheets as rows of cells. An empty cell is an empty string."""

import io
import zipfile
from collections.abc import Iterator
from typing import Any

from app.errors import Invalid, Refusal, TooLarge
from app.formats.tables import excel, opendocument
from app.formats.text import MAX_FILE_BYTES

_ZIP, _OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_MOST_CELLS = 20_000_000


def is_workbook(data: bytes) -> bool:
    return data.startswith((_ZIP, _OLE))


def sheets(data: bytes) -> Iterator[tuple[str, list[list[Any]]]]:
    try:
        archive = zipfile.ZipFile(io.BytesIO(data)) if data.startswith(_ZIP) else None
        if archive and sum(member.file_size for member in archive.infolist()) > 2 * MAX_FILE_BYTES:
            raise TooLarge(f"the workbook unpacks to more than {2 * MAX_FILE_BYTES // 2**20} MiB", "file")
        if archive and "content.xml" in archive.namelist():
            yield from opendocument.sheets(archive, _require_modest_span)
        else:
            yield from excel.sheets(data, archive, _require_modest_span)
    except Refusal:
        raise
    except Exception as error:  # on a damaged file, the libraries raise whatever they stumble on
        raise Invalid(f"not a readable workbook: {error}", "file") from error


def _require_modest_span(cells: int) -> None:
    """A small workbook can place one cell so far out that its sheet fills the memory."""
    if cells > _MOST_CELLS:
        raise TooLarge(f"a sheet spans more than {_MOST_CELLS:,} cells: delete what lies outside the table", "file")
