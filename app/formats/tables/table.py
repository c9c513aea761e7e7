"""The one table reader: named columns of typed values, from CSV or a workbook as people keep them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, tzinfo
from itertools import islice
from typing import Any
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from app.errors import Invalid, TooLarge
from app.formats.confined import TABLES, confined
from app.formats.dates import DateOrder, date_orders
from app.formats.tables.cells import CellKind, Conventions, Unreadable, convert, decimal_marks, texts
from app.formats.tables.columns import cell_address, find_columns, repeats_header, squeeze
from app.formats.tables.grid import Grid, grids

MAX_ROWS = 500_000
_MOST_COLUMNS = 500
_MOST_TITLE_ROWS = 50
_MOST_ERRORS = 10
_TOTALS = ("total", "totals", "grandtotal", "sum", "summe", "gesamt", "合计", "总计")  # in the last row


@dataclass(frozen=True)
class TableOptions:
    """What only the user can know about a file."""

    date_order: DateOrder | None = None
    timezone: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    ignore_columns: tuple[str, ...] = ()


@dataclass(frozen=True)
class Table:
    columns: list[str]
    left_out: list[str]
    rows: list[tuple[int, dict[str, Any]]]  # (row number as a spreadsheet shows it, the cells that hold a value)


class RowErrors:
    """Gathers what is wrong with a file, so that one try shows more than the first mistake."""

    def __init__(self) -> None:
        self._messages: list[str] = []

    def add(self, row: int, message: str) -> None:
        self._messages.append(f"row {row}: {message}")
        if len(self._messages) == _MOST_ERRORS:
            self._messages.append("(stopped looking)")
            self.check()

    def check(self) -> None:
        if self._messages:
            raise Invalid("\n".join(self._messages), "file")


def read_table(data: bytes, kinds: Mapping[str, CellKind], key: str, options: TableOptions) -> Table:
    """Read the table whose header has the column `key`. Columns like none of `kinds` are left out, and named."""
    return confined(TABLES, len(data), _read_table, data, kinds, key, options)


def _read_table(data: bytes, kinds: Mapping[str, CellKind], key: str, options: TableOptions) -> Table:
    grid, header, numbered = _find_header(data, kinds, key, options)
    key_place = list(map(squeeze, header)).index(squeeze(key))
    data_rows = (row for row in numbered if _is_data(row[1]) and not repeats_header(row, header, key_place))
    rows = list(islice(data_rows, MAX_ROWS + 1))
    if len(rows) > MAX_ROWS:
        raise TooLarge(f"the limit is {MAX_ROWS:,} rows: split the file", "file")
    if rows and _is_totals(rows[-1][1], key_place):
        rows.pop()
    if not rows:
        raise Invalid("the table has a header but no rows", "file")
    columns = find_columns(header, rows, kinds, options.ignore_columns)
    places = columns.places
    conventions = _conventions(grid, rows, places, kinds, options)
    errors, table = RowErrors(), Table(list(places), columns.left_out, [])
    for number, cells in rows:
        values = {}
        if stray := next((k for k in range(len(header), len(cells)) if str(cells[k]).strip()), None):
            in_text = "it has more cells than the header; is there an unquoted comma in one?"
            errors.add(number, in_text if grid.delimiter else f"cell {cell_address(number, stray)} is beside the table")
            continue
        for name, place in places.items():
            cell = cells[place] if place < len(cells) else ""
            if isinstance(cell, Unreadable):
                errors.add(number, f"{name}: cell {cell_address(number, place)} {cell.cause}")
                continue
            try:
                value = convert(cell, kinds[name], conventions)
            except (ValueError, RecursionError) as error:
                errors.add(number, f"{name}: {error}")
                continue
            if value is not None:
                values[name] = value
        table.rows.append((number, values))
    errors.check()
    return table


def _find_header(
    data: bytes, kinds: Mapping[str, CellKind], key: str, options: TableOptions
) -> tuple[Grid, list[Any], Iterator[tuple[int, list[Any]]]]:
    known, found = set(map(squeeze, kinds)), []
    for grid in grids(data, options.encoding):
        numbered = enumerate(grid.rows, start=1)
        for _, row in islice(numbered, _MOST_TITLE_ROWS if options.sheet in (None, grid.sheet) else 0):
            if len(row) > _MOST_COLUMNS and sum(cell != "" for cell in row) > _MOST_COLUMNS:
                raise TooLarge(f"the limit is {_MOST_COLUMNS} columns", "file")
            names = set(map(squeeze, row))
            if squeeze(key) in names:
                found.append((len(names & known), grid, row, numbered))
                break
    if not found:
        raise Invalid(f"found no header row with the column {key}; the columns may be {', '.join(kinds)}", "file")
    sheets = [grid.sheet for _, grid, _, _ in found if grid.sheet]
    if len(sheets) > 1:
        raise Invalid(f"the sheets {', '.join(sheets)} each hold a table: name the one to read", "sheet")
    return max(found, key=lambda candidate: candidate[0])[1:]


def _is_data(cells: list[Any]) -> bool:
    """Not empty, and not a comment."""
    filled = [text for cell in cells if (text := str(cell).strip())]
    return bool(filled) and not (len(filled) == 1 and filled[0].startswith("#") and not filled[0][1:].isdigit())


def _is_totals(cells: list[Any], key_place: int) -> bool:
    """Named so, with figures and no other words."""
    others = [text for place, cell in enumerate(cells) if place != key_place and (text := squeeze(cell))]
    return "".join(map(squeeze, cells[key_place : key_place + 1])) in _TOTALS and "".join(others).isdigit()


def _conventions(
    grid: Grid,
    rows: list[tuple[int, list[Any]]],
    places: dict[str, int],
    kinds: Mapping[str, CellKind],
    options: TableOptions,
) -> Conventions:
    def cells_of(*wanted: CellKind) -> Iterator[Any]:
        chosen = [place for name, place in places.items() if kinds[name] in wanted]
        return (cells[place] for _, cells in rows for place in chosen if place < len(cells))

    marks = decimal_marks(cells_of("number", "integer"), False) | decimal_marks(cells_of("small_number"), True)
    marks = marks or ({"."} if grid.delimiter == "," else set())
    orders = date_orders(texts(cells_of("time")))
    return Conventions(
        decimal_mark=marks.pop() if len(marks) == 1 else None,
        date_order=options.date_order or (orders.pop() if len(orders) == 1 else None),
        timezone=_timezone(options.timezone),
    )


def _timezone(name: str | None) -> tzinfo:
    try:
        return ZoneInfo(name) if name else UTC
    except (ZoneInfoNotFoundError, ValueError, OSError) as error:
        raise Invalid(f"{name!r} is not a time zone like Asia/Shanghai", "timezone") from error
