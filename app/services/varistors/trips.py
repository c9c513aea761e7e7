"""Every trip raises an alert by the rules alone, even one that the module's status never shows."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import replace
from operator import attrgetter

import sqlalchemy as sa

from app.findings import Finding, finding
from app.services.alerts.rules import FAILED, Observation
from app.storage import modules, readings
from app.storage.devices import Device
from app.times import DAY, SECOND, iso
from app.varistor.reading import Reading


def _observation(at: int, told: Finding) -> Observation:
    return Observation(at, FAILED, FAILED, told, {told["code"]: told})


def trips_among(module_readings: Iterable[Reading]) -> list[Observation]:
    """One observation for each post that brought a trip."""
    times = sorted({reading.received_at for reading in module_readings if reading.disconnected})
    return [_observation(at, finding("disconnected")) for at in times]


def trips_around_replacement(connection: sa.Connection, device: Device) -> list[Observation]:
    """The trips that were posted after the last replacement, but are dated in the day before it.

    They are stored with the old module. If the replacement has its time from the server's clock, and either clock
    was wrong, they are the new one's. One that only restates a trip of the old module is left out.
    """
    if (since := device.module_since) is None:
        return []
    trips = readings.trips_placed_before(connection, device.id, since)
    known = {each.reading.surge_count for each in trips if each.reading.received_at < since}
    posted = (each.reading for each in trips if not each.imported and each.placed_at > since - DAY)
    found = [each for each in posted if each.received_at >= since and each.surge_count not in known]
    if not found:
        return []
    replacement = modules.of_device(connection, device.id)[-1]
    if replacement.done_at < (replacement.recorded_at or 0) - SECOND:
        return []
    return [
        _observation(each.received_at, finding("trip_around_replacement", dated=iso(each.known_at))) for each in found
    ]


def with_trips(observations: Iterable[Observation], trips: Iterable[Observation]) -> list[Observation]:
    """Add to a module's observations each trip that they do not show, as when its end came in the same post."""
    seen, by_time = list(observations), attrgetter("at")
    for trip in sorted(trips, key=by_time):
        place = bisect_right(seen, trip.at, key=by_time)
        if not place:
            seen.insert(0, trip)
        elif "disconnected" not in (then := seen[place - 1]).marks:
            # If it is this module's and the forecast did not show it, a reading has ended it.
            seen[place:place] = [trip, replace(then, at=trip.at)] if "disconnected" in trip.marks else [trip]
    return seen
