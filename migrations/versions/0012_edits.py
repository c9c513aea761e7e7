"""Edits as facts of their own, made from what imports and merges noted; and imports that are written in chunks."""

import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"

_OF_INSTALLED = ("part_number", "batch", "serial_number")
_PARTS = sa.table("import_parts", sa.column("device_id"), sa.column("import_id"), sa.column("changes", sa.JSON))
_MERGES = sa.table("merges", sa.column("device_id"), sa.column("id"), sa.column("moved", sa.JSON))
_Values = dict[str, Any]


def upgrade() -> None:
    op.add_column("readings", sa.Column("import_id", sa.Text))
    op.add_column("imports", sa.Column("hidden", sa.Boolean, nullable=False, server_default=sa.false()))
    op.drop_table("holds")
    op.create_table(
        "holds",
        *(sa.Column(name, sa.Text, nullable=False) for name in ("device_id", "import_id")),
        sa.Column("last_reading_id", sa.BigInteger, nullable=False),
        sa.PrimaryKeyConstraint("device_id", name="pk_holds"),
    )
    edits = op.create_table(
        "edits",
        *(sa.Column(name, sa.Text, nullable=False) for name in ("device_id", "id", "module_id")),
        sa.Column("operation_id", sa.Text),
        *(sa.Column(name, sa.JSON, nullable=False) for name in ("before", "after")),
        sa.Column("withdrawn", sa.Boolean, nullable=False),
        sa.PrimaryKeyConstraint("device_id", "id", name="pk_edits"),
    )
    # A device whose state was never derived has the revision 0.
    op.execute("UPDATE devices SET revision = revision + 1, derived_revision = derived_revision + 1")
    connection = op.get_bind()
    for device_id, operations in _take_operations(connection).items():
        if rows := list(_edits_of(connection, device_id, sorted(operations, key=lambda each: each[0]))):
            connection.execute(edits.insert(), rows)


def _take_operations(connection: sa.Connection) -> dict[str, list[tuple[str, _Values]]]:
    """For each device, its imports and merges with the edits that they noted, which leave their rows."""
    found = defaultdict(list)
    for device_id, import_id, changes in connection.execute(sa.select(_PARTS)).all():
        noted = {name: changes.pop(name, None) for name in ("edit", "installed", "module_edits")}
        connection.execute(_PARTS.update().filter_by(device_id=device_id, import_id=import_id).values(changes=changes))
        if noted["edit"] or noted["module_edits"]:
            found[device_id].append((import_id, noted))
    for device_id, merge_id, moved in connection.execute(sa.select(_MERGES)).all():
        filled = moved.pop("filled")
        query = sa.text("SELECT retired_at FROM devices WHERE id = :id")
        retired_at = connection.scalar(query, {"id": f"~{merge_id}"}) or 0
        moved["was_retired"] = retired_at < int(merge_id[:14], 16) - 1_000_000  # an id begins with its time
        connection.execute(_MERGES.update().filter_by(device_id=device_id, id=merge_id).values(moved=moved))
        found[device_id].append((merge_id, {"edit": [dict.fromkeys(filled), filled]}))
    return found


def _edits_of(connection: sa.Connection, device_id: str, operations: list[tuple[str, _Values]]) -> Iterator[_Values]:
    """Where a value is not what the last operation left, a person has set it since: that is an edit too."""
    present, module_ids = _present_values(connection, device_id)
    steps: list[tuple[str, str | None, str, _Values, _Values]] = []
    for key, noted in operations:
        before, after = noted["edit"] or ({}, {})
        for name in after:
            number = 1 if name == "installed_at" else noted.get("installed") or 1
            is_of_module = module_ids and name in ("installed_at", *_OF_INSTALLED)
            module_id = module_ids[min(number, len(module_ids)) - 1] if is_of_module else ""
            steps.append((key, key, module_id, {name: before[name]}, {name: after[name]}))
        steps += [
            (key, key, module_id, old, new) for module_id, (old, new) in (noted.get("module_edits") or {}).items()
        ]
    left: dict[str, _Values] = defaultdict(dict)
    edits: list[tuple[str, str | None, str, _Values, _Values]] = []
    for key, operation_id, module_id, before, after in steps:
        if since := {
            name: value for name, value in before.items() if _differ(name, left[module_id].get(name, value), value)
        }:
            edits.append((key, None, module_id, since, since))
        edits.append((key, operation_id, module_id, before, after))
        left[module_id] |= after
    for module_id, values in left.items():
        now = {name: present.get(module_id, values).get(name) for name in values}
        if since := {name: value for name, value in now.items() if _differ(name, value, values[name])}:
            edits.append((operations[-1][0], None, module_id, since, since))
    for place, (key, operation_id, module_id, before, after) in enumerate(edits):
        row = {"device_id": device_id, "id": f"{key}{place:06}", "module_id": module_id, "operation_id": operation_id}
        yield row | {"before": before, "after": after, "withdrawn": False}


def _differ(name: str, one: Any, other: Any) -> bool:
    """Migration 0011 has given sites and parts one spelling each, but not in what operations noted."""
    if name in ("site", "part_number") and one and other:
        return _key(one) != _key(other)
    return bool(one != other)


# A copy from `app.folding`, as in 0011, so that this migration stays the same when that changes.
def _key(name: str) -> str:
    words = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold()).split()
    return re.sub(r"(?<!\d) | (?!\d)", "", " ".join(words))[:600]


def _present_values(connection: sa.Connection, device_id: str) -> tuple[dict[str, _Values], list[str]]:
    """By module, with the device's own under an empty id; and the ids of its modules in their order."""

    def rows(query: str) -> list[_Values]:
        found = [dict(each) for each in connection.execute(sa.text(query), {"id": device_id}).mappings()]
        for each in (each for each in found if each["installed_at"]):
            each["installed_at"] = (
                datetime(1970, 1, 1) + timedelta(microseconds=each["installed_at"])
            ).isoformat() + "Z"
        return found

    (device,) = rows("SELECT * FROM devices WHERE id = :id")
    own = rows("SELECT * FROM modules WHERE device_id = :id AND undone_at IS NULL ORDER BY id != '0', installed_at, id")
    reasons = [each["reason"] for each in own[1:]]
    by_module = {
        each["id"]: each | {"removal_reason": reason} for each, reason in zip(own, [*reasons, None], strict=False)
    }
    return by_module | {"": device | json.loads(device["limits"] or "{}")}, list(by_module)
