"""The cells of a CSV file or a workbook, before any meaning is given to them."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from app.errors import Invalid
from app.formats.tables.workbook import is_workbook, sheets
from app.formats.text import decode


@dataclass(frozen=True)
class Grid:
    """One way to see the file: a sheet of a workbook, or text split at one delimiter."""

    rows: Iterable[list[Any]]
    sheet: str | None = None
    delimiter: str | None = None


def grids(data: bytes, encoding: str | None) -> Iterator[Grid]:
    if is_workbook(data):
        yield from (Grid(rows, sheet=name) for name, rows in sheets(data))
        return
    text = decode(data, encoding)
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
