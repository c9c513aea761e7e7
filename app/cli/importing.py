"""surgewatch import"""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

from app.cli import base, common
from app.cli.measuring import PatternOption, open_bench_folder, with_file_options
from app.cli.opening import open_context
from app.errors import Invalid
from app.progress import progress
from app.schemas.imports import MOST_LISTED
from app.schemas.measurement_files import FileOptions
from app.services.access.principals import COMMAND_LINE
from app.services.imports import importing, undoing


@with_file_options
def import_table(
    file: Annotated[
        Path | None, typer.Argument(help="A table as CSV, Excel or ODS; or a folder of instruments' files.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would change, and change nothing.")] = False,
    complete: Annotated[
        bool,
        typer.Option(
            "--complete",
            help="The file lists every module that served, failed ones too, so its time without failures counts.",
        ),
    ] = False,
    undo: Annotated[str | None, typer.Option(help="The id of an import to take back, in place of a file.")] = None,
    date_order: common.DateOrderOption = None,
    timezone: common.TimezoneOption = None,
    encoding: common.EncodingOption = None,
    sheet: common.SheetOption = None,
    ignore_column: common.IgnoreOption = None,
    pattern: PatternOption = None,
    *,
    options: FileOptions,
) -> None:
    """Import a device list, a history or a bench's folder: all of it, or none."""
    if undo and not file and not dry_run and not complete:
        _print_counts(undoing.undo_import(open_context(), COMMAND_LINE, undo))
        return
    if undo or not file:
        raise Invalid("give a file, or --undo with an import's id and nothing else")
    if is_folder := base.is_folder(file):
        table = open_bench_folder(file, pattern, options)
    elif pattern or options != FileOptions(encoding=encoding, sheet=sheet):
        raise Invalid("--pattern and the options for instruments' files need a folder, and this is a table")
    else:
        table = common.open_fleet_file(file, common.table_options(date_order, timezone, encoding, sheet, ignore_column))
    result = importing.import_file(
        open_context(), COMMAND_LINE, table, file.absolute().name, dry_run, progress, complete
    )
    if dry_run:
        for change in result["changes"]:
            typer.echo(f"{change['device_id']}  {change['text']}")
        typer.echo(f"Nothing was stored. The first {MOST_LISTED} changes of each kind are above; in all it would give:")
    _print_counts(result)
    if result["holds_past"] and not (complete or is_folder) and (dry_run or result["id"]):
        typer.echo("If the file lists every module that served, failed ones too, import it with --complete.")
    if result["id"]:
        typer.echo(f"To take it back: surgewatch import --undo {result['id']}")


def _print_counts(result: Mapping[str, object]) -> None:
    typer.echo(", ".join(f"{name.replace('_', ' ')}: {count}" for name, count in result.items() if type(count) is int))
