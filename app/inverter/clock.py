"""How late a capture may really have been made. A fault counts as after a repair unless it surely came before."""

from collections.abc import Iterable

from app.times import DAY, SECOND

_WIDEST_ZONE = DAY // 2  # clocks run at most this far behind UTC
_IMPLAUSIBLE_AGE = 3650 * DAY  # as from a clock that restarted in the year 2000
_DELIVERY = 300 * SECOND  # how much the delay between recording and receipt varies


def latest_possible(stated: int, has_zone: bool, received_at: int, earlier: Iterable[tuple[int, int]]) -> int:
    """Return the latest time at which a capture may have been made, in microseconds since 1970.

    This is the `stated` time, plus 12 hours if that has no zone, and never after the receipt. It is the receipt itself
    if the stated time is over ten years old, or if the recorder's clock is behind.

    `earlier` holds (stated, received) of the device's other captures. A clock is behind if an older capture came with
    the same lag: two captures dated a day apart that each arrive 3 hours late, say.
    """
    lag = received_at - stated
    is_behind = any(
        stated - then > 2 * _DELIVERY and abs(received - then - lag) < _DELIVERY for then, received in earlier
    )
    if is_behind or lag > _IMPLAUSIBLE_AGE:
        return received_at
    return min(stated + (0 if has_zone else _WIDEST_ZONE), received_at)
