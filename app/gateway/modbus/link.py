"""Polls the units of one link, round after round."""

import time
from collections import deque
from collections.abc import Mapping
from contextlib import suppress

from app.gateway.components import Link
from app.gateway.entries import Entry, reading_entry
from app.gateway.modbus.bus import Bus, NoAnswer
from app.gateway.modbus.changes import Changes, Sent
from app.gateway.modbus.dial_in import Listener
from app.gateway.modbus.profiles import Profile, decode
from app.gateway.modbus.settings import ModbusSettings
from app.gateway.modbus.units import Unit, units_of
from app.gateway.spool import Spool, SpoolFull
from app.gateway.values import Values
from app.times import iso, now

_SHARE_FOR_THE_DEAD = 0.2  # of the time that the living take
_LONGEST_REST_S = 60  # of a dead unit, where the link has time for it
_MOST_UNSAVED = 10_000


class ModbusLink(Link):
    def __init__(
        self,
        settings: ModbusSettings,
        profiles: Mapping[str, Profile],
        spool: Spool,
        listeners: Mapping[tuple[str, int], Listener] = {},
    ) -> None:
        super().__init__(settings.name)
        self._settings, self._spool, self._bus = settings, spool, Bus(settings, listeners)
        self.units = units_of(settings, profiles)
        self._changes = {
            device_id: Changes(profile, settings.heartbeat_s, self._last_sent(device_id))
            for unit in self.units
            for device_id, profile in unit.profiles.items()
        }
        self._retry_at: dict[Unit, float] = {}
        self._credit_s = 0.0  # that dead units may still take from the living
        self._unsaved: deque[tuple[Entry, Sent]] = deque()
        self.round_s = 0.0

    def _last_sent(self, device_id: str) -> Sent | None:
        with self._spool.reading() as session:
            kept = session.recall(f"sent {device_id}")
        return Sent(**kept) if kept else None

    def step(self) -> None:
        next_round = time.monotonic() + self._settings.every_s
        try:
            self.poll_round(next_round)
        except OSError as error:
            self._bus.close()
            self.trouble = f"cannot be reached: {error}"
            next_round = time.monotonic() + min(5, max(0.5, self._settings.every_s))
        self.is_settled = True
        self.rest(next_round - time.monotonic())

    def close(self) -> None:
        self._bus.close()
        self._save()

    def poll_round(self, next_round: float) -> None:
        start = time.monotonic()
        for unit in self.units:
            if not unit.is_dead and not self.stopping.is_set():
                self._poll(unit)
        self._credit_s = min(
            self._credit_s + _SHARE_FOR_THE_DEAD * (time.monotonic() - start), self._settings.timeout_s
        )
        self._retry_the_dead(next_round)
        self._save()
        self.round_s = time.monotonic() - start
        if any(unit.is_heard for unit in self.units):
            self.trouble = None
        else:
            self._bus.close_if_dead()
            causes = (self.device_troubles.get(device_id) for unit in self.units for device_id in unit.profiles)
            self.trouble = "; ".join(filter(None, ("no unit answers", next(filter(None, causes), None))))

    def _retry_the_dead(self, next_round: float) -> None:
        """In the time that is left before the next round, or else with a small share of it."""
        timeout_s = self._settings.timeout_s
        dead = sorted((unit for unit in self.units if unit.is_dead), key=self._retry_at.__getitem__)
        for unit in dead:
            start = time.monotonic()
            is_free = start + timeout_s <= next_round or (len(dead) == len(self.units) and unit is dead[0])
            is_overdue = unit is dead[0] and start > self._retry_at[unit] + _LONGEST_REST_S and self._credit_s >= 0
            if start < self._retry_at[unit] or self.stopping.is_set():
                return
            if not (is_free or is_overdue or self._credit_s >= timeout_s):
                self._credit_s += max(0, next_round - start)  # idle time that was too short to use
                return
            self._poll(unit)
            self._credit_s -= max(0, time.monotonic() - max(start, next_round))

    def _poll(self, unit: Unit) -> None:
        self.beat()
        try:
            self._read_and_keep(unit)
        except NoAnswer as error:
            if not unit.is_heard:
                for device_id in unit.profiles:
                    self.note(device_id, f"unit {unit.number}: {error}" if unit.is_dead else None)
        if unit.failures:
            rest_s = 0 if unit.is_heard else min(_LONGEST_REST_S, (unit.failures - 1) * self._settings.every_s)
            self._retry_at[unit] = time.monotonic() + rest_s

    def _read_and_keep(self, unit: Unit) -> None:
        cells, due = unit.read(self._bus), {}
        for device_id, profile in unit.profiles.items():
            found, changes = decode(profile, cells), self._changes[device_id]
            problems = "; ".join(f"{name}: {cause}" for name, cause in found.problems.items())
            self.note(device_id, problems or (None if found.values else "all its values are marked as missing"))
            self.hear(device_id)
            values, earlier, changes.unconfirmed = changes.believed(found), changes.unconfirmed, {}
            # While there is no room, nothing is taken: a counter and a contact can still be read later.
            is_wanted = changes.is_due(values, now()) and len(self._unsaved) < _MOST_UNSAVED
            if is_wanted and not (earlier and self._keep(device_id, earlier, values)):
                due[device_id] = changes.unconfirmed = values
        self._save()
        if due:
            cells = unit.read(self._bus)
            for device_id, first in due.items():
                second = decode(unit.profiles[device_id], cells).values
                if self._keep(device_id, first, second) or second.keys() >= first.keys():
                    self._changes[device_id].unconfirmed = {}
            self._save()

    def _keep(self, device_id: str, first: Values, second: Values) -> bool:
        changes, moment = self._changes[device_id], self._spool.next_time()
        if reading := changes.confirm(first, second, moment):
            entry = reading_entry(device_id, {"measured_at": iso(moment), **reading}, self.name, moment)
            self._unsaved.append((entry, changes.sent))
        return bool(reading)

    def note_new_module(self, device_id: str) -> None:
        if device_id in self._changes:
            self._changes[device_id].start_afresh()

    def _save(self) -> None:
        """What was sent is remembered in the same commit, so that a restart neither repeats nor misses a change."""
        if self._unsaved:
            with suppress(SpoolFull):
                with self._spool.adding(is_rationed=True) as session:
                    for entry, sent in self._unsaved:
                        session.add(entry)
                        session.remember(f"sent {entry.device_id}", vars(sent))
                self._unsaved.clear()
