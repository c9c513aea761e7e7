"""Queries on earlier summaries of a device's installed module."""

from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from app.storage.database import chunks, upsert
from app.storage.tables import checkpoints


class Checkpoint(NamedTuple):
    device_id: str
    slot: int
    reading_id: int  # the summary is of all readings up to this one
    summary: bytes


def newest_first(connection: sa.Connection, device_id: str) -> list[Checkpoint]:
    query = sa.select(checkpoints).filter_by(device_id=device_id).order_by(checkpoints.c.reading_id.desc())
    return [Checkpoint(*row) for row in connection.execute(query)]


def save(connection: sa.Connection, new: Sequence[Checkpoint]) -> None:
    upsert(connection, checkpoints, [each._asdict() for each in new])


def forget(connection: sa.Connection, device_ids: Sequence[str]) -> None:
    for some in chunks(device_ids):
        connection.execute(checkpoints.delete().where(checkpoints.c.device_id.in_(some)))
