"""Store readings and judge their devices. Posts and imports both come through `store_readings`."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import sqlalchemy as sa

from app.errors import Conflict, Refusal, Unavailable
from app.schemas.derived import derive
from app.schemas.readings import ReadingIn
from app.services.access.principals import Principal, require_kind
from app.services.alerts.book import CALM, REJUDGED, AlertBook
from app.services.context import Context
from app.services.varistors.falling_behind import Allowance, fall_behind
from app.services.varistors.judging import judge_arrivals
from app.services.varistors.summaries import (
    checkpoint_due,
    current_summary,
    provisional_summary,
    stored_summary,
    summary_with,
)
from app.storage import checkpoints, devices, modules, readings, unknown_devices
from app.storage.devices import Device
from app.storage.readings import StoredReading
from app.storage.unknown_devices import Sighting
from app.times import DAY, now, to_micros
from app.varistor.identity import Ends, Ledger, is_close, repeats
from app.varistor.reading import NO_COUNT
from app.varistor.summary import Summary

_UNTIMED_RESENDS = 500  # how far back at one count a post without a time is known for a resend


class Incoming(NamedTuple):
    device_id: str
    posted: ReadingIn
    module: int | None = None  # as a file names it
    poster: Principal | None = None

    @property
    def by_hand(self) -> bool:
        return self.poster is not None and self.poster.role != "terminal"


class Taken(NamedTuple):
    is_new: bool
    stored: StoredReading
    module: int
    device: Device


Outcome = Taken | Refusal


class DeviceBusy(Unavailable):
    """Another transaction holds the device, or it is being replayed."""

    def __init__(self, device_id: str, needs_replay: bool = False) -> None:
        super().__init__(f"{device_id} is busy; try again")
        self.device_id, self.needs_replay = device_id, needs_replay


def ingest(context: Context, items: Sequence[Incoming], allowance: Allowance | None = None) -> list[Outcome]:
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
) -> list[Outcome]:
    """Store, forecast once per device, and raise alerts. A `live` post, unlike an import, is a sign of life."""
    moment = now()
    places = defaultdict(list)
    for place, item in enumerate(items):
        places[item.device_id].append(place)
    outcomes: dict[int, Outcome] = {}
    shares = []
    for device_id, own in places.items():
        try:
            share = _Share(
                connection, require_kind(locked.get(device_id), device_id, "varistor"), moment, live, allowance
            )
        except Refusal as refusal:
            outcomes |= dict.fromkeys(own, refusal)
            continue
        share.recall([items[place].posted for place in own])
        for place in own:
            outcomes[place] = share.take(items[place])
        if live or share.new:
            shares.append(share)

    readings.insert(connection, [stored for share in shares for stored in share.new])
    readings.mark_posted(connection, [stored for share in shares for stored in share.no_longer_only_imported])
    book = AlertBook(connection, [share.device.id for share in shares], moment)
    changed = [(share.device, summary) for share in shares if (summary := share.summary())]
    judge_arrivals(connection, context, changed, book, moment)
    for share in shares:
        sent = [items[place] for place in places[share.device.id]]
        # A visit to a position that has a terminal does not show that the terminal lives.
        if share.device.highest_count >= 0 and all(each.by_hand and each.posted.surge_count is None for each in sent):
            continue
        heard = moment if live else min(moment, max(stored.placed_at for stored in share.new))
        share.device.last_seen_at = max(share.device.last_seen_at or 0, heard)
        if live:
            book.close(share.device, "silent", "the device is heard again")
    devices.save_state(connection, [share.device for share in shares])
    checkpoints.save(connection, [due for share in shares if (due := checkpoint_due(share.device, len(share.new)))])
    book.save()
    return [outcomes[place] for place in range(len(items))]


def as_stored(posted: ReadingIn, device: Device, received_at: int) -> StoredReading:
    """As the device's next reading."""
    reading, fit = derive(posted, received_at)
    placed_at = device.place_in_time(reading.measured_at, received_at)
    stored = StoredReading(reading, device.id, device.last_reading_id + 1, placed_at, posted.u_0_1ma_v)
    if fit and posted.sweep:
        stored.constant_c = fit.constant_c
        stored.sweep = {"voltage_v": posted.sweep.voltage_v, "current_a": posted.sweep.current_a}
    return stored


