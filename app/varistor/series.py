"""An indicator's history over surges or days, in a fixed size: the latest points, and sums of the older ones."""

from msgspec import Struct

from app.varistor.outliers import is_spike

RECENT = 12
OLDER = 16


class Point(Struct, array_like=True, gc=False):
    """One value of an indicator."""

    place: int  # a surge count, or a day since 1970
    value: float
    stress: float  # the dose so far in a series over surges; the temperature in °C in one over days


class Sum(Struct, array_like=True, gc=False):
    """The totals of consecutive points. Divide by `points` for their means."""

    place: int
    value: float
    stress: float
    points: int

    def add(self, other: "Sum") -> "Sum":
        """Add the other's totals to this one, in place."""
        self.place += other.place
        self.value += other.value
        self.stress += other.stress
        self.points += other.points
        return self


class Series(Struct, array_like=True, gc=False):
    """At most RECENT points as they are, after at most OLDER sums."""

    points: int = 0
    recent: list[Point] = []
    older: list[Sum] = []
    width: int = 1  # points in a full sum
    # Summed over the older points: each one's distance from its neighbours' mean, as a share of its value.
    roughness: float = 0.0

    def add(self, point: Point, smooth_spikes: bool = False) -> None:
        """Append a point. One at or before the latest place is a re-measurement, and replaces the latest point.

        With `smooth_spikes`, a point that this one shows to be a spike takes the mean of its neighbours.
        """
        if self.recent and self.recent[-1].place >= point.place:
            point.place = self.recent[-1].place
            self.recent[-1] = point
            return
        if smooth_spikes and len(self.recent) > 1:
            before, latest = self.recent[-2:]
            if is_spike(before.value, latest.value, point.value):
                latest.value = (before.value + point.value) / 2
        self.recent.append(point)
        self.points += 1
        if len(self.recent) > RECENT:
            self._retire()

    def drop_first(self, value: float) -> None:
        """Remove the first point of a short series, unless a re-measurement has replaced that value."""
        if len(self.recent) > 1 and self.recent[0].value == value:
            del self.recent[0]
            self.points -= 1

    def _retire(self) -> None:
        """Move the oldest recent point into the sums, which double in width whenever they fill up."""
        oldest = self.recent.pop(0)
        value, second, third = oldest.value, self.recent[0].value, self.recent[1].value
        self.roughness += min(abs(second - (value + third) / 2) / (abs(second) or 1), 0.1)
        if len(self.older) == OLDER and self.older[-1].points == self.width:
            self.older = [one.add(other) for one, other in zip(self.older[::2], self.older[1::2], strict=True)]
            self.width *= 2
        retired = Sum(oldest.place, value, oldest.stress, 1)
        if self.older and self.older[-1].points < self.width:
            self.older[-1].add(retired)
        else:
            self.older.append(retired)
