"""Store readings and judge their devices. Posts and imports both come through `store_readings`."""

from collections import defaultdict
from collections.abc import Sequence

import sqlalchemy as sa

from app.errors import AppError
from app.services.access.principals import require_kind
from app.services.alerts.repository import AlertRepository
from app.services.context import Context
from app.services.varistors.device_batch import DeviceBatch, DeviceBusy, Incoming, ItemResult
from app.services.varistors.falling_behind import Allowance
from app.services.varistors.judging import judge_arrivals
from app.services.varistors.summaries import (
    checkpoint_due,
)
from app.storage import checkpoints, devices, readings, unknown_devices
from app.storage.devices import Device
from app.storage.unknown_devices import Sighting
from app.times import now


def ingest(context: Context, items: Sequence[Incoming], allowance: Allowance | None = None) -> list[ItemResult]:
    """Returns only after the commit. A device that is locked, as by a long import, must not hold up the others.

    A device that needs a longer replay than the allowance covers gets its readings stored, and is left behind.
    """
    if allowance:
        allowance.begin(len(items))
    with context.database.write() as connection:
        ids = {item.device_id for item in items}
        locked = devices.lock(connection, ids, wait=False)
        busy = devices.get_many(connection, list(ids - set(locked))) if len(locked) < len(ids) else {}
        outcomes = store_readings(connection, context, locked, items, live=True, allowance=allowance)
        if unknown := ids - locked.keys() - busy.keys():
            sightings = [
                Sighting(key, "varistor", poster.token_id, poster.name, bool(posted.disconnected))
                for key, posted, _, poster in items
                if key in unknown and poster
            ]
            unknown_devices.record(connection, sightings, now())
    return [
        DeviceBusy(item.device_id) if item.device_id in busy else outcome
        for item, outcome in zip(items, outcomes, strict=True)
    ]


def store_readings(
    connection: sa.Connection,
    context: Context,
    locked: dict[str, Device],
    items: Sequence[Incoming],
    live: bool,
    allowance: Allowance | None = None,
) -> list[ItemResult]:
    """Store, forecast once per device, and raise alerts. A `live` post, unlike an import, is a sign of life."""
    moment = now()
    places = defaultdict(list)
    for place, item in enumerate(items):
        places[item.device_id].append(place)
    outcomes: dict[int, ItemResult] = {}
    batches = []
    for device_id, own in places.items():
        try:
            batch = DeviceBatch(
                connection, require_kind(locked.get(device_id), device_id, "varistor"), moment, live, allowance
            )
        except AppError as refusal:
            outcomes |= dict.fromkeys(own, refusal)
            continue
        batch.recall([items[place].posted for place in own])
        for place in own:
            outcomes[place] = batch.take(items[place])
        if live or batch.new:
            batches.append(batch)

    readings.insert(connection, [stored for batch in batches for stored in batch.new])
    readings.mark_posted(connection, [stored for batch in batches for stored in batch.no_longer_only_imported])
    book = AlertRepository(connection, [batch.device.id for batch in batches], moment)
    changed = []
    for batch in batches:
        if summary := batch.summary():
            changed.append((batch.device, summary))
        # The forecast shows no trip that has ended already, is an earlier module's, or must wait for a replay.
        for trip in () if summary and summary.disconnected else batch.trips():
            book.observe(batch.device, "life", trip)
    judge_arrivals(connection, context, changed, book, moment)
    for batch in batches:
        sent = [items[place] for place in places[batch.device.id]]
        # A visit to a position that has a terminal does not show that the terminal lives.
        if batch.device.highest_count >= 0 and all(each.by_hand and each.posted.surge_count is None for each in sent):
            continue
        heard = batch.received_at if live else max(stored.placed_at for stored in batch.new)
        batch.device.last_seen_at = max(batch.device.last_seen_at or 0, heard)
        if live:
            book.close(batch.device, "silent", "the device is heard again")
    devices.save_state(connection, [batch.device for batch in batches])
    checkpoints.save(connection, [due for batch in batches if (due := checkpoint_due(batch.device, len(batch.new)))])
    book.save()
    return [outcomes[place] for place in range(len(items))]
