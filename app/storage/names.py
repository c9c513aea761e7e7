"""Parts and sites have one identity each. Spellings that differ in case, width or spaces are the same name.

The table `names` holds the one spelling of each name: the first that was typed, until somebody corrects it. Writers
store only that spelling, so readers can compare and group by plain equality.
"""

from collections.abc import Mapping
from typing import Any, get_args

import sqlalchemy as sa

from app.folding import name_key
from app.schemas.parts import NameKind
from app.storage import tables
from app.storage.database import upsertable
from app.storage.tables import names

_KINDS: tuple[NameKind, ...] = get_args(NameKind)
# Where names are stored, apart from `devices`.
_TABLES: dict[NameKind, tuple[sa.Table, ...]] = {
    "site": (tables.subscriptions, tables.gateways, tables.unknown_devices),
    "part_number": (tables.modules, tables.parts, tables.live_bundles),
}


def spelling(connection: sa.Connection, kind: NameKind, typed: str | None) -> str | None:
    """Return the spelling to store for a typed site or part number, or None if it is blank. A new name is added.

    It needs a write transaction, in which it asks the database only once for each name.
    """
    if not typed or not (key := name_key(typed)):
        return None
    cache = _cache(connection)
    if (kind, key) not in cache:
        # The shared lock keeps a correction of the spelling waiting until this transaction has stored its rows.
        query = _spelling_of(kind, key).with_for_update(read=True)
        if (found := connection.scalar(query)) is None:
            new = {"kind": kind, "key": key, "spelling": typed.strip()}
            connection.execute(upsertable(connection, names).on_conflict_do_nothing(), new)
            found = connection.execute(query).scalar_one()  # another transaction may have added it first
        cache[kind, key] = found
    return cache[kind, key]


def spelled(connection: sa.Connection, values: Mapping[str, Any]) -> dict[str, Any]:
    """Return a copy of some fields in which `site` and `part_number`, where present, have their `spelling`."""
    return {**values, **{kind: spelling(connection, kind, values[kind]) for kind in _KINDS if kind in values}}


class PlannedSpellings:
    """Spells as `spelled` would, for a change that is worked out before its write transaction begins."""

    def __init__(self) -> None:
        self._found: dict[tuple[NameKind, str], str] = {}

    def spelled(self, connection: sa.Connection, values: Mapping[str, Any]) -> dict[str, Any]:
        result = dict(values)
        for kind in _KINDS:
            if (typed := values.get(kind)) and (key := name_key(typed)):
                if (kind, key) not in self._found:
                    self._found[kind, key] = look_up(connection, kind, typed) or typed.strip()
                result[kind] = self._found[kind, key]
        return result


def look_up(connection: sa.Connection, kind: NameKind, typed: str) -> str | None:
    """Return the stored spelling of a name, or None if it is not known. Nothing is written."""
    return connection.scalar(_spelling_of(kind, name_key(typed)))


def lock(connection: sa.Connection, kind: NameKind, typed: str) -> str | None:
    """Return the stored spelling of a name, once no other transaction is storing that name."""
    return connection.scalar(_spelling_of(kind, name_key(typed)).with_for_update())


def respell(connection: sa.Connection, kind: NameKind, old: str, new: str) -> None:
    """Change the spelling of a locked name everywhere but in `devices`, whose rows the caller locks and saves."""
    connection.execute(names.update().filter_by(kind=kind, key=name_key(old)).values(spelling=new))
    _cache(connection).clear()
    for table in _TABLES[kind]:
        connection.execute(table.update().where(table.c[kind] == old).values({kind: new}))
    # The calibration has its factors by spelling. Without an occasion it is due to be learnt again.
    connection.execute(tables.calibration.update().values(occasion=""))


def _spelling_of(kind: NameKind, key: str) -> sa.Select[str]:
    return sa.select(names.c.spelling).filter_by(kind=kind, key=key)


def _cache(connection: sa.Connection) -> dict[tuple[NameKind, str], str]:
    """Return the spellings that the present transaction has found. `info` outlives it, so the owner is checked."""
    cache: dict[tuple[NameKind, str], str]
    owner, cache = connection.info.get(__name__, (None, {}))
    if owner is None or owner is not connection.get_transaction():
        cache = {}
        connection.info[__name__] = connection.get_transaction(), cache
    return cache
