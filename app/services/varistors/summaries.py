"""A device's summary: read, extended, built on from a checkpoint, or built again."""

from collections.abc import Sequence
from contextlib import closing

import sqlalchemy as sa

from app.services.varistors.falling_behind import Allowance
from app.storage import checkpoints, readings
from app.storage.checkpoints import Checkpoint
from app.storage.devices import Device
from app.varistor.ordering import rank
from app.varistor.reading import Reading
from app.varistor.summary import Summary, can_extend, extend, summarise, unpack

CHECKPOINT_EVERY = 64  # readings


def _ids_after(device: Device, reading_id: int) -> range:
    return range(reading_id + 1, device.last_reading_id + 1)


def module_readings(connection: sa.Connection, device: Device, after_id: int = 0) -> list[Reading]:
    """Of the installed module."""
    ids = _ids_after(device, after_id)
    return readings.valid(connection, device.id, device.module_since, ids) if ids else []


def rebuilt_summary(connection: sa.Connection, device: Device) -> Summary:
    return summarise(module_readings(connection, device), seen_from_new=device.module > 1)


def stored_summary(device: Device) -> Summary | None:
    return None if device.behind_since else unpack(device.summary)


def current_summary(connection: sa.Connection, device: Device) -> Summary:
    return stored_summary(device) or rebuilt_summary(connection, device)


def summary_with(
    connection: sa.Connection, device: Device, added: Sequence[Reading], allowance: Allowance | None = None
) -> Summary | None:
    """The added readings must be in the database by now. A late one costs only as much as it is late.

    None if that is more than the allowance has left.
    """
    added = sorted(added, key=rank)
    summary = stored_summary(device)
    in_module = summary.readings + len(added) if summary else device.last_reading_id
    if summary and all(extend(summary, reading) for reading in added):
        return summary
    if device.behind_since:
        return None if allowance else rebuilt_summary(connection, device)
    for checkpoint in (
        checkpoints.newest_first(connection, device.id) if device.last_reading_id > CHECKPOINT_EVERY else ()
    ):
        summary = unpack(checkpoint.summary)
        if summary and can_extend(summary, added[0]):
            if allowance and not allowance.spend(device, device.last_reading_id - checkpoint.reading_id):
                return None
            later = sorted(module_readings(connection, device, checkpoint.reading_id), key=rank)
            if all(extend(summary, reading) for reading in later):
                return summary
    return None if allowance and not allowance.spend(device, in_module) else rebuilt_summary(connection, device)


def provisional_summary(device: Device, added: Sequence[Reading]) -> tuple[Summary | None, bool]:
    """As if what the device is behind for had not come yet, so that no news waits; and whether all went in."""
    summary = unpack(device.summary)
    extended = [extend(summary, reading) for reading in sorted(added, key=rank)] if summary else []
    return summary if any(extended) else None, sum(extended) == len(added)


def streamed_summary(connection: sa.Connection, device: Device) -> Summary:
    """For a long history. Where its times give the surge order, it is never in memory as a whole."""
    saved = [
        each for each in checkpoints.newest_first(connection, device.id) if each.reading_id <= device.last_reading_id
    ]
    starts = [(unpack(each.summary), each.reading_id) for each in saved]
    for summary, reading_id in (*starts, (summarise([], device.module > 1), 0)):
        later = readings.valid_by_time(connection, device.id, device.module_since, _ids_after(device, reading_id))
        with closing(later):
            if summary and all(extend(summary, reading) for reading in later):
                return summary
    return rebuilt_summary(connection, device)


def checkpoint_due(device: Device, new_readings: int) -> Checkpoint | None:
    """Slots fill like the marks on a ruler, so a few checkpoints reach far back, at doubling distances."""
    before, after = (
        (device.last_reading_id - new_readings) // CHECKPOINT_EVERY,
        device.last_reading_id // CHECKPOINT_EVERY,
    )
    if before == after or device.summary is None or device.behind_since:
        return None
    return Checkpoint(device.id, (before ^ after).bit_length(), device.last_reading_id, device.summary)
