"""Cells as people type them and spreadsheets save them. What can be read two ways is refused, not guessed."""

import json
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date, datetime, tzinfo
from typing import Any, Literal

# A small number is below 1000, so a mark in it can only be a decimal mark.
CellKind = Literal["text", "integer", "number", "small_number", "flag", "time", "json"]
DateOrder = Literal["dmy", "mdy"]

_NO_VALUE = {"", "na", "n/a", "#n/a", "nan", "null", "none", "-", "--", "\N{EN DASH}", "\N{EM DASH}"}
_FLAGS = dict.fromkeys(("true", "yes", "y", "1", "1.0", "wahr", "ja", "vrai", "oui", "是"), True)
_FLAGS |= dict.fromkeys(("false", "no", "n", "0", "0.0", "falsch", "nein", "faux", "non", "否"), False)
_TWO_WAYS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_GROUPED = re.compile(r"[-+]?[1-9]\d{0,2}([ '\u2019.,])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d*)?")
_PLAIN = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_YEAR_FIRST = re.compile(r"(\d{4})[-/.年](\d\d?)[-/.月](\d\d?)日?(.*)")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4})(.*)")
_MONTH_NAME = re.compile(r"(?:(\d\d?)[- ]([a-z]{3})[a-z]*|([a-z]{3})[a-z]*\.? (\d\d?))[-, ]+(\d{4})(.*)", re.IGNORECASE)
_CLOCK = re.compile(
    r"[T, ]*(\d\d?)(:\d\d(?::\d\d(?:[.,]\d+)?)?) ?(am|pm)? ?(z|utc|gmt|[-+]\d\d(?::?\d\d)?)?", re.IGNORECASE
)
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


@dataclass(frozen=True)
class Conventions:
    """How one file writes numbers and dates; None where nothing in it shows."""

    decimal_mark: str | None
    date_order: DateOrder | None
    timezone: tzinfo


def _tidy(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).replace("\N{MINUS SIGN}", "-").strip().removeprefix("'")


def decimal_marks(cells: Iterable[Any], small: bool) -> set[str]:
    """The marks that some cell uses in a way that cannot be a thousands separator."""
    marks = set()
    for text in {_tidy(cell) for cell in cells if isinstance(cell, str)}:
        last = re.search(r"([.,])[^.,]*$", text)
        if last and text.count(last[1]) == 1 and (small or not _TWO_WAYS.fullmatch(text)):
            marks.add(last[1])
    return marks


def date_orders(cells: Iterable[Any]) -> set[DateOrder]:
    orders: set[DateOrder] = set()
    for cell in cells:
        if isinstance(cell, str) and (match := _YEAR_LAST.match(_tidy(cell))):
            if int(match[1]) > 12 or match[2] == ".":
                orders.add("dmy")
            elif int(match[3]) > 12:
                orders.add("mdy")
    return orders


def convert(cell: Any, kind: CellKind, conventions: Conventions) -> Any:
    """The cell's value, or None for an empty one. Raises ValueError with the cause."""
    if kind == "text":
        return _text(cell)
    if isinstance(cell, str):
        cell = _tidy(cell)
        if cell.lower() in _NO_VALUE:
            return None
    if kind == "flag":
        if str(cell).lower() not in _FLAGS:
            raise ValueError(f"{cell!r} is neither true nor false")
        return _FLAGS[str(cell).lower()]
    if kind == "time":
        moment = _time(cell, conventions.date_order)
        return moment if moment.tzinfo else moment.replace(tzinfo=conventions.timezone)
    if kind == "json":
        return json.loads(str(cell))
    value = _number(cell, conventions.decimal_mark, kind)
    if kind == "integer" and not value.is_integer():
        raise ValueError(f"{cell!r} is not a whole number")
    return int(value) if kind == "integer" else value


def _text(cell: Any) -> str | None:
    if isinstance(cell, date):
        raise ValueError(f"the spreadsheet made a date of this cell ({cell}): format the column as text and retype it")
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    text = unicodedata.normalize("NFC", re.sub(r"\s", " ", str(cell))).strip(" \u200b\ufeff")
    if quoted := re.fullmatch(r'="(.*)"', text):  # how people make Excel keep leading zeros
        return quoted[1] or None
    return (
        text[1:] if text[:1] == "'" and (text[1:].startswith(FORMULA_STARTS) or text[1:].isdigit()) else text
    ) or None


def _number(cell: Any, mark: str | None, kind: CellKind) -> float:
    if isinstance(cell, int | float) and not isinstance(cell, bool):
        return float(cell)
    text = str(cell)
    if _TWO_WAYS.fullmatch(text):
        if kind == "small_number" or text[-4] == mark:
            return float(text.replace(",", "."))
        if mark is None and (kind != "integer" or text.endswith("000")):
            raise ValueError(
                f"{text!r} may have a decimal mark or a thousands separator: write it without the separator"
            )
    if grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1], "")
    if not _PLAIN.fullmatch(text):
        raise ValueError(f"{text[:40]!r} is not a number")
    return float(text.replace(",", "."))


def _time(cell: Any, order: DateOrder | None) -> datetime:
    if isinstance(cell, datetime):
        return cell
    text = str(cell)
    if match := _YEAR_FIRST.fullmatch(text):
        year, month, day, rest = match.groups()
    elif match := _YEAR_LAST.fullmatch(text):
        day, _, month, year, rest = match.groups()
        if order is None and int(day) != int(month):
            raise ValueError(
                f"{text!r} may be day/month or month/day: give the date order, or write dates as 2026-04-03"
            )
        if order == "mdy":
            day, month = month, day
    elif (match := _MONTH_NAME.fullmatch(text)) and (name := (match[2] or match[3]).lower()) in _MONTHS:
        day, month, year, rest = match[1] or match[4], _MONTHS.index(name) + 1, match[5], match[6]
    else:
        raise ValueError(f"{text[:40]!r} is not a date with a four-digit year, like 2026-04-03 14:30")
    clock = _CLOCK.fullmatch(rest.strip() or "0:00")
    try:
        if clock is None:
            raise ValueError("the time of day is unreadable")
        hour = int(clock[1]) % 12 + 12 * (clock[3].lower() == "pm") if clock[3] else int(clock[1])
        zone = "Z" if (clock[4] or "").isalpha() else clock[4] or ""
        return datetime.fromisoformat(f"{year}-{int(month):02}-{int(day):02}T{hour:02}{clock[2]}{zone}")
    except ValueError as error:
        raise ValueError(f"{text[:40]!r} is not a valid time: {error}") from error
