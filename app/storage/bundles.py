"""Queries on stored bundles, and on which are live."""

from typing import Any

import sqlalchemy as sa

from app.storage.database import upsertable
from app.storage.tables import bundles, live_bundles

FLEET = ""
_LIVE = sa.select(live_bundles)


def add(connection: sa.Connection, bundle_id: str, manifest: str, onnx: bytes, now: int) -> None:
    """Store a bundle. One with the same id is overwritten, which repairs a damaged copy."""
    values = {"manifest": manifest, "onnx": onnx}
    statement = upsertable(connection, bundles).values(id=bundle_id, stored_at=now, **values)
    connection.execute(statement.on_conflict_do_update(index_elements=["id"], set_=values))


def get(connection: sa.Connection, bundle_id: str) -> Any:
    return connection.execute(sa.select(bundles).filter_by(id=bundle_id)).first()


def manifests(connection: sa.Connection) -> list[str]:
    return list(connection.scalars(sa.select(bundles.c.manifest).order_by(bundles.c.stored_at)))


def live(connection: sa.Connection) -> dict[tuple[str, str], str]:
    """Return the ids of the live bundles by (role, part number)."""
    return {(role, part_number): bundle_id for role, part_number, bundle_id in connection.execute(_LIVE).all()}


def set_live(connection: sa.Connection, role: str, part_number: str, bundle_id: str | None) -> None:
    if bundle_id is None:
        connection.execute(live_bundles.delete().filter_by(kind=role, part_number=part_number))
        return
    statement = upsertable(connection, live_bundles).values(kind=role, part_number=part_number, bundle_id=bundle_id)
    connection.execute(
        statement.on_conflict_do_update(index_elements=["kind", "part_number"], set_={"bundle_id": bundle_id})
    )
