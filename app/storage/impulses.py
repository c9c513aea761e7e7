"""Queries on the impulse records that are kept beside readings."""

import hashlib
import zlib
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa

from app.schemas.readings import Impulse
from app.storage.database import execute_many, upsert
from app.storage.tables import impulses

ReadingKey = tuple[str, int]  # a device's id and a reading's
_KEY = (impulses.c.device_id, impulses.c.reading_id)


@dataclass(frozen=True)
class StoredImpulse:
    digest: str  # by which a resend is known, also after pruning
    kept_since: int | None  # None once it is pruned
    samples: bytes | None = None  # only `get` loads them


def pack(impulse: Impulse, moment: int) -> StoredImpulse:
    """Compress a record without loss. A scope has few levels, so that leaves one or two bytes of a sample's eight."""
    head = (impulse.sample_rate_hz, len(impulse.current_a))
    data = np.concatenate((head, impulse.current_a, impulse.voltage_v or ()), dtype="<f8").tobytes()
    return StoredImpulse(hashlib.sha256(data).hexdigest()[:32], moment, zlib.compress(data, 1))


def unpack(samples: bytes) -> Impulse:
    rate, length, *values = np.frombuffer(zlib.decompress(samples), "<f8").tolist()
    current, voltage = values[: int(length)], values[int(length) :]
    return Impulse.model_construct(sample_rate_hz=rate, current_a=current, voltage_v=voltage or None)


def save(connection: sa.Connection, records: Mapping[ReadingKey, StoredImpulse]) -> None:
    rows = [{"device_id": key, "reading_id": number, **vars(each)} for (key, number), each in records.items()]
    upsert(connection, impulses, rows)


def get(connection: sa.Connection, device_id: str, reading_id: int) -> StoredImpulse | None:
    row = connection.execute(sa.select(impulses).filter_by(device_id=device_id, reading_id=reading_id)).first()
    return StoredImpulse(row.digest, row.kept_since, row.samples) if row else None


def in_id_range(connection: sa.Connection, device_id: str, reading_ids: Collection[int]) -> dict[int, StoredImpulse]:
    """Find at least these readings' records, without their samples."""
    if not reading_ids:
        return {}
    query = sa.select(impulses.c.reading_id, impulses.c.digest, impulses.c.kept_since).filter_by(device_id=device_id)
    rows = connection.execute(query.where(impulses.c.reading_id.between(min(reading_ids), max(reading_ids))))
    return {number: StoredImpulse(digest, kept_since) for number, digest, kept_since in rows}


def copy_missing(connection: sa.Connection, source: str, target: str, twins: Mapping[int, int]) -> None:
    """Give the target's readings the records that only their twins have. `twins` maps the source's ids to its own."""
    theirs = {number for number, each in in_id_range(connection, target, twins.values()).items() if each.kept_since}
    for number in in_id_range(connection, source, twins).keys() & twins.keys():
        if twins[number] not in theirs and (record := get(connection, source, number)):
            save(connection, {(target, twins[number]): record})


def remove(connection: sa.Connection, keys: Iterable[ReadingKey]) -> None:
    going = set(keys)
    there = connection.execute(sa.select(*_KEY).where(impulses.c.device_id.in_({key for key, _ in going})))
    statement = "DELETE FROM impulses WHERE device_id = ? AND reading_id = ?"
    execute_many(connection, statement, list(going.intersection(map(tuple, there))))


def prune(connection: sa.Connection, before: int, limit: int) -> int:
    """Drop the samples of old records, and return of how many. The row stays, to say that there was one."""
    old = sa.select(*_KEY).where(impulses.c.kept_since < before).limit(limit)
    emptying = impulses.update().where(sa.tuple_(*_KEY).in_(old)).values(kept_since=None, samples=None)
    return connection.execute(emptying).rowcount
