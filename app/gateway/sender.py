"""Sends the spool to the service, in order. An entry leaves only when the service has answered for it."""

import random
import time
from collections.abc import Mapping
from itertools import takewhile
from urllib.parse import quote

import structlog

from app.gateway import metrics
from app.gateway.combining import Combined, combined
from app.gateway.components import Component
from app.gateway.entries import PARTS_WITHIN_S, Entry
from app.gateway.mqtt.arrivals import Arrivals
from app.gateway.service import Answer, Service, ServiceAway
from app.gateway.spool import Session, Spool, SpoolFull

_BATCH, _BATCH_BYTES = 250, 2**19
_LONGEST_WAIT_S = 15
_LONGEST_HOLD_S, _LONGEST_CAPTURE_HOLD_S = 20, 300
_log = structlog.get_logger()


class Sender(Component):
    def __init__(self, service: Service, spool: Spool, readers: Mapping[str, Arrivals]) -> None:
        super().__init__("sender")
        self._service, self._spool, self._readers = service, spool, readers
        self._wait_s = 0.5
        self._holds: dict[str, tuple[float, float]] = {}  # when a held device is tried again, and how long it waited
        self._next_look = 0.0
        self._is_catching_up = False
        self.changes = 0  # to what a person should see
        self.is_settled = True

    def step(self) -> None:
        self._spool.has_news.clear()
        try:
            is_busy = self._look_back() | self._send_next()
        except ServiceAway as away:
            self.trouble = str(away)
            self.rest(max(self._wait_s, away.retry_after_s) * random.uniform(1, 1.3))
            self._wait_s = min(_LONGEST_WAIT_S, 1.5 * self._wait_s)
        except SpoolFull:
            self.rest(1)
        else:
            if not is_busy:
                self._spool.has_news.wait(0.5)

    def _send_next(self) -> bool:
        waiting = self._queued()
        if waiting and not self._is_catching_up and any(each.link for each in waiting):
            waiting = self._with_late_parts(waiting)
        self._is_catching_up = len(waiting) == _BATCH
        if waiting:
            self._send(list(takewhile(lambda each: not each.is_capture, waiting)) or waiting[:1])
        else:
            self.trouble = None
        return bool(waiting)

    def _queued(self) -> list[Entry]:
        with self._spool.reading() as session:
            return session.oldest("queued", _BATCH, _BATCH_BYTES)

    def _with_late_parts(self, first: list[Entry]) -> list[Entry]:
        """Wait for the other values of these readings, unless a whole batch gathers sooner."""
        deadline, waiting = time.monotonic() + PARTS_WITHIN_S, first
        while len(waiting) < _BATCH and sum(len(each.body or b"") for each in waiting) <= _BATCH_BYTES:
            if time.monotonic() > deadline or self.stopping.wait(0.05):
                ids = {each.id for each in first}
                own = {part.id for each in combined(waiting) if each.parts[0].id in ids for part in each.parts}
                return [each for each in waiting if each.id in own]
            waiting = self._queued()
        return waiting

    def _look_back(self) -> bool:
        """At what a person wants sent again, and at the first entry of each device that is held."""
        if time.monotonic() < self._next_look:
            return False
        with self._spool.reading() as session:
            again, first_held = session.oldest("again", _BATCH), session.first_held()
        if again:
            with self._spool.writing() as session:
                for entry in again:
                    self._queue_again(session, entry)
            self.changes += 1
            return True
        self._next_look = time.monotonic() + 1
        self._holds = {key: self._holds.get(key, (0, 1)) for key in first_held}
        due = sorted(
            (key for key in first_held if self._holds[key][0] <= time.monotonic()), key=self._holds.__getitem__
        )
        readings = []
        for key in due[:_BATCH]:
            with self._spool.reading() as session:
                first = session.get(first_held[key])
            if first and first.is_capture:
                self._send([first])
            elif first:
                readings.append(first)
        if readings:
            self._send(readings)
        return False

    def _queue_again(self, session: Session, entry: Entry) -> None:
        session.remove([entry])
        # After a broker's address has changed, any link with that topic will do.
        readers = sorted(self._readers, key=lambda name: name != entry.link)
        reader = next((self._readers[name] for name in readers if self._readers[name].reads(entry.source)), None)
        if reader and entry.message is not None:
            for each in reader.read_again(session, entry):
                session.add(each)
        else:
            entry.state = "queued" if entry.body else "aside"
            session.add(entry)

    def _send(self, entries: list[Entry], may_combine: bool = True) -> None:
        self.beat()
        first = entries[0]
        if first.is_capture:
            path = f"devices/{quote(first.device_id or '', safe='')}/waveforms"
            self._settle(entries, [self._service.post(path, first.body or b"", "diagnosis")])
            return
        readings = combined(entries) if may_combine else [Combined([each], {}) for each in entries]
        answer = self._service.post(
            "measurements", b'{"items":[%b]}' % b",".join(each.body for each in readings), "results"
        )
        if answer.status == 200:
            self._settle_readings(readings, [Answer(each["status"], each) for each in answer.document["results"]])
        elif len(entries) == 1:
            self._settle(entries, [answer])
        else:  # one of them may be the cause
            self._send(entries[: len(entries) // 2])
            with self._spool.reading() as session:
                rest = [session.get(each.id or 0) for each in entries[len(entries) // 2 :]]
            pairs = zip(entries[len(entries) // 2 :], rest, strict=True)
            if unmoved := [entry for entry, stored in pairs if stored and stored.state == entry.state]:
                self._send(unmoved)

    def _settle_readings(self, readings: list[Combined], answers: list[Answer]) -> None:
        """The parts of one that is refused go one by one: the service may have some already, or refuse only one."""
        settled, again = [], []
        for reading, answer in zip(readings, answers, strict=True):
            if reading.parts[1:] and answer.status in (409, 422):
                again += reading.parts
            else:
                settled += [(part, answer) for part in reading.parts]
        if settled:
            self._settle([part for part, _ in settled], [answer for _, answer in settled])
        if again:
            self._send(again, may_combine=False)

    def _settle(self, entries: list[Entry], answers: list[Answer]) -> None:
        held: set[str | None] = set()
        with self._spool.writing() as session:
            for entry, answer in zip(entries, answers, strict=True):
                metrics.ANSWERS.labels(answer.status).inc()
                if answer.status == 404 or answer.status >= 500:
                    if entry.device_id not in held:
                        self._hold(session, entry, answer)
                    held.add(entry.device_id)
                    continue
                if answer.status in (200, 201):
                    session.remove([entry])
                else:
                    session.set_aside(entry, answer.cause)
                    self.changes += 1
                if entry.state == "held":
                    session.move_device(entry.device_id, "held", "queued")
                    self.changes += 1
        faults = [answer for answer in answers if answer.status >= 500]
        self.trouble, self._wait_s = faults[0].cause if len(faults) == len(answers) else None, 0.5

    def _hold(self, session: Session, entry: Entry, answer: Answer) -> None:
        """Its device waits, in order, while the others go on."""
        cause = "nobody has created the device yet" if answer.status == 404 else answer.cause
        if entry.state != "held":
            _log.warning("held", device_id=entry.device_id, cause=cause)
            session.move_device(entry.device_id, "queued", "held", cause)
            self.changes += 1
        longest = _LONGEST_CAPTURE_HOLD_S if entry.is_capture and len(entry.body or b"") > 2**16 else _LONGEST_HOLD_S
        wait_s = min(longest, 1.2 * self._holds.get(entry.device_id or "", (0, 1))[1])
        self._holds[entry.device_id or ""] = (time.monotonic() + wait_s, wait_s)
