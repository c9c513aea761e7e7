"""Find the block of numbers in an oscilloscope's or a simulator's text export."""

import csv
import math
import re
import unicodedata
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np

from app.arrays import Array
from app.errors import Invalid
from app.formats.recordings.recording import require_size

_DELIMITERS = (";", "\t", ",", "|", " ")
_MOST_PREAMBLE_ROWS = 500
_MISSING = {"", "nan", "n/a", "na", "#n/a", "null", "-", "--"}
_CLOCK = re.compile(r"(\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d([.,]\d+)?(Z|[+-]\d\d:\d\d)?")


@dataclass(frozen=True)
class Block:
    preamble: list[list[str]]  # the rows above, without empty ones
    columns: list[int]  # where in a row each column of `values` stands
    values: Array


def number(cell: str) -> float | None:
    """A cell's value, with a decimal point or comma; a clock time counts in seconds."""
    try:
        return float(cell)
    except ValueError:
        cell = unicodedata.normalize("NFKC", cell).strip().replace(",", ".").replace("\N{MINUS SIGN}", "-")
    try:
        if clock := _CLOCK.fullmatch(cell):
            moment = datetime.fromisoformat(cell if clock[1] else f"1970-01-01 {cell}")
            return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
        return float(cell)
    except ValueError:
        return None


def find_block(text: str) -> Block:
    require_size(text.count("\n") - 2 * _MOST_PREAMBLE_ROWS, 1)
    lines = text.split("\n")
    filled = [line for line in lines[-_MOST_PREAMBLE_ROWS:] if line.strip()]
    try:
        delimiter, columns = _layout(filled[len(filled) // 2 :])
        require_size(len(lines) - 2 * _MOST_PREAMBLE_ROWS, len(columns))
        return _read(_rows(lines, delimiter), columns)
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
    for delimiter in _DELIMITERS:
        rows = list(_rows(tail, delimiter))
        cells = [(place, number(cell)) for row in rows for place, cell in enumerate(row) if cell.strip()]
        counts = np.bincount([place for place, value in cells if value is not None] or [0])
        columns = np.flatnonzero(counts > max(1, len(rows)) / 2).tolist()
        share = sum(value is not None for _, value in cells) / max(1, len(cells))
        merit = (len(columns) > 1, round(share, 1))
        if columns and share and merit > best[0]:
            best = (merit, delimiter, columns)
    if not best[2]:
        raise Invalid("found no columns of numbers: expected an oscilloscope or simulator CSV, or COMTRADE", "file")
    return best[1], best[2]


def _read(rows: Iterator[list[str]], columns: list[int]) -> Block:
    preamble: list[list[str]] = []
    values = array("d")
    stray: str | None = None
    for line, row in enumerate(rows, start=1):
        if not "".join(row).strip():
            continue
        cells = [row[place] if place < len(row) else "" for place in columns]
        parsed = [number(cell) for cell in cells]
        if not values and not _starts_block(row, cells, parsed, columns):
            if len(preamble) > _MOST_PREAMBLE_ROWS:
                break
            preamble.append([unicodedata.normalize("NFKC", cell).strip() for cell in row])
        elif parsed.count(None) == len(parsed) or (parsed[0] is None and cells[0].strip()):
            stray = stray or f"line {line}: {' '.join(row)[:40]!r} is not a row of numbers"  # harmless as a footer
        else:
            if None in parsed and (wrong := _first_wrong(cells, parsed)):
                stray = f"line {line}: {wrong!r} is not a number"
            if stray:
                raise Invalid(stray, "file")
            values.extend(math.nan if value is None else value for value in parsed)
    if not values:
        raise Invalid(f"found no rows of numbers in the first {_MOST_PREAMBLE_ROWS} lines", "file")
    require_size(len(values) // len(columns), len(columns))
    return Block(preamble, columns, np.frombuffer(values).reshape(-1, len(columns)).T)


def _first_wrong(cells: list[str], parsed: list[float | None]) -> str | None:
    pairs = zip(cells, parsed, strict=True)
    return next((cell[:40] for cell, value in pairs if value is None and cell.strip().lower() not in _MISSING), None)


def _starts_block(row: list[str], cells: list[str], parsed: list[float | None], columns: list[int]) -> bool:
    # A word just left of the numbers labels a setting. Further left, settings stand beside the samples.
    labelled = columns[0] == 1 and bool(row[0].strip())
    too_few = len(row) <= columns[-1]
    return parsed[0] is not None and not labelled and not too_few and not _first_wrong(cells, parsed)
