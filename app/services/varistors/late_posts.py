"""Who sent a late reading waits for its replay, and nobody else. If that takes long, the forecast is stale."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import structlog

from app.services.context import Context
from app.services.varistors.catching_up import catch_up
from app.services.varistors.device_batch import IngestResult, ItemResult
from app.storage.devices import Device

_ROUNDS = 4
_log = structlog.get_logger()


class Replays:
    def __init__(self, context: Context) -> None:
        self._context, self._threads = context, ThreadPoolExecutor(2, "catching up")
        self._running: dict[str, asyncio.Task[dict[str, Device]]] = {}

    async def after(self, outcomes: list[ItemResult]) -> list[ItemResult]:
        """The outcomes, with their devices as they stand once they have caught up."""
        if not any(isinstance(each, IngestResult) and each.device.behind_since for each in outcomes):
            return outcomes
        standing = {each.device.id: each.device for each in outcomes if isinstance(each, IngestResult) and each.is_new}
        with suppress(TimeoutError):
            async with asyncio.timeout(self._context.database.timeout_s):
                for _ in range(_ROUNDS):
                    for replay in self.start([key for key, device in standing.items() if device.behind_since]):
                        for key, device in (await asyncio.shield(replay)).items():
                            if key in standing and device.last_reading_id >= standing[key].last_reading_id:
                                standing[key] = device
        return [
            each._replace(device=standing.get(each.device.id, each.device)) if isinstance(each, IngestResult) else each
            for each in outcomes
        ]

    def start(self, ids: list[str]) -> set[asyncio.Task[dict[str, Device]]]:
        """Senders to one device share its replay."""
        if new := [key for key in ids if key not in self._running]:
            self._running |= dict.fromkeys(new, asyncio.create_task(self._replay(new)))
        return {self._running[key] for key in ids}

    async def _replay(self, ids: list[str]) -> dict[str, Device]:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._threads, catch_up, self._context, ids)
        except Exception as error:  # the readings are stored, and a background job will try again
            _log.warning("forecast left stale", cause=repr(error))
            return {}
        finally:
            for key in ids:
                del self._running[key]

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
