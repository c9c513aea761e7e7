"""The cells of a CSV file or a workbook, before any meaning is given to them."""

import csv
import io
import re
import zipfile
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from app.errors import Invalid, TooLarge
from app.formats.text import MAX_FILE_BYTES, TABLE_ENCODINGS, decode

_MOST_CELLS = 20_000_000
_ZIP, _OLE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


@dataclass(frozen=True)
class Grid:
    """One way to see the file: a sheet of a workbook, or text split at one delimiter."""

    rows: Iterable[list[Any]]
    sheet: str | None = None
    delimiter: str | None = None


def grids(data: bytes, encoding: str | None) -> Iterator[Grid]:
    if data.startswith((_ZIP, _OLE)):
        yield from _sheets(data)
        return
    text = decode(data, [encoding] if encoding else TABLE_ENCODINGS)
    for delimiter in ",;\t|":
        yield Grid(_split(text, delimiter), delimiter=delimiter)


def _split(text: str, delimiter: str) -> Iterator[list[str]]:
    lines = (match[0] for match in re.finditer(r"[^\n]*\n|[^\n]+", text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if any("\n" in cell and cell.count(delimiter) > 1 for cell in row):
                raise csv.Error("a quotation mark is not closed")
            yield row
    except csv.Error as error:
        raise Invalid(f"line {reader.line_num}: {error}", "file") from error


def _sheets(data: bytes) -> Iterator[Grid]:
    try:
        if data.startswith(_ZIP):
            _require_modest_size(zipfile.ZipFile(io.BytesIO(data)))
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(data))
        for name in workbook.sheet_names:
            # The library cannot tell merged cells in OpenDocument, whose archive names its type first.
            sheet = workbook.get_sheet_by_name(name, load_merged_cells=b"opendocument" not in data[:200])
            rows = sheet.to_python(skip_empty_area=False)
            # A site merged down over its devices' rows holds for each of them.
            for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
                for row in rows[top + 1 : bottom + 1]:
                    row[left : left + 1] = rows[top][left : left + 1]
            yield Grid(rows, sheet=name)
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise Invalid(f"not a readable workbook: {error}", "file") from error


def _require_modest_size(archive: zipfile.ZipFile) -> None:
    """A small workbook can unpack to gigabytes, or place one cell so far out that its sheet fills the memory."""
    if sum(member.file_size for member in archive.infolist()) > 2 * MAX_FILE_BYTES:
        raise TooLarge(f"the workbook unpacks to more than {2 * MAX_FILE_BYTES // 2**20} MiB", "file")
    for name in archive.namelist():
        if "worksheets/" in name and name.endswith(".xml"):
            width = height = 0
            for cell in re.finditer(rb"""c [^>]*?\br=["']([A-Z]{1,3})(\d{1,9})["'][^>/]*>""", archive.read(name)):
                width, height = max(width, int(cell[1], 36) if cell[1][1:] else 26), max(height, int(cell[2]))
            if width * height > _MOST_CELLS:
                raise TooLarge(
                    f"a sheet spans more than {_MOST_CELLS:,} cells: delete what lies outside the table", "file"
                )
