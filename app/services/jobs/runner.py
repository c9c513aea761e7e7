"""Each job runs in a thread of its own, in whichever worker holds its lease, so that none can hold up another."""

import threading
import time
from collections.abc import Callable, Mapping
from typing import TypeVar

import structlog

from app.errors import Refusal
from app.services.context import Context
from app.services.ids import new_id
from app.storage import leases
from app.times import SECOND, now

Job = Callable[[], object]  # one round
Result = TypeVar("Result")
_LEASE_S = 10  # if it runs out mid-round no harm is done: each job locks or claims what it changes
_log = structlog.get_logger()


class Runner:
    def __init__(self, context: Context, jobs: Mapping[str, Job]) -> None:
        self._context, self._holder = context, new_id()
        self._stopping = threading.Event()
        self._threads = [threading.Thread(target=self._run, args=job, name=job[0], daemon=True) for job in jobs.items()]

    def start(self) -> None:
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        self._stopping.set()
        deadline = time.monotonic() + _LEASE_S
        for thread in self._threads:
            thread.join(timeout=max(0, deadline - time.monotonic()))

    def _run(self, name: str, job: Job) -> None:
        renew_at = 0.0
        while not self._stopping.wait(self._context.settings.background_interval_s):
            if time.monotonic() >= renew_at:
                renew_at = time.monotonic() + _LEASE_S / 2 if guarded(name, lambda: self._acquire(name)) else 0.0
            if renew_at:
                guarded(name, job)
        if renew_at:
            guarded(name, lambda: self._release(name))

    def _acquire(self, name: str) -> bool:
        seconds = _LEASE_S + 2 * self._context.settings.background_interval_s
        with self._context.database.write() as connection:
            return leases.acquire(connection, name, self._holder, now(), now() + int(seconds * SECOND))

    def _release(self, name: str) -> None:
        with self._context.database.write() as connection:
            leases.release(connection, name, self._holder)


def guarded(name: str, step: Callable[[], Result]) -> Result | None:
    try:
        return step()
    except Refusal as refusal:
        _log.warning("background job postponed", job=name, cause=getattr(refusal, "cause", str(refusal)))
    except Exception:
        _log.exception("background job failed", job=name)
    return None
