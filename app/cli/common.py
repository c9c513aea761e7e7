"""What the commands share, those of training included."""

import io
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ValidationError

from app.errors import Invalid, Refusal
from app.formats.dates import DateOrder
from app.formats.recordings.files import read_file
from app.formats.tables.history import FleetFile, read_fleet_file
from app.formats.tables.table import TableOptions
from app.progress import console
from app.schemas.base import describe_invalid
from app.settings import Settings

Json = Annotated[bool, typer.Option("--json", help="Print JSON.")]
DateOrderOption = Annotated[DateOrder | None, typer.Option(help="For dates like 03/04/2026.")]
TimezoneOption = Annotated[str | None, typer.Option(help="Of times that name none, like Asia/Shanghai; else UTC.")]
EncodingOption = Annotated[str | None, typer.Option(help="If not UTF-8, UTF-16, GB18030 or Windows-1252.")]
SheetOption = Annotated[str | None, typer.Option(help="If a workbook holds several tables.")]
IgnoreOption = Annotated[list[str] | None, typer.Option(help="A column to leave out; may be repeated.")]


def new_command(summary: str) -> typer.Typer:
    return typer.Typer(help=summary, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def run(command: Callable[[], object]) -> None:
    """A refusal ends in one message, not a traceback."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal that cannot show a site's name must not end the command
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        command()
    except Refusal as refusal:
        cause = getattr(refusal, "cause", None)
        console.print(f"error: {refusal}" + (f" ({cause})" if cause else ""))
        raise SystemExit(1) from None


def load_settings() -> Settings:
    try:
        return Settings()
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        raise Invalid(describe_invalid(error).replace(name, f"SURGEWATCH_{name.upper()}", 1)) from error


def table_options(
    date_order: DateOrder | None,
    timezone: str | None,
    encoding: str | None,
    sheet: str | None,
    ignore: list[str] | None,
) -> TableOptions:
    return TableOptions(date_order, timezone, encoding, sheet, tuple(ignore or ()))


def open_fleet_file(path: Path, options: TableOptions) -> FleetFile:
    data = read_file(path)
    if len(data) > 2**20:
        console.print(f"Reading {path.name}")
    file = read_fleet_file(data, options)
    name_left_out(file.columns_left_out)
    return file


def name_left_out(columns: Sequence[str]) -> None:
    if columns:
        console.print(f"Columns left out: {', '.join(columns)}")


def print_columns(header: list[str], rows: list[list[object]]) -> None:
    """Plain columns that are never cut to the terminal's width, so that they can be piped."""
    cells = [header, *([("-" if value is None else str(value)) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        typer.echo("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())
