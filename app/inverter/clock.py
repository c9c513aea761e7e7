"""How late a capture may really have been made. A fault counts as after a repair unless it surely came before."""

from collections.abc import Iterable

from app.times import DAY, SECOND

_WIDEST_ZONE = DAY // 2  # clocks run at most this far behind UTC
_IMPLAUSIBLE_AGE = 3650 * DAY  # as from a clock that restarted in the year 2000
_DELIVERY = 300 * SECOND  # how much the way from a recorder varies


def latest_possible(stated: int, has_zone: bool, received_at: int, earlier: Iterable[tuple[int, int]]) -> int:
    """`earlier` holds (stated, received) of the device's other captures: a steady lag shows a clock that is behind."""
    lag = received_at - stated
    is_behind = any(
        stated - then > 2 * _DELIVERY and abs(received - then - lag) < _DELIVERY for then, received in earlier
    )
    if is_behind or lag > _IMPLAUSIBLE_AGE:
        return received_at
    return min(stated + (0 if has_zone else _WIDEST_ZONE), received_at)