class _Share:
    """One device's share of a transaction."""

    def __init__(
        self, connection: sa.Connection, device: Device, moment: int, live: bool, allowance: Allowance | None
    ) -> None:
        self._connection, self.device, self._moment, self._live = connection, device, moment, live
        self._ledger: Ledger[StoredReading] = Ledger()
        self._allowance = allowance
        self._busy: DeviceBusy | None = None
        self.new: list[StoredReading] = []
        self.no_longer_only_imported: list[StoredReading] = []

    def recall(self, posted: list[ReadingIn]) -> None:
        """Load the stored readings that the incoming ones could repeat."""
        if reached := [each for each in posted if each.count <= self.device.highest_count]:
            keys = {(each.count, to_micros(each.measured_at) if each.measured_at else None) for each in reached}
            latest = _UNTIMED_RESENDS + len(posted) if self._live else None
            for stored in readings.at_counts_and_times(self._connection, self.device.id, keys, latest):
                self._ledger.recall(stored, stored.reading, self._module_at(stored.placed_at))

    def take(self, item: Incoming) -> Outcome:
        if self._busy:  # what follows must not overtake what has to wait
            return self._busy
        device, stored = self.device, as_stored(item.posted, self.device, self._moment)
        reading, stored.imported = stored.reading, not self._live
        if item.module is not None:
            self._place_in(item.module, stored)
        module = self._module_at(stored.placed_at)
        if item.module not in (None, module):
            return Conflict(
                f"by its time the reading belongs to module {module}, not {item.module}: is the time zone right?"
            )
        twins = self._ledger.twins(reading, module)
        # A file that names no modules may repeat an earlier one's readings.
        alike = self._ledger.alike(reading, module, earlier_too=not self._live and item.module is None)
        if alike and (same := next((twin for twin in alike if _repeats(stored, twin)), None)):
            self.no_longer_only_imported += [same] * (self._live and same.imported)
            return Taken(False, same, self._module_at(same.placed_at), device)
        rival = next((twin for twin in twins if twin.voided_at is None), None) if twins else None
        if rival and not reading.time_trusted and not self._has_summary:
            self._busy = DeviceBusy(device.id, needs_replay=True)  # only its summary can tell where it stands
            return self._busy
        if rival and not self._ledger.is_remeasurement(
            reading, module, None if reading.time_trusted else self._stored_ends(module)
        ):
            return _conflict(rival)
        self._ledger.add(stored, reading, module)
        self.new.append(stored)
        device.last_reading_id, device.highest_count = stored.id, max(device.highest_count, reading.surge_count)
        return Taken(True, stored, module, device)

    def summary(self) -> Summary | None:
        """The installed module's, if it changed."""
        since = self.device.module_since
        added = [stored.reading for stored in self.new if since is None or stored.placed_at >= since]
        if not added:
            return None
        if self.device.behind_because and not self._allowance:
            return None  # the replay that settles its alert will take these too
        if summary := summary_with(self._connection, self.device, added, self._allowance):
            return summary
        summary, is_whole = provisional_summary(self.device, added)
        if self.device.behind_since and not is_whole:  # the replay must then look at each post, not only at the end
            self.device.behind_because = self.device.behind_because or CALM
        fall_behind(self.device, at=self._moment)
        return summary

    @cached_property
    def _replacements(self) -> list[int]:
        return modules.replacement_times(modules.of_device(self._connection, self.device.id))

    @cached_property
    def _has_summary(self) -> bool:
        """Or may build it here. If not, the device falls behind."""
        device, allowance = self.device, self._allowance
        if allowance is None:
            return True
        if not (device.behind_since or stored_summary(device) or allowance.spend(device, device.last_reading_id)):
            fall_behind(device, REJUDGED)
        return not device.behind_since

    @cached_property
    def _summary_before(self) -> Summary:
        return current_summary(self._connection, self.device)

    def _stored_ends(self, module: int) -> Ends | None:
        if module != self.device.module or not self._summary_before.readings:
            return None
        return Ends(self._summary_before.counter, self._summary_before.newest_counter)

    def _module_at(self, time: int) -> int:
        if self.device.module_since is None or time >= self.device.module_since:
            return self.device.module
        return modules.number_at(self._replacements, time)

    def _place_in(self, module: int, stored: StoredReading) -> None:
        """A file's word on the module counts where there is no trusted time, or a clock may have been fast."""
        if module < self._module_at(stored.placed_at):
            removed_at = self._replacements[module - 1]
            if not stored.reading.time_trusted or stored.placed_at < removed_at + DAY:
                stored.placed_at = removed_at - 1


def _repeats(new: StoredReading, old: StoredReading) -> bool:
    """Two sweeps are compared as posted."""
    if new.sweep and old.sweep:
        return (
            new.sweep == old.sweep
            and new.reading.values[2:] == old.reading.values[2:]
            and is_close(new.reading.u_1ma_v, old.reading.u_1ma_v)
        )
    return repeats(new.reading, old.reading)


def _conflict(stored: StoredReading) -> Conflict:
    if stored.reading.surge_count == NO_COUNT:
        return Conflict(
            f"reading {stored.id} has the same time but other values: correct it, or give this its own time",
            "measured_at",
        )
    return Conflict(
        f"reading {stored.id} has the same surge_count ({stored.reading.surge_count}), counter_epoch and measured_at, "
        "but other values; give a re-measurement its own measured_at, raise counter_epoch after a counter restart, "
        "and record a replacement for a new module",
        "surge_count",
    )
