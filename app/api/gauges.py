"""The fleet's gauges for /metrics, which needs no token and must answer while the database does not."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass

from prometheus_client import generate_latest
from prometheus_client.core import Metric

from app.errors import Unavailable
from app.services.context import Context
from app.services.operations.fleet_metrics import fleet_gauges

_PATIENCE_S = 3
_FREE_S, _REST_PER_WORK = 0.05, 30  # counting that takes longer is done seldom, however often it is asked for


@dataclass
class _Families:
    families: Sequence[Metric]

    def collect(self) -> Sequence[Metric]:
        return self.families


class Gauges:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._counting: asyncio.Future[bytes] | None = None
        self._good_until = 0.0

    async def exposition(self) -> bytes:
        """Empty where they cannot be counted: an old count would pass for a fresh one."""
        if self._counting is None or (self._counting.done() and time.monotonic() >= self._good_until):
            self._counting = asyncio.ensure_future(self._count())
        await asyncio.wait([self._counting], timeout=_PATIENCE_S)
        return self._counting.result() if self._counting.done() else b""

    async def _count(self) -> bytes:
        start = time.monotonic()
        try:
            families = await self._context.in_thread(fleet_gauges)
        except Unavailable:
            return b""
        self._good_until = time.monotonic() + min(60, _REST_PER_WORK * (time.monotonic() - start - _FREE_S))
        return generate_latest(_Families(families))
