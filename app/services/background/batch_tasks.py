"""Jobs that find the devices that need something, and work through them a few at a time."""

import time
from collections import deque
from collections.abc import Callable, Sequence

import structlog

from app.errors import Unavailable
from app.services.context import Context

Work = Callable[[Context, Sequence[str]], object]  # it leaves out devices that are locked, so that none waits behind it
AT_ONCE = 50  # devices in one transaction, for which posts may have to wait
REST_PER_WORK = 50  # a look over the whole fleet may take this share of the time, and no more
NO_SUCCESS = object()
_PAUSE_PER_WORK = 1.5  # with the rest between rounds, it leaves four fifths of the writer to posts
_log = structlog.get_logger()


class BatchTask:
    """A round lasts one interval. It is no success while the latest devices could not be done."""

    def __init__(
        self, context: Context, find: Callable[[Context], list[str]], work: Work, at_once: int = AT_ONCE
    ) -> None:
        self._context, self._find, self._work, self._at_once = context, find, work, at_once
        self._waiting: list[str] = []
        self._looks_s: deque[float] = deque(maxlen=3)  # one slow look, as in an outage, says nothing of the next
        self._next_look, self._has_failed = 0.0, False

    def __call__(self) -> object:
        start = time.monotonic()
        if not self._waiting and start >= self._next_look:
            self._waiting = self._find(self._context)
            self._has_failed &= bool(self._waiting)
            self._looks_s.append(time.monotonic() - start)
            self._next_look = time.monotonic() + min(60, REST_PER_WORK * min(self._looks_s))
        deadline = time.monotonic() + self._context.settings.background_interval_s
        while self._waiting and time.monotonic() < deadline:
            some, start, self._has_failed = self._waiting[: self._at_once], time.monotonic(), True
            del self._waiting[: self._at_once]
            self._has_failed = not work_through(self._work, self._context, some)
            if self._waiting:
                time.sleep(max(0, min(_PAUSE_PER_WORK * (time.monotonic() - start), deadline - time.monotonic())))
        return NO_SUCCESS if self._has_failed else None


def work_through(work: Work, context: Context, ids: Sequence[str]) -> bool:
    """Returns whether all were done. A device on which it fails is logged, and does not keep it from the others."""
    try:
        work(context, ids)
    except Unavailable:
        raise
    except Exception:
        if len(ids) == 1:
            _log.exception("device passed over", device_id=ids[0])
            return False
        return sum(work_through(work, context, [device_id]) for device_id in ids) == len(ids)
    return True
