"""The cells of a CSV file or a workbook, before any meaning is given to them."""

import csv
import io
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, chain
from typing import Any

from app.errors import Invalid, TooLarge
from app.formats.tables.workbook import is_workbook, sheets
from app.formats.text import MAX_FILE_BYTES, Source, detect_encoding, open_source, size_of, text_blocks

MAX_CSV_BYTES = 512 * 2**20
MAX_CSV_LINES = 2_000_000
MAX_SHEET_ROWS = 500_000
csv.field_size_limit(8 * 2**20)  # a cell may hold an impulse record


@dataclass(frozen=True)
class Grid:
    """One way to see the file: a sheet of a workbook, or text split at one delimiter."""

    rows: Callable[[], Iterator[list[Any]]]  # each call starts at the top
    most_rows: int
    sheet: str | None = None
    delimiter: str | None = None


def grids(source: Source, encoding: str | None) -> Iterator[Grid]:
    """Yield each way to see the file. A workbook is held in memory, and CSV is read as its rows are asked for."""
    with open_source(source) as file:
        if is_workbook(file.read(8)):
            _require_size(source, MAX_FILE_BYTES, "a workbook")
            file.seek(0)
            yield from (Grid(rows.__iter__, MAX_SHEET_ROWS, sheet=name) for name, rows in sheets(file.read()))
            return
    _require_size(source, MAX_CSV_BYTES, "CSV")
    encoding = encoding or detect_encoding(source)
    # Counting lines is far quicker than reading rows, so a file that is too long is refused at once.
    if any(lines > MAX_CSV_LINES for lines in accumulate(each.count("\n") for each in text_blocks(source, encoding))):
        raise TooLarge(f"the limit is {MAX_CSV_LINES:,} lines: split the file", "file")
    for delimiter in ",;\t|":
        yield Grid(partial(_split, source, encoding, delimiter), MAX_CSV_LINES, delimiter=delimiter)


def _require_size(source: Source, most_bytes: int, what: str) -> None:
    if size_of(source) > most_bytes:
        raise TooLarge(f"the limit for {what} is {most_bytes // 2**20} MiB: split the file", "file")


def _split(source: Source, encoding: str, delimiter: str) -> Iterator[list[str]]:
    lines = chain.from_iterable(map(io.StringIO, text_blocks(source, encoding)))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if "\n" in "".join(row) and any("\n" in cell and cell.count(delimiter) > 1 for cell in row):
                raise csv.Error("a quotation mark is not closed")
            yield row
    except csv.Error as error:
        raise Invalid(f"line {reader.line_num}: {error}", "file") from error
