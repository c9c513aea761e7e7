"""A trip or a short circuit, and which readings surely came after it. Only those can end it."""

from collections.abc import Sequence

from msgspec import Struct

from app.times import CLOCK_SLACK
from app.varistor.identity import Counter, counter_of
from app.varistor.ordering import IMPOSSIBLE_PAUSE, order_readings
from app.varistor.reading import NO_COUNT, Reading


class Failure(Struct, array_like=True, gc=False):
    """The latest time, receipt and counter of the readings that have shown a trip or a short circuit."""

    known_at: int
    measured_at: int  # 0 without a trusted time
    received_at: int
    counter: Counter
    position: int


def failure_shown_by(reading: Reading, position: int, earlier: Failure | None) -> Failure:
    """Add a reading that shows a trip or a short circuit to those that have shown one before."""
    earlier = earlier or Failure(0, 0, 0, (0, 0), 0)
    return Failure(
        max(reading.known_at, earlier.known_at),
        max(reading.measured_at or 0 if reading.time_trusted else 0, earlier.measured_at),
        max(reading.received_at, earlier.received_at),
        max(counter_of(reading), earlier.counter),
        position,
    )


def is_decades_old(reading: Reading) -> bool:
    """Whether its time is more likely that of a clock which has restarted at the year 2000."""
    return reading.received_at - reading.known_at > IMPOSSIBLE_PAUSE


def came_after(reading: Reading, failure: Failure) -> bool:
    """Whether a reading that follows the failure in surge order was also taken after it.

    A wrong counter or clock can put an older reading last. For example, a healthy reading that is dated three hours
    ahead sorts after a trip that arrives a minute later.
    """
    arrived_later = reading.received_at >= failure.received_at
    if not reading.time_trusted or is_decades_old(reading):
        return arrived_later
    if reading.lead > CLOCK_SLACK and not failure.measured_at:
        # Its time says nothing, so it must have come later than the trip by more than its clock is known to be wrong.
        return reading.received_at - reading.lead > failure.received_at
    if (reading.measured_at or 0) <= failure.measured_at or reading.known_at < failure.known_at:
        return False
    # The trip arrived last, so it is old news only if neither the clock nor the counter has gone wrong.
    has_counted_on = reading.surge_count == NO_COUNT or counter_of(reading) >= failure.counter
    return arrived_later or (not reading.lead and has_counted_on)


def standing_trips(readings: Sequence[Reading]) -> list[int]:
    """The indices of the trips among a module's readings that no closed contact has ended."""
    ordering, closed, standing = order_readings(readings), list[Reading](), []
    for index in reversed(ordering.indices):
        reading = ordering.readings[index]
        if reading.disconnected is False:
            closed.append(reading)
        elif reading.disconnected:
            trip = failure_shown_by(reading, 0, None)
            if not any(came_after(each, trip) for each in closed):
                standing.append(index)
    return standing
