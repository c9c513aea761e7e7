"""The summary of a device's installed module, built on from the newest stored one that its readings still follow."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing

import sqlalchemy as sa

from app.services.offload import MANY_READINGS
from app.services.state.derivation import Budget
from app.storage import checkpoints, readings
from app.storage.checkpoints import Checkpoint
from app.storage.devices import Device
from app.varistor.ordering import rank
from app.varistor.reading import Reading
from app.varistor.summary import Summary, can_extend, extend, summarise, unpack

CHECKPOINT_EVERY = 64  # readings
_WORTH_COUNTING = 100  # readings, of which most may be earlier modules'
_SCANNED_PER_REPLAYED = 25  # a look-up by id goes through all of a device's readings, which costs this much less


def module_readings(connection: sa.Connection, device: Device, after_id: int = 0) -> list[Reading]:
    """The installed module's readings that stand, in the order in which they came."""
    ids = range(after_id + 1, device.last_reading_id + 1)
    return readings.valid(connection, device.id, device.module_since, ids) if ids else []


def module_size(connection: sa.Connection, device: Device) -> int:
    """About how many readings the installed module has."""
    if device.last_reading_id > _WORTH_COUNTING and device.module_since:
        return readings.count(connection, device.id, device.module_since)
    return device.last_reading_id


def rebuilt_summary(connection: sa.Connection, device: Device) -> Summary:
    return summarise(module_readings(connection, device), seen_from_new=device.module > 1)


def stored_summary(device: Device) -> Summary | None:
    """Of the readings up to `derived_reading_id`. None if it is damaged, or of another release."""
    return unpack(device.summary) if device.derived_reading_id else summarise([], seen_from_new=device.module > 1)


def extend_by(summary: Summary, new: Iterable[Reading]) -> bool:
    """Add readings that came together. False if one sorts before the summary's end, which leaves it half extended."""
    return all(extend(summary, reading) for reading in sorted(new, key=rank))


def current_summary(
    connection: sa.Connection, device: Device, budget: Budget, among_them: Sequence[Reading] = ()
) -> Summary | None:
    """Of all the module's readings; None if that costs more than the budget has left.

    A late reading costs only as much as it is late. Naming the newest readings spares starts that they cannot follow.
    """
    earliest = min(among_them, key=rank, default=None)
    for summary, after_id in _starts(connection, device):
        if summary is None or (earliest and not can_extend(summary, earliest)):
            continue
        if after_id == device.last_reading_id:
            return summary
        count = device.last_reading_id - after_id if after_id else module_size(connection, device)
        if not budget.spend(count + device.last_reading_id // _SCANNED_PER_REPLAYED):
            return None
        if count > MANY_READINGS:  # where its times give the surge order, it is never in memory as a whole
            ids = range(after_id + 1, device.last_reading_id + 1)
            with closing(readings.valid_by_time(connection, device.id, device.module_since, ids)) as later:
                if all(extend(summary, reading) for reading in later):
                    return summary
        elif after_id and extend_by(summary, module_readings(connection, device, after_id)):
            return summary
    return rebuilt_summary(connection, device)


def _starts(connection: sa.Connection, device: Device) -> Iterator[tuple[Summary | None, int]]:
    """Summaries to build on, the newest first, each with the id of its last reading."""
    if device.derived_reading_id:
        yield stored_summary(device), device.derived_reading_id
    if device.last_reading_id > CHECKPOINT_EVERY:
        for each in checkpoints.newest_first(connection, device.id):
            if each.reading_id <= device.last_reading_id:
                yield unpack(each.summary), each.reading_id
    yield summarise([], seen_from_new=device.module > 1), 0


def checkpoint_due(device: Device, summary: bytes) -> Checkpoint | None:
    """Slots fill like the marks on a ruler, so a few checkpoints reach far back, at doubling distances."""
    before, after = device.derived_reading_id // CHECKPOINT_EVERY, device.last_reading_id // CHECKPOINT_EVERY
    if before == after:
        return None
    return Checkpoint(device.id, (before ^ after).bit_length(), device.last_reading_id, summary)
