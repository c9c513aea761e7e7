"""Which polls are worth a reading, and which answers are not to be believed yet."""

from dataclasses import dataclass

from app.gateway.modbus.profiles import Decoded, Profile
from app.gateway.values import OF_LAST_SURGE, Values
from app.times import SECOND

# The least change that counts: an amount, and a share of the value, whichever is larger.
_REAL_CHANGE = {
    "temperature_c": (3, 0),
    "online_leakage_ua": (2, 0.1),
    "leakage_ua": (0.5, 0.1),
    "alpha": (0, 0.02),
    "u_1ma_v": (0, 0.005),
    "u_0_1ma_v": (0, 0.005),
    "u_1ma_negative_v": (0, 0.005),
    "sparkover_v": (0, 0.005),
}
_LONGEST_STEP = 100  # surges between two polls that are believed at once
_POLLS_TO_BELIEVE = 3
_BURST, _SPACING = 12, 300 * SECOND  # of readings for a change of value alone, which noise could set off at each poll


@dataclass(frozen=True)
class Sent:
    """The latest of each value that went into the spool."""

    values: Values
    at: int


class Changes:
    """Of one module."""

    def __init__(self, profile: Profile, heartbeat_s: float, sent: Sent | None) -> None:
        self._change = {str(name): point.change for name, point in profile.items()}
        self._heartbeat = heartbeat_s * SECOND
        self.sent = sent or Sent({}, 0)
        self.unconfirmed: Values = {}  # of a poll whose second read failed
        self._odd_counts: list[float] = []
        self._blank_polls = 0
        self._allowance, self._allowance_at = float(_BURST), 0

    def believed(self, found: Decoded) -> Values:
        """Once for each poll. A unit that restarts may answer zeros for all, its contact included."""
        values, self._blank_polls = found.values, (self._blank_polls + 1) * found.is_blank
        count, before = values.get("surge_count"), self.sent.values.get("surge_count")
        if count is None or before is None or _follows(before, count):
            self._odd_counts = []
            return {} if 0 < self._blank_polls < _POLLS_TO_BELIEVE else values
        odd = self._odd_counts = [*self._odd_counts, count][-_POLLS_TO_BELIEVE:]
        if len(odd) < _POLLS_TO_BELIEVE or 0 < self._blank_polls < _POLLS_TO_BELIEVE:
            return {}
        if all(map(_follows, odd, odd[1:])):
            return values
        return {name: value for name, value in values.items() if name != "surge_count" and name not in OF_LAST_SURGE}

    def is_due(self, values: Values, now: int) -> bool:
        if not values:
            return False
        return self._has_event(values) or self._is_heartbeat(now) or (self._has_moved(values) and self._may_move(now))

    def confirm(self, first: Values, second: Values, now: int) -> Values | None:
        """The reading to send, if a second read bears the first out."""
        agreed: Values = {}
        for name, value in first.items():
            if name in _REAL_CHANGE:
                if name in second:
                    last = self.sent.values.get(name, value)
                    agreed[name] = min(value, second[name], key=lambda each: abs(each - last))
            elif value == second.get(name):
                agreed[name] = value
            elif name == "surge_count" and OF_LAST_SURGE.isdisjoint(first) and _follows(value, second.get(name, -1)):
                agreed[name] = value  # it has counted on; with a peak, that might be the next surge's
            else:
                return None
        if not self.is_due(agreed, now):
            return None
        if not (self._has_event(agreed) or self._is_heartbeat(now)):
            self._allowance -= 1
        reading = {name: value for name, value in agreed.items() if name not in OF_LAST_SURGE or self._is_surge(agreed)}
        # A register keeps its last verdict. Sent again, that would count as a new test, and overrule a person's.
        if reading.get("passed") == self.sent.values.get("passed") and len(reading) > 1:
            reading.pop("passed", None)
        self.sent, self._odd_counts = Sent(self.sent.values | agreed, now), []
        return reading

    def start_afresh(self) -> None:
        """The next poll is sent as a heartbeat."""
        self.sent = Sent(self.sent.values, 0)

    def _is_surge(self, values: Values) -> bool:
        """Whether the last surge's values are news. Sent again, they would count against a module fitted since."""
        before = self.sent.values
        has_risen = values.get("surge_count", 0) > before.get("surge_count", 0)
        return has_risen or any(values[name] != before.get(name) for name in values.keys() & OF_LAST_SURGE)

    def _has_event(self, values: Values) -> bool:
        return any(value != self.sent.values.get(name) for name, value in values.items() if name not in _REAL_CHANGE)

    def _is_heartbeat(self, now: int) -> bool:
        return abs(now - self.sent.at) >= self._heartbeat

    def _has_moved(self, values: Values) -> bool:
        for name in values.keys() & _REAL_CHANGE.keys():
            last, (amount, share) = self.sent.values.get(name), _REAL_CHANGE[name]
            if last is None or abs(values[name] - last) >= (self._change[name] or max(amount, share * abs(last))):
                return True
        return False

    def _may_move(self, now: int) -> bool:
        self._allowance = min(_BURST, self._allowance + abs(now - self._allowance_at) / _SPACING)
        self._allowance_at = now
        return self._allowance >= 1


def _follows(before: float, count: float) -> bool:
    return before <= count <= before + _LONGEST_STEP
