"""Which time at risk counts in learning.

Time without a failure is evidence only if a failure in it would be on record. That holds while a module is under watch
(see `ModuleRecord.watched_from`). An imported past that nobody has called complete may list just the survivors.
"""

import sys
from collections.abc import Sequence

from app.times import DAY
from app.varistor.curves import YEAR
from app.varistor.outcomes import Life, ModuleRecord

_NEVER = sys.maxsize
_LONG_UNREAD = 30 * DAY

Lives = Sequence[tuple[ModuleRecord, Life]]


def counting_starts(lives: Lives) -> list[int]:
    """Return the time from which each of a fleet's lives counts. It lies after the life's end if none of it does."""
    imported_from, needs_reading = _imported_past_from(lives), _has_unseen_failures(lives)
    starts = []
    for record, life in lives:
        watched_from = _NEVER if record.watched_from is None else record.watched_from
        if needs_reading and life.entered_at != record.installed_at:
            watched_from = max(watched_from, record.observed.first_at or _NEVER)
        starts.append(max(life.entered_at, min(watched_from, imported_from)))
    return starts


def _imported_past_from(lives: Lives) -> int:
    """Return the time from which a past counts that was not watched: a year before the first recorded outcome.

    Years without any outcome are rather a list of survivors than a fleet that never failed. For the same reason none
    of it counts while the record has no failure at all.
    """
    if not any(life.failed for _, life in lives):
        return _NEVER
    return min(life.ended_at for record, life in lives if life.failed or record.removed_at) - YEAR * DAY


def _has_unseen_failures(lives: Lives) -> bool:
    """Whether a module was listed for a month or more, and then found failed by its first reading.

    Such a failure is left out, since it may be older than the listing. Then the time that the other modules spent
    listed but unread must be left out too, or it would pass for a clean record.
    """
    return any(
        life.failed_before and (record.observed.first_at or 0) - (record.watched_from or _NEVER) > _LONG_UNREAD
        for record, life in lives
    )
