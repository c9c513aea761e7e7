"""Read and store the outcomes of the fleet's modules.

A stored row says what it was derived from. A reader adds the readings that have come since, or replays a device whose
row no longer holds, in memory. So its answer is right whatever is stored, and neither it nor a post writes a row.
"""

import hashlib
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, partial

import msgspec
import sqlalchemy as sa

from app.services.context import Context
from app.services.offload import LEARNING, offload_if_large
from app.services.outcomes.deriving import DeviceOutcome, History, Snapshots
from app.services.varistors.policy import limits_of
from app.storage import devices, modules, outcomes, parts, readings
from app.storage.database import chunks
from app.storage.outcomes import OutcomeRow, Varistor
from app.storage.readings import StoredReading
from app.times import DAY
from app.varistor.curves import YEAR
from app.varistor.reading import Limits
from app.varistor.summary import SUMMARY_VERSION

OUTCOME_VERSION = 3  # raise it with any change to what is stored, or to the rules for a failure
_READINGS_AT_ONCE = 50_000
_SAVED_AT_ONCE = 100  # devices in one transaction, for which posts may have to wait
_Read = Callable[[sa.Connection, Sequence[str]], dict[str, list[StoredReading]]]
_OUTCOME, _SNAPSHOTS = msgspec.msgpack.Decoder(DeviceOutcome), msgspec.msgpack.Decoder(Snapshots)


def histories(context: Context, condition: sa.ColumnElement[bool], with_snapshots: bool = False) -> Iterator[History]:
    """Yield the current history of each of these varistors, in the order of their ids. Writes nothing."""
    with context.database.read() as connection:
        found, catalogue = outcomes.varistors(connection, condition), parts.catalogue(connection)
    for some in chunks(found):
        yield from _current(context, some, catalogue, with_snapshots)


def _current(
    context: Context, some: Sequence[Varistor], catalogue: dict[str, str], with_snapshots: bool
) -> list[History]:
    ids, fleet, policy_id = [device.id for device in some], context.settings.limits, _policy_id(context)
    found, current, behind = dict[str, History](), set[str](), dict[str, int]()
    with context.database.read() as connection:
        rows, modules_of = outcomes.of_devices(connection, ids, with_snapshots), modules.of_devices(connection, ids)
        for device in (each for each in some if modules_of[each.id]):  # or it has just been removed or renamed
            own, row = modules_of[device.id], rows.get(device.id)
            limits = [limits_of(fleet, catalogue.get(each.part_number or ""), device.limits) for each in own]
            history = found[device.id] = History(device, own, limits)
            if row and row.policy_id == policy_id and _load(history, row):
                if row.reading_id == device.last_reading_id:
                    current.add(device.id)
                else:
                    behind[device.id] = device.last_reading_id - row.reading_id
        few = [key for key, count in behind.items() if 0 < count <= _READINGS_AT_ONCE // len(behind)]
        added = outcomes.readings_added(connection, few)
    for key in few:
        new = [each for each in added[key] if each.id <= found[key].device.last_reading_id]
        # Some are missing if the row was stored again meanwhile.
        if len(new) == behind[key] and (extended := found[key].extended(new)):
            found[key] = extended
            current.add(key)
    for history, stored in with_readings(context, [each for key, each in found.items() if key not in current]):
        found[history.device.id] = history.rebuilt(stored)
        current.add(history.device.id)
    return [each for key, each in found.items() if key in current]


def with_readings(
    context: Context, some: Iterable[History], read: _Read = readings.of_devices
) -> Iterator[tuple[History, list[StoredReading]]]:
    """Yield each with its device's readings, of which only so many are in memory at once."""
    by_id = {each.device.id: each for each in some}
    for ids in chunks(list(by_id)):
        with context.database.read() as connection:
            portions = devices.portions(connection, devices.among(ids), _READINGS_AT_ONCE)
        for portion in portions:
            with context.database.read() as connection:
                stored = read(connection, portion)
            yield from ((by_id[key], stored[key]) for key in portion)


def as_of_time(context: Context, today: Sequence[History], time: int) -> list[History]:
    """Return the histories with only the readings known at a time: from their snapshots, or else by a replay."""
    later, since = [each for each in today if each.modules_read_after(time)], time - YEAR * DAY
    last_year = partial(outcomes.readings_between, first=since, last=time)
    # One that is removed or renamed meanwhile stays None, and is left out.
    past: dict[str, History | None] = dict.fromkeys(each.device.id for each in later)
    for each, recent in with_readings(context, later, last_year):
        past[each.device.id] = each.as_of_from_snapshot(recent, since, time)
    for each, stored in with_readings(context, [each for each in later if not past[each.device.id]]):
        past[each.device.id] = each.as_of_time(stored, time)
    return [history for each in today if (history := past.get(each.device.id, each))]


def save(context: Context, some: Iterable[History]) -> None:
    """Store those that have changed and are not rewound. They must have been read with their snapshots."""
    policy_id = _policy_id(context)
    for changed in chunks([each for each in some if each.is_changed and each.until is None], _SAVED_AT_ONCE):
        rows = {each.device.id: _row(each, policy_id) for each in changed}
        with context.database.write() as connection:
            # No row may be left behind under the id of a device that is being removed or renamed.
            outcomes.save(connection, [rows[key] for key in devices.lock(connection, rows, wait=False)])


def update_outcomes(context: Context) -> None:
    """Bring the stored rows up to date, so that readers have little left to derive."""
    with context.database.read() as connection:
        ids = outcomes.outdated_ids(connection, _policy_id(context))
    if ids:
        offload_if_large(context, ids, _update, ids, pool=LEARNING)


def _update(context: Context, ids: Sequence[str]) -> None:
    for some in chunks(ids):
        save(context, histories(context, devices.among(some), with_snapshots=True))


def _policy_id(context: Context) -> str:
    return f"{OUTCOME_VERSION}/{SUMMARY_VERSION}/{_digest(context.settings.limits).hex()}"


@lru_cache(maxsize=1024)
def _digest(limits: Limits) -> bytes:
    return hashlib.sha256(repr(limits).encode()).digest()[:8]


def _basis(history: History, body: bytes) -> bytes:
    """Digest the facts that an outcome depends on, but for new readings. With the body, it shows damage too."""
    device = history.device
    facts = (
        (device.created_at, device.revision, device.retired_at, device.reposts),
        [each.installed_at for each in history.modules],
        list(map(_digest, history.limits)),
    )
    return hashlib.sha256(msgspec.msgpack.encode(facts) + body).digest()[:16]


def _checksum(data: bytes) -> bytes:
    return zlib.crc32(data).to_bytes(4)


def _row(history: History, policy_id: str) -> OutcomeRow:
    device, body = history.device, msgspec.msgpack.encode(history.outcome)
    snapshots = msgspec.msgpack.encode(history.snapshots)
    snapshots = _checksum(snapshots) + snapshots
    return OutcomeRow(
        device.id, policy_id, device.revision, device.last_reading_id, _basis(history, body), body, snapshots
    )


def _load(history: History, row: OutcomeRow) -> bool:
    """Fill the history from its row. Returns whether the row still holds, but for readings that have come since."""
    if row.snapshots and row.snapshots[:4] != _checksum(row.snapshots[4:]):
        return False
    try:
        history.outcome = _OUTCOME.decode(row.body)
        history.snapshots = _SNAPSHOTS.decode(row.snapshots[4:]) if row.snapshots else {}
    except msgspec.DecodeError:
        return False
    return row.basis == _basis(history, row.body)
