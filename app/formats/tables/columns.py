"""Which of a header's titles is which column."""

import difflib
import re
import unicodedata
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from app.errors import Invalid

NumberedRow = tuple[int, list[Any]]
_SIMILAR = 0.75


@dataclass(frozen=True)
class Columns:
    places: dict[str, int]
    left_out: list[str]  # titles that are like no column
    untitled: list[int]


def squeeze(title: Any) -> str:
    """`Leakage (µA)` and `leakage_ua` are the same column."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", str(title)).lower().replace("μ", "u"))


def near_miss(title: str, name: str) -> Invalid:
    return Invalid(
        f"unknown column {title!r}; did you mean {name}? Rename it, or name it as a column to leave out",
        "file",
        "--ignore-column",
    )


def find_columns(header: list[Any], names: Collection[str], ignore: Collection[str]) -> Columns:
    known, ignored = {squeeze(name): name for name in names}, set(map(squeeze, ignore))
    absent = known.keys() - set(map(squeeze, header))
    columns = Columns({}, [], [place for place, title in enumerate(header) if not str(title).strip()])
    for place, title in enumerate(header):
        short = squeeze(title)
        if place in columns.untitled or short in ignored:
            continue
        if short in known:
            if columns.places.setdefault(known[short], place) != place:
                raise Invalid(f"the column {known[short]} appears twice", "file")
        elif close := _resembled(short, known, absent):
            raise near_miss(str(title), known[close])
        else:
            columns.left_out.append(str(title).strip())
    return columns


def _resembled(title: str, known: Collection[str], absent: Collection[str]) -> str | None:
    """A column that the title misspells; or one that the table lacks, and that it shortens or extends."""
    misspelt = difflib.get_close_matches(title, known, n=1, cutoff=_SIMILAR)
    partly = [name for name in known if name in absent and (name.startswith(title) or title.startswith(name))]
    return next(iter(misspelt + partly * (len(title) > 2)), None)


def require_unused(untitled: Collection[int], row: NumberedRow) -> None:
    """Refuse a value in a column without a title. Only a first column may number the rows without having one."""
    number, cells = row
    for place in untitled:
        text = str(cells[place]).strip()
        if text and not (place == 0 and text.removesuffix(".0").isdigit()):
            raise Invalid(f"row {number}: column {place + 1} has a value but no name in the header", "file")


def repeats_header(row: NumberedRow, header: list[Any], key_place: int) -> bool:
    """As in files that were joined, or under titles merged over two rows, where the lower may hold units."""
    number, cells = row
    if cells[key_place] != header[key_place]:
        return False
    for cell, title in zip(cells, header, strict=False):
        if not squeeze(title).endswith(squeeze(cell)):
            raise Invalid(f"row {number}: this is a second header, with {cell!r} under {title!r}: keep one", "file")
    return True


def cell_address(row: int, place: int) -> str:
    letters = ""
    while place >= 0:
        letters, place = chr(ord("A") + place % 26) + letters, place // 26 - 1
    return f"{letters}{row}"
