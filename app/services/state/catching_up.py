"""A worker updates the devices that its posts have left stale, beside the writer and in bulk."""

import asyncio
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import structlog

from app.services.context import Context
from app.services.state.updating import budget_for, catch_up
from app.storage.database import chunks
from app.storage.devices import Device

_AT_ONCE = 500  # devices in one transaction
_LONG_REPLAYS = 2  # at once
_ROUNDS = 4  # for one post, whose device may get more readings meanwhile
_PAUSE_S, _LONGEST_WAIT_S = 0.02, 2.0  # for the posts to pause
_log = structlog.get_logger()


class CatchingUp:
    """Updates stale devices after posts. The background task "catching up" finds any that it misses."""

    def __init__(self, context: Context, is_storing: Callable[[], bool]) -> None:
        self._context, self._is_storing = context, is_storing
        self._posted_at = 0.0
        self._quick, self._long = ThreadPoolExecutor(1, "catching up"), ThreadPoolExecutor(_LONG_REPLAYS, "replaying")
        self._waiting: dict[str, None] = {}
        self._draining: asyncio.Task[None] | None = None
        self._replays: dict[str, asyncio.Task[dict[str, Device]]] = {}

    def soon(self, ids: Iterable[str]) -> None:
        """For senders that do not wait. Posts to a device that come meanwhile are folded in together."""
        self._waiting |= dict.fromkeys(ids)
        self._posted_at = time.monotonic()
        if self._waiting and (self._draining is None or self._draining.done()):
            self._draining = asyncio.create_task(self._drain())

    async def wait_for(self, stale: dict[str, Device]) -> dict[str, Device]:
        """Returns the devices as they stand once they are current, or when the time is up."""
        found = dict(stale)
        with suppress(TimeoutError):
            async with asyncio.timeout(self._context.database.timeout_s):
                for _ in range(_ROUNDS):
                    for replay in self.replay([key for key in stale if _lacks(found[key], stale[key])]):
                        updated = await asyncio.shield(replay)
                        found |= {key: updated[key] for key in updated.keys() & stale.keys()}
        return {
            key: found[key] if found[key].last_reading_id >= each.last_reading_id else each
            for key, each in stale.items()
        }

    def close(self) -> None:
        self._waiting.clear()
        for threads in (self._quick, self._long):
            threads.shutdown(wait=False, cancel_futures=True)

    async def _drain(self) -> None:
        while self._waiting:
            await self._wait_for_a_pause()
            for ids in chunks(list(self._waiting), _AT_ONCE):
                for key in ids:
                    self._waiting.pop(key, None)
                await self._run(self._quick, list(ids), is_quick=True)

    async def _wait_for_a_pause(self) -> None:
        """In a burst, such as a gateway's backlog, a device's readings then share one forecast."""
        deadline = time.monotonic() + _LONGEST_WAIT_S
        while (moment := time.monotonic()) < deadline and (self._is_storing() or moment < self._posted_at + _PAUSE_S):
            await asyncio.sleep(_PAUSE_S)

    def replay(self, ids: list[str]) -> set[asyncio.Task[dict[str, Device]]]:
        """Senders to one device share its replay."""
        if new := [key for key in ids if key not in self._replays]:
            task = asyncio.create_task(self._run(self._long, new, is_quick=False))
            task.add_done_callback(lambda _: [self._replays.pop(key) for key in new])
            self._replays |= dict.fromkeys(new, task)
        return {self._replays[key] for key in ids}

    async def _run(self, threads: ThreadPoolExecutor, ids: list[str], is_quick: bool) -> dict[str, Device]:
        budget = budget_for(self._context) if is_quick else None
        try:
            return await asyncio.get_running_loop().run_in_executor(threads, catch_up, self._context, ids, budget)
        except Exception as error:  # the readings are stored, and the background task will try again
            _log.warning("forecast left stale", cause=repr(error))
            return {}


def _lacks(device: Device, posted_to: Device) -> bool:
    """Whether its state is from before that post."""
    return device.derived_reading_id < posted_to.last_reading_id or device.derived_revision < posted_to.revision
