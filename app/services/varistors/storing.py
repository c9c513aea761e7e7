"""Store readings, and update their devices. Posts and imports both come through `store_readings`."""

from collections import defaultdict
from collections.abc import Sequence

import sqlalchemy as sa

from app.errors import AppError
from app.services.access.principals import require_kind
from app.services.alerts.repository import CALM, AlertRepository
from app.services.context import Context
from app.services.notify.outbox import announce_unknown_trips
from app.services.state.derivation import Budget, Sources
from app.services.state.updating import budget_for, update_devices
from app.services.varistors.device_batch import DeviceBatch, DeviceBusy, Incoming, ResultOrError
from app.storage import devices, readings, unknown_devices
from app.storage.devices import Device
from app.storage.unknown_devices import Sighting
from app.times import now

_REPLAYED_PER_COMMIT, _REPLAYED_PER_READING = 300, 40  # every other sender waits for these


def ingest(context: Context, items: Sequence[Incoming]) -> list[ResultOrError]:
    """Store posts, and return after the commit. A device that needs a long replay is left stale.

    A device that is locked, as by a long import, must not hold up the others: its items are refused as busy.
    """
    budget = Budget(_REPLAYED_PER_COMMIT + _REPLAYED_PER_READING * len(items)) if context.is_serving else Budget()
    with context.database.write() as connection:
        ids = {item.device_id for item in items}
        locked = devices.lock(connection, ids, wait=False)
        busy = devices.get_many(connection, list(ids - set(locked))) if len(locked) < len(ids) else {}
        outcomes = store_readings(connection, context, locked, items, live=True, budget=budget)
        if unknown := ids - locked.keys() - busy.keys():
            sightings = [
                Sighting(key, "varistor", poster.token_id, poster.name, bool(posted.disconnected))
                for key, posted, _, poster, _ in items
                if key in unknown and poster
            ]
            _record_unknown(connection, sightings)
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
    budget: Budget | None = None,
) -> list[ResultOrError]:
    """Store the readings that are new. A `live` post, unlike an import, is a sign of life."""
    moment, budget = now(), budget or budget_for(context)
    places = defaultdict(list)
    for place, item in enumerate(items):
        places[item.device_id].append(place)
    outcomes: dict[int, ResultOrError] = {}
    batches = []
    for device_id, own in places.items():
        try:
            batch = DeviceBatch(
                connection, require_kind(locked.get(device_id), device_id, "varistor"), moment, live, budget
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
    alerts, due = AlertRepository(connection, [batch.device.id for batch in batches], moment), []
    for batch in batches:
        sent = [items[place] for place in places[batch.device.id]]
        _note_heard(batch, sent, alerts, live)
        if batch.new and (batch.has_trip or any(each.wants_forecast for each in sent)):
            due.append(batch)
    at_hand = {batch.device.id: batch.added for batch in due if batch.was_current}
    update_devices(Sources(connection, context, alerts, budget, at_hand), [batch.device for batch in due])
    for batch in due:
        _alert_of_trips(batch, alerts)
    devices.save_state(connection, [batch.device for batch in due])
    devices.save_arrivals(connection, [batch.device for batch in set(batches).difference(due)])
    alerts.save()
    return [outcomes[place] for place in range(len(items))]


def _record_unknown(connection: sa.Connection, sightings: Sequence[Sighting]) -> None:
    """A trip at an id that nobody has created can have no alert, so people are told of it directly, once."""
    tripped = [each.id for each in sightings if each.shows_trip]
    known = unknown_devices.get_many(connection, tripped[: unknown_devices.MOST_PER_TOKEN]) if tripped else {}
    unknown_devices.record(connection, sightings, now())
    if any(key not in known or not known[key].shows_trip for key in tripped):
        announce_unknown_trips(connection)


def _note_heard(batch: DeviceBatch, sent: Sequence[Incoming], alerts: AlertRepository, live: bool) -> None:
    """A visit to a position that has a terminal does not show that the terminal lives."""
    device = batch.device
    if device.highest_count >= 0 and all(each.by_hand and each.posted.surge_count is None for each in sent):
        return
    heard = batch.received_at if live else max(stored.placed_at for stored in batch.new)
    device.last_seen_at = max(device.last_seen_at or 0, heard)
    if live:
        alerts.close(device, "silent", "the device is heard again")


def _alert_of_trips(batch: DeviceBatch, alerts: AlertRepository) -> None:
    """A trip alerts in the transaction that stores it, even if its device must wait for a replay."""
    for trip in batch.unshown_trips() if batch.has_trip else ():
        alerts.observe(batch.device, "life", trip)
        if batch.device.is_stale:
            batch.device.mark_corrected(CALM)  # the alert has stepped out of turn, so its past is gone through again
