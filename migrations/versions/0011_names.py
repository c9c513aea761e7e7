"""One spelling for each part and site. Open alerts are due for a replay, which finds how bad they have been."""

import json
import re
import secrets
import time
import unicodedata
from collections import defaultdict
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

# In the order in which they decide a spelling. Within a table the oldest row decides.
_TABLES = {
    "site": {"devices": "created_at", "subscriptions": "created_at", "gateways": "created_at"}
    | {"unknown_devices": "first_seen_at"},
    "part_number": {"devices": "created_at", "modules": "id", "parts": "part_number", "live_bundles": "kind"},
}
_LOWER_IS_STRICTER = (
    *("u_1ma_drift_limit", "leakage_limit_ua", "leakage_floor_ua", "online_leakage_rise", "temperature_limit_c"),
    *("watch_chance", "nominal_discharge_ka", "max_discharge_ka"),
)
_HIGHER_IS_STRICTER = (
    *("alpha_end_of_life", "alpha_new", "replace_surges", "replace_days", "replace_health", "watch_health"),
)
_SEARCHED = ("id", "site", "cabinet", "slot", "part_number", "batch", "serial_number")


def upgrade() -> None:
    names = op.create_table(
        "names",
        *(sa.Column(name, sa.Text, nullable=False) for name in ("kind", "key", "spelling")),
        sa.PrimaryKeyConstraint("kind", "key", name="pk_names"),
    )
    for kind in _TABLES:
        found = _spellings(kind)
        op.bulk_insert(names, [{"kind": kind, "key": key, "spelling": each[0]} for key, each in found.items()])
        for kept, *others in found.values():
            if others:
                _unify(kind, kept, others)
    op.execute(
        "UPDATE devices SET policy_id = NULL "
        "WHERE id IN (SELECT device_id FROM alerts WHERE cause = 'life' AND closed_at IS NULL)"
    )


def _run(statement: str, **values: Any) -> sa.CursorResult[Any]:
    return op.get_bind().execute(sa.text(statement), values)


def _spellings(kind: str) -> dict[str, list[str]]:
    """Return each name's spellings, with the one to keep first: the catalogue's if it has one, else the oldest."""
    found: dict[str, dict[str, None]] = defaultdict(dict)
    for table, age in _TABLES[kind].items():
        query = f"SELECT {kind} FROM {table} WHERE {kind} != '' GROUP BY {kind} ORDER BY min({age}), {kind}"
        for spelling in _run(query).scalars():
            found[_key(spelling)][spelling] = None
    found.pop("", None)
    listed = set(_run("SELECT part_number FROM parts").scalars()) if kind == "part_number" else set()
    return {key: sorted(some, key=lambda each: each not in listed) for key, some in found.items()}


def _unify(kind: str, kept: str, others: list[str]) -> None:
    _record("name.unified", {kind: ", ".join(others)}, {kind: kept})
    for other in others:
        if kind == "part_number":
            _merge_limits(kept, other)
            _merge_bundles(kept, other)
        for row in _run(f"SELECT {', '.join(_SEARCHED)} FROM devices WHERE {kind} = :other", other=other).all():
            search = _fold(" ".join(filter(None, (row._asdict() | {kind: kept}).values())))[:600]
            _run("UPDATE devices SET search = :search WHERE id = :id", search=search, id=row.id)
        for table in _TABLES[kind]:
            _run(f"UPDATE {table} SET {kind} = :kept WHERE {kind} = :other", kept=kept, other=other)
    # The background tasks then derive these devices again, and learn the calibration again.
    _run(f"UPDATE devices SET policy_id = NULL WHERE {kind} = :kept", kept=kept)
    _run("UPDATE lessons SET occasion = ''")


def _merge_limits(kept: str, other: str) -> None:
    """Fold one catalogue entry into another. Where neither value is stricter, as for U_1mA when new, `kept` wins."""
    query = "SELECT part_number, limits FROM parts WHERE part_number IN (:kept, :other)"
    entries = {row.part_number: json.loads(row.limits) for row in _run(query, kept=kept, other=other)}
    if len(entries) < 2:
        return
    merged = entries[other] | entries[kept]
    for name in entries[kept].keys() & entries[other].keys():
        if name in _LOWER_IS_STRICTER or name in _HIGHER_IS_STRICTER:
            merged[name] = (min if name in _LOWER_IS_STRICTER else max)(each[name] for each in entries.values())
    if {"nominal_discharge_ka", "max_discharge_ka"} <= merged.keys():  # In above Imax would block every later edit
        merged["nominal_discharge_ka"] = min(merged["nominal_discharge_ka"], merged["max_discharge_ka"])
    limits = json.dumps(merged, sort_keys=True, separators=(",", ":"))
    _run("DELETE FROM parts WHERE part_number = :other", other=other)
    _run("UPDATE parts SET limits = :limits WHERE part_number = :kept", limits=limits, kept=kept)
    if entries[kept] != entries[other]:
        _record("part.merged", {"entries": entries}, {"part_number": kept} | merged)


def _merge_bundles(kept: str, other: str) -> None:
    """Where both spellings have a bundle of one kind, that of `kept` stays live. The other one stays stored."""
    query = "SELECT kind, bundle_id FROM live_bundles WHERE part_number = :name"
    staying, going = ({row.kind: row.bundle_id for row in _run(query, name=name)} for name in (kept, other))
    for kind in sorted(staying.keys() & going.keys()):
        _run("DELETE FROM live_bundles WHERE kind = :kind AND part_number = :other", kind=kind, other=other)
        if staying[kind] != going[kind]:
            _record("model.switched", {"bundle": going[kind]}, {"bundle": staying[kind], "for": other})


def _record(kind: str, before: dict[str, Any], after: dict[str, Any]) -> None:
    at = time.time_ns() // 1000
    plain = {"device_id": "", "id": f"{at:014x}{secrets.token_hex(5)}", "actor": "Surgewatch", "kind": kind}
    columns = [*map(sa.column, plain), sa.column("at", sa.BigInteger)]
    events = sa.table("events", *columns, sa.column("before", sa.JSON), sa.column("after", sa.JSON))
    op.get_bind().execute(events.insert().values(**plain, at=at, before=before, after=after))


# Copies of `app.folding`, so that this migration stays the same when that changes.
def _key(name: str) -> str:
    words = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold()).split()
    return re.sub(r"(?<!\d) | (?!\d)", "", " ".join(words))[:600]


def _fold(text: str) -> str:
    text = "".join(each for each in unicodedata.normalize("NFKD", text) if not "\u0300" <= each <= "\u036f")
    return " ".join(text.casefold().split())
