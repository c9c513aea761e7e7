"""CSV that is safe to open in a spreadsheet, and that the table reader reads back unchanged."""

import csv
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from app.formats.tables.cells import FORMULA_STARTS


def csv_chunks(columns: Sequence[str], pages: Iterable[Iterable[Mapping[str, Any]]]) -> Iterator[str]:
    yield "\ufeff" + ",".join(columns) + "\r\n"  # without the mark, Excel takes UTF-8 for the local code page
    yield from (csv_rows(columns, page) for page in pages)


def csv_rows(columns: Sequence[str], rows: Iterable[Mapping[str, Any]]) -> str:
    buffer = io.StringIO()
    # Text is always quoted: a spreadsheet that splits at semicolons must not find a formula after one.
    writer = csv.writer(buffer, quoting=csv.QUOTE_NONNUMERIC)
    writer.writerows([_inert(row.get(column)) for column in columns] for row in rows)
    return buffer.getvalue()


def _inert(value: Any) -> Any:
    if isinstance(value, bool):
        return str(value).lower()
    return "'" + value if isinstance(value, str) and value.lstrip(" ").startswith(FORMULA_STARTS) else value
