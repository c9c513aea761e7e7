"""The jobs that a server runs."""

import time
from collections.abc import Callable, Sequence
from functools import partial

from app.services.alerts import silence
from app.services.bundles import refreshing
from app.services.context import Context
from app.services.gateways.alerting import follow_quiet
from app.services.inverters.captures import prune_captures
from app.services.jobs.runner import Job
from app.services.notify.dispatch import Dispatcher
from app.services.notify.outbox import prune_deliveries
from app.services.notify.telling import plan_messages
from app.services.outcomes.learning import learn_if_due
from app.services.varistors import catching_up

_REST_PER_WORK = 50  # a look over the whole fleet may take this share of the time, and no more
_PAUSE_PER_WORK = 1.5  # with the rest between rounds, it leaves four fifths of the writer to posts


class _Survey:
    """Finds devices that need something, and works through them a few at a time, for one interval a round."""

    def __init__(
        self,
        context: Context,
        find: Callable[[Context], list[str]],
        work: Callable[[Context, Sequence[str]], object],
        at_once: int = refreshing.REFRESH_CHUNK,
    ) -> None:
        self._context, self._find, self._work, self._at_once = context, find, work, at_once
        self._waiting: list[str] = []
        self._next_look = 0.0

    def __call__(self) -> None:
        start = time.monotonic()
        if not self._waiting and start >= self._next_look:
            self._waiting = self._find(self._context)
            self._next_look = time.monotonic() + min(60, _REST_PER_WORK * (time.monotonic() - start))
        deadline = time.monotonic() + self._context.settings.background_interval_s
        while self._waiting and time.monotonic() < deadline:
            some, start = self._waiting[: self._at_once], time.monotonic()
            del self._waiting[: self._at_once]
            refreshing.each_by_itself_if_need_be(self._work, self._context, some)
            if self._waiting:
                time.sleep(max(0, min(_PAUSE_PER_WORK * (time.monotonic() - start), deadline - time.monotonic())))


def _once(step: Job) -> Job:
    """Until it has succeeded."""
    done = False

    def job() -> None:
        nonlocal done
        if not done:
            step()
            done = True

    return job


def _sparingly(step: Job, least_s: float = 0) -> Job:
    next_time = 0.0

    def job() -> None:
        nonlocal next_time
        if (start := time.monotonic()) >= next_time:
            step()
            next_time = time.monotonic() + max(least_s, min(60, _REST_PER_WORK * (time.monotonic() - start)))

    return job


def jobs(context: Context) -> dict[str, Job]:
    return {
        "silence": _Survey(context, silence.changed_devices, silence.follow_silence),
        "gateways": partial(follow_quiet, context),
        "refresh": _Survey(context, refreshing.stale_devices, refreshing.refresh),
        "calendar": _Survey(context, refreshing.outdated_devices, refreshing.move_on),
        "catching up": _Survey(context, catching_up.devices_behind, catching_up.catch_up, at_once=5),
        "learning": partial(learn_if_due, context),
        "deliveries": Dispatcher(context),
        "reminders": _sparingly(partial(plan_messages, context)),
        "old deliveries": _sparingly(partial(prune_deliveries, context), least_s=3600),
        "settings": _once(partial(refreshing.record_fleet_limits, context)),
        "pruning": partial(prune_captures, context),
    }
