"""Requests that arrive while one transaction commits share the next. The queue is bounded: beyond it, 503."""

import asyncio
import random
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from app.errors import Refusal, Unavailable
from app.services.context import Context
from app.services.varistors.storing import DeviceBusy, Incoming, Outcome, ingest
from app.storage.database import within_deadline

_MOST_PER_TRANSACTION = 4000
_Request = tuple[Sequence[Incoming], "asyncio.Future[list[Outcome]]"]


class IngestQueue:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._waiting: list[_Request] = []
        self._writer = ThreadPoolExecutor(1, "ingest")
        self._task: asyncio.Task[None] | None = None
        self.depth = 0  # readings waiting or being written

    async def submit(self, items: Sequence[Incoming]) -> list[Outcome]:
        if not items:
            return []
        if self.depth and self.depth + len(items) > self._context.settings.queue_readings:
            raise Unavailable("too many readings are waiting; try again")
        self.depth += len(items)
        try:
            outcomes = await self._enqueue(items)
            deadline = time.monotonic() + self._context.database.timeout_s
            while busy := {place: each for place, each in enumerate(outcomes) if isinstance(each, DeviceBusy)}:
                if time.monotonic() > deadline:
                    raise busy.popitem()[1]
                await asyncio.sleep(random.uniform(0.005, 0.05))
                for place, outcome in zip(busy, await self._enqueue([items[place] for place in busy]), strict=True):
                    outcomes[place] = outcome
            return outcomes
        finally:
            self.depth -= len(items)

    def _enqueue(self, items: Sequence[Incoming]) -> asyncio.Future[list[Outcome]]:
        answer: asyncio.Future[list[Outcome]] = asyncio.get_running_loop().create_future()
        self._waiting.append((items, answer))
        if self._task is None or self._task.done():
            self._task = asyncio.create_task(self._drain())
        return answer

    async def close(self) -> None:
        if self._task:
            await self._task
        self._writer.shutdown()

    async def _drain(self) -> None:
        while self._waiting:
            count = size = 0
            while count < len(self._waiting) and size < _MOST_PER_TRANSACTION:
                size, count = size + len(self._waiting[count][0]), count + 1
            shared, self._waiting = self._waiting[:count], self._waiting[count:]
            await self._write(shared)

    async def _write(self, requests: list[_Request]) -> None:
        items = [item for some, _ in requests for item in some]
        try:
            writing = asyncio.get_running_loop().run_in_executor(self._writer, ingest, self._context, items)
            outcomes = await within_deadline(self._context.database, writing)
        except Exception as error:
            if len(requests) > 1 and not isinstance(error, Refusal):
                for request in requests:  # one request's fault must not fail the others
                    await self._write([request])
                return
            for _, answer in requests:
                if not answer.done():
                    answer.set_exception(error)
            return
        start = 0
        for some, answer in requests:
            if not answer.done():
                answer.set_result(outcomes[start : start + len(some)])
            start += len(some)
