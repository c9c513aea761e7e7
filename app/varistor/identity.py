"""Whether a reading is new, a resend, or at odds with one that is there."""

from app.varistor.reading import Reading

Counter = tuple[int, int]  # (epoch, count)


def counter_of(reading: Reading) -> Counter:
    return reading.counter_epoch or 0, reading.surge_count


def repeats(new: Reading, old: Reading) -> bool:
    """Derived values count, so that an export reads back in."""
    return all(map(is_close, new.values, old.values))


def is_close(one: float | None, other: float | None) -> bool:
    """Equal, but for the last digits, which a spreadsheet or another processor may round differently."""
    return one == other or (one is not None and other is not None and abs(one - other) <= 1e-12 * abs(other))


def is_remeasurement(reading: Reading, latest: Counter | None) -> bool:
    """For other values under a known identity. Without a clock, only the order of arrival can tell them apart."""
    return not reading.time_trusted and counter_of(reading) == latest
