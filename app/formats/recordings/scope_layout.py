"""Find the block of numbers in an oscilloscope's or a simulator's text export."""

import csv
import math
import re
import unicodedata
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from app.arrays import Array
from app.errors import Invalid, TooLarge
from app.formats.recordings.recording import require_size

_DELIMITERS = (";", "\t", ",", "|", " ")
_MOST_PREAMBLE_ROWS, _LONGEST_LINE = 500, 100_000
_MISSING = {"", "nan", "n/a", "na", "#n/a", "null", "-", "--"}
_OVERLOAD = 9e37  # instruments write 9.9e37 for a sample beyond their range
_DATE = r"\d{1,4}(?P<mark>[-/.])(?:\d\d?|[A-Za-z]{3})(?P=mark)\d{1,4}"
_CLOCK = re.compile(
    rf"(?:(?P<date>{_DATE})(?:T| +|_))?(?:(?P<h>\d\d?):)?(?P<m>\d\d?):(?P<s>\d\d(?:[.:]\d{{3,}}|\.\d+)?)"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|[+-]\d\d(?::?\d\d)?)?",
    re.IGNORECASE,
)


@dataclass
class Block:
    preamble: list[list[str]]  # the rows above, without empty ones
    columns: list[int]  # where in a row each column of `values` stands
    values: Array  # NaN where a cell holds no number
    first_row: list[str]
    odd_cells: dict[int, str]  # by column of `values`: its first text that is no number, and where


def number(cell: str) -> float | None:
    """A cell's value, with a decimal point or comma. A clock time counts in seconds from midnight."""
    try:
        return float(cell)
    except ValueError:
        cell = _tidy(cell)
    if clock := _CLOCK.fullmatch(cell):
        hour = int(clock["h"] or 0)
        hour = hour % 12 + 12 * (clock["half"].lower() == "pm") if clock["half"] else hour
        return 3600 * hour + 60 * int(clock["m"]) + float(clock["s"].replace(":", "."))
    try:
        return float(cell)
    except ValueError:
        return None


def _tidy(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).strip().replace(",", ".").replace("\N{MINUS SIGN}", "-")


def is_clock(cell: str) -> bool:
    return _CLOCK.fullmatch(_tidy(cell)) is not None


def is_date(cell: str) -> bool:
    return re.fullmatch(_DATE, cell.strip()) is not None


def find_block(text: str) -> Block:
    require_size(text.count("\n") - 2 * _MOST_PREAMBLE_ROWS, 1)
    lines = text.split("\n")
    if max(map(len, lines)) > _LONGEST_LINE:
        raise TooLarge(f"the limit is {_LONGEST_LINE:,} characters a line: give each sample a line of its own", "file")
    filled = [line for line in lines[-_MOST_PREAMBLE_ROWS:] if line.strip()]
    try:
        delimiter, columns = _layout(filled[len(filled) // 2 :])
        require_size(len(lines) - 2 * _MOST_PREAMBLE_ROWS, len(columns))
        (sample,) = _rows([filled[len(filled) * 3 // 4]], delimiter)
        return _read(_rows(lines, delimiter), columns, first_is_blank=not sample[0].strip())
    except csv.Error as error:
        raise Invalid(f"not a readable CSV file: {error}", "file") from error


def _rows(lines: Iterable[str], delimiter: str) -> Iterator[list[str]]:
    if delimiter == " ":
        return (re.sub(r"\s+(?=[(\[])", "", line).split() for line in lines)
    return (
        next(csv.reader([line], delimiter=delimiter, skipinitialspace=True)) if '"' in line else line.split(delimiter)
        for line in lines
    )


def _layout(tail: list[str]) -> tuple[str, list[int]]:
    """The delimiter under which the last lines are most wholly numbers, and the columns that hold them."""
    best: tuple[tuple[bool, float], str, list[int]] = ((False, 0.0), "", [])
    text = "".join(tail)
    # Delimiters that do not occur all leave the lines whole, so one of them is enough.
    absent = [delimiter for delimiter in _DELIMITERS if delimiter not in text and delimiter != " "]
    for delimiter in (each for each in _DELIMITERS if each not in absent[1:]):
        rows = list(_rows(tail, delimiter))
        cells = [
            (place, number(cell))
            for row in rows
            for place, cell in enumerate(row)
            if cell.strip() and not is_date(cell)
        ]
        counts = np.bincount([place for place, value in cells if value is not None] or [0])
        columns = np.flatnonzero(counts > max(1, len(rows)) / 2).tolist()
        share = sum(value is not None for _, value in cells) / max(1, len(cells))
        merit = (len(columns) > 1, round(share, 1))
        if columns and share and merit > best[0]:
            best = (merit, delimiter, columns)
        if best[0] == (True, 1.0):
            break
    if not best[2]:
        raise Invalid("found no columns of numbers: expected an oscilloscope or simulator CSV, or COMTRADE", "file")
    return best[1], best[2]


def _read(rows: Iterator[list[str]], columns: list[int], first_is_blank: bool) -> Block:
    block = Block([], columns, np.empty(0), [], {})
    values = array("d")
    whole = 0  # how many of the values come before what may yet turn out to be a footer
    stray: str | None = None
    for line, row in enumerate(rows, start=1):
        if values and not stray:  # nearly every row is plain numbers, and needs none of the care below
            try:
                values.fromlist([float(row[place].replace(",", ".")) for place in columns])
            except (ValueError, IndexError):
                pass
            else:
                whole = len(values)
                continue
        if not "".join(row).strip():
            continue
        cells = [row[place] if place < len(row) else "" for place in columns]
        parsed = [number(cell) for cell in cells]
        # A word where the samples leave a blank labels a setting. Further left, settings stand beside the samples.
        is_setting = not values and first_is_blank and columns[0] == 1 and bool(row[0].strip())
        if not values and (is_setting or not _starts_block(row, cells, parsed, columns)):
            if len(block.preamble) > _MOST_PREAMBLE_ROWS:
                break
            block.preamble.append([unicodedata.normalize("NFKC", cell).strip() for cell in row])
        elif parsed.count(None) == len(parsed) > 1:
            stray = stray or f"line {line}: {' '.join(row)[:40]!r} is not a row of numbers"
        else:
            block.first_row = block.first_row or row
            values.extend(math.nan if value is None else value for value in parsed)
            for column, cell in enumerate(cells) if None in parsed else ():
                if parsed[column] is None and cell.strip():
                    block.odd_cells.setdefault(column, f"line {line} ({cell.strip()[:40]!r})")
            if parsed[0] is not None or not cells[0].strip():
                if stray:
                    raise Invalid(stray, "file")
                whole = len(values)
    if not values:
        raise Invalid(f"found no rows of numbers in the first {_MOST_PREAMBLE_ROWS} lines", "file")
    require_size(len(values) // len(columns), len(columns))
    block.values = np.frombuffer(values)[:whole].reshape(-1, len(columns)).T
    block.values[np.abs(block.values) >= _OVERLOAD] = np.nan
    return block


def _starts_block(row: list[str], cells: list[str], parsed: list[float | None], columns: list[int]) -> bool:
    too_few = len(row) <= columns[-1]
    words = sum(
        value is None and cell.strip().lower() not in _MISSING for cell, value in zip(cells, parsed, strict=True)
    )
    # A title over the columns may be their numbers.
    numbering = len(cells) > 2 and any(
        [cell.strip() for cell in cells] == [str(k) for k in range(first, first + len(cells))] for first in (0, 1)
    )
    return parsed[0] is not None and not (too_few or numbering) and 3 * words < len(cells)
