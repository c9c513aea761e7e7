"""A device's summary: read, extended, built on from a checkpoint, or built again."""

from collections.abc import Sequence

import sqlalchemy as sa

from app.storage import checkpoints, readings
from app.storage.checkpoints import Checkpoint
from app.storage.devices import Device
from app.varistor.ordering import rank
from app.varistor.reading import Reading
from app.varistor.summary import Summary, can_extend, extend, summarise, unpack

CHECKPOINT_EVERY = 64  # readings


def module_readings(connection: sa.Connection, device: Device, after_id: int = 0) -> list[Reading]:
    """Of the installed module."""
    return readings.valid(connection, device.id, device.module_since, after_id) if device.last_reading_id else []


def rebuilt_summary(connection: sa.Connection, device: Device) -> Summary:
    return summarise(module_readings(connection, device), seen_from_new=device.module > 1)


def current_summary(connection: sa.Connection, device: Device) -> Summary:
    return unpack(device.summary) or rebuilt_summary(connection, device)


def summary_with(connection: sa.Connection, device: Device, added: Sequence[Reading]) -> Summary:
    """The added readings must be in the database by now. A late one costs only as much as it is late."""
    added = sorted(added, key=rank)
    summary = unpack(device.summary)
    if summary and all(extend(summary, reading) for reading in added):
        return summary
    for checkpoint in (
        checkpoints.newest_first(connection, device.id) if device.last_reading_id > CHECKPOINT_EVERY else ()
    ):
        summary = unpack(checkpoint.summary)
        if summary and can_extend(summary, added[0]):
            later = sorted(module_readings(connection, device, checkpoint.reading_id), key=rank)
            if all(extend(summary, reading) for reading in later):
                return summary
    return rebuilt_summary(connection, device)


def checkpoint_due(device: Device, new_readings: int) -> Checkpoint | None:
    """Slots fill like the marks on a ruler, so a few checkpoints reach far back, at doubling distances."""
    before, after = (
        (device.last_reading_id - new_readings) // CHECKPOINT_EVERY,
        device.last_reading_id // CHECKPOINT_EVERY,
    )
    if before == after or device.summary is None:
        return None
    return Checkpoint(device.id, (before ^ after).bit_length(), device.last_reading_id, device.summary)
