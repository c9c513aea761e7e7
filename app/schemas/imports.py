"""What an import did, or would do."""

from typing import Any

from typing_extensions import TypedDict

MOST_LISTED = 200


class ImportCounts(TypedDict):
    devices_created: int
    devices_updated: int
    replacements_recorded: int
    readings_stored: int
    readings_already_there: int


class ImportedChange(TypedDict):
    device_id: str
    kind: str
    before: dict[str, Any] | None
    after: dict[str, Any] | None
    text: str


class ImportResult(ImportCounts):
    """`id` is null after a dry run, or where nothing changed. `changes` has the first 200 of each kind.

    `holds_past` says that the file has readings, replacements or installation dates, for which `complete` matters.
    """

    id: str | None
    dry_run: bool
    complete: bool
    holds_past: bool
    columns_left_out: list[str]
    changes: list[ImportedChange]


class ImportView(TypedDict):
    id: str
    file_name: str | None
    imported_at: str
    imported_by: str
    complete: bool
    counts: dict[str, int]
    undone_at: str | None
    undone_by: str | None


class UndoneImport(TypedDict):
    devices_removed: int
    devices_restored: int
    replacements_undone: int
    readings_removed: int
