"""The background loop. Every worker runs one, and the one that holds the lease does the work."""

import threading
import time
from collections.abc import Callable

import structlog

from app.errors import Refusal
from app.services.alerts.book import AlertBook
from app.services.bundles import catalogue as models
from app.services.context import Context
from app.services.ids import new_id
from app.services.notify import webhooks
from app.storage import alerts, devices, diagnoses, leases
from app.storage.database import chunks
from app.times import DAY, SECOND, now

_LEASE = "background"
_LEASE_S = 10  # if it runs out mid-job no harm is done: each job locks or claims what it changes
_REST_PER_WORK = 50  # a look over the whole fleet may take this share of the time, and no more
_PRUNE_CHUNK = 50
_log = structlog.get_logger()


class Background:
    def __init__(self, context: Context) -> None:
        self._context, self._holder = context, new_id()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="background", daemon=True)
        self._next_survey = 0.0
        self._stale: list[str] = []

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(timeout=_LEASE_S)

    def _run(self) -> None:
        interval = self._context.settings.background_interval_s
        held = False
        while not self._stopping.wait(interval):
            held = bool(_guarded(self._renew_lease))
            if held:
                for job in (self._survey, self._refresh, lambda: webhooks.send_due(self._context)):
                    _guarded(job)
        if held:
            _guarded(self._release_lease)

    def _renew_lease(self) -> bool:
        seconds = _LEASE_S + 2 * self._context.settings.background_interval_s
        with self._context.database.write() as connection:
            return leases.acquire(connection, _LEASE, self._holder, now(), now() + int(seconds * SECOND))

    def _release_lease(self) -> None:
        with self._context.database.write() as connection:
            leases.release(connection, _LEASE, self._holder)

    def _survey(self) -> None:
        if time.monotonic() < self._next_survey:
            return
        start = time.monotonic()
        self._stale = models.stale_devices(self._context)
        changed = silence_changes(self._context)
        self._next_survey = time.monotonic() + min(60, _REST_PER_WORK * (time.monotonic() - start))
        follow_silence(self._context, changed)
        prune_captures(self._context)

    def _refresh(self) -> None:
        """For one interval at most, so that webhooks are not held up."""
        deadline = time.monotonic() + self._context.settings.background_interval_s
        while self._stale and time.monotonic() < deadline and not self._stopping.is_set():
            some, self._stale = self._stale[: models.REFRESH_CHUNK], self._stale[models.REFRESH_CHUNK :]
            models.refresh(self._context, some)


def _guarded(job: Callable[[], object]) -> object:
    try:
        return job()
    except Refusal as refusal:
        _log.warning("background job postponed", cause=getattr(refusal, "cause", str(refusal)))
    except Exception:
        _log.exception("background job failed")
    return None


def silence_changes(context: Context) -> list[str]:
    """Devices that are silent without an alert, or have the alert and are not."""
    silent, alerted = devices.fell_silent(now(), context.silent_after_hours), alerts.device_has_open("silent")
    with context.database.read() as connection:
        return devices.ids_where(connection, (silent & ~alerted) | (~silent & alerted))


def follow_silence(context: Context, ids: list[str]) -> None:
    for some in chunks(ids, 500):
        with context.database.write() as connection:
            locked = devices.lock(connection, some)
            book = AlertBook(connection, some)
            condition = devices.among(some) & devices.fell_silent(now(), context.silent_after_hours)
            silent = set(devices.ids_where(connection, condition))
            for device in locked.values():
                if device.id in silent:
                    book.note_silence(device)
                else:
                    book.close(device, "silent", "the device no longer counts as silent")
            book.save()


def prune_captures(context: Context) -> None:
    days = context.settings.keep_waveforms_days
    while days:
        with context.database.write() as connection:
            if diagnoses.prune_captures(connection, now() - int(days * DAY), _PRUNE_CHUNK) < _PRUNE_CHUNK:
                return
