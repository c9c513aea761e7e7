"""Turn a module's forecasts into observations for its alert: one for each post, or all of them in a replay."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import accumulate, islice

import sqlalchemy as sa

from app.services.alerts.rules import CALM_READINGS, DUE, FAILED, LEVELS, Observation
from app.services.state.derivation import Replay
from app.services.varistors.summaries import module_readings
from app.services.varistors.trips import trips_among, trips_around_replacement, with_trips
from app.storage.devices import Device
from app.varistor.case import Case
from app.varistor.forecast import Forecast
from app.varistor.margins import status_within_margin
from app.varistor.ordering import order_readings
from app.varistor.outlook import Models, outlooks
from app.varistor.reading import Reading
from app.varistor.rules import CALLS_FOR
from app.varistor.summary import copy_of, replay

_EXACT_POSTS = 300  # a replay forecasts each of this many latest posts, and as many earlier ones at even steps
MOST_FORECASTS = 2 * _EXACT_POSTS
_FORECAST_AT_ONCE = 500
# Leakage and heat can rise without end and never make a module `failed`, so they are graded in steps past their limits.
# A step is three times the leakage, or 20 K: well above what noise and the weather do between two readings.
_STEPS_PAST_LIMIT: dict[str, Callable[..., float]] = {
    "leakage_over_limit": lambda leakage_ua, limit: math.log(leakage_ua / limit, 3),
    "online_leakage_over_limit": lambda leakage_ua, limit: math.log(leakage_ua / limit, 3),
    "too_hot": lambda temperature_c, limit: (temperature_c - limit) / 20,
}


def observation(forecast: Forecast, case: Case, at: int) -> Observation:
    status = forecast["status"]
    # A stale forecast was made without the model, so it must not clear an alert that the model raised.
    near = FAILED if forecast["stale"] else LEVELS[status_within_margin(forecast, case.summary, case.limits)]
    if not LEVELS[status]:
        return Observation(at, LEVELS[status], near)
    causes = [each for each in forecast["findings"] if CALLS_FOR.get(each["code"]) == status]
    marks = {each["code"]: each for each in causes} if status == "failed" else {}
    model = forecast["field_model"] if causes[0]["code"] == "few_days_left" else None
    model = forecast["model"] if forecast["projection"] else model  # the rules need no model
    graded = [each for each in forecast["findings"] if each["code"] in _STEPS_PAST_LIMIT]
    steps = {each["code"]: _STEPS_PAST_LIMIT[each["code"]](**each["values"]) for each in graded}
    others = [each for each in (*marks.values(), *graded) if each != causes[0]]
    return Observation(at, LEVELS[status], near, causes[0], marks, model, others, steps)


def observations_of(cases: Iterable[Case], models: Models | None) -> Iterator[Observation]:
    waiting = iter(cases)
    while some := list(islice(waiting, _FORECAST_AT_ONCE)):
        for case, (forecast, _) in zip(some, outlooks(some, models), strict=True):
            yield observation(forecast | {"stale": False}, case, case.at)


def replay_alert(
    connection: sa.Connection, device: Device, today: Case, forecast: Forecast, models: Models | None, because: str
) -> Replay:
    """Return the observations of all the installed module's posts. `forecast` is today's."""
    history = module_readings(connection, device)
    trips = [*trips_among(history), *trips_around_replacement(connection, device)]
    seen = list(_observations(history, today, models))
    if seen and (latest := observation(forecast, today, seen[-1].at)).level >= max(seen[-1].level, DUE):
        seen.append(latest)  # the calendar may have made it due since, or have shortened its days
    heard = [*(each.received_at for each in history), *(each.at for each in trips)]
    return Replay(with_trips(seen, trips), because, min(heard, default=0) if device.module > 1 else 0)


def _observations(readings: Sequence[Reading], today: Case, models: Models | None) -> Iterator[Observation]:
    """Yield the observation after each post, as it would have been with today's record, limits and model."""
    # A reading that arrived late is dated at the first post that brought a reading measured after it.
    received = [readings[index].received_at for index in order_readings(readings).indices]
    times = list(accumulate(reversed(received), min))[::-1]
    ends = [place for place, time in enumerate(times) if times[place + 1 : place + 2] != [time]]
    earlier = ends[:-_EXACT_POSTS]
    kept = earlier[:: len(earlier) // _EXACT_POSTS + 1] + ends[-_EXACT_POSTS:]
    # Where posts are skipped, a change is dated at the first of them, since it may have come that early.
    at = {end: times[previous + 1] for previous, end in zip([-1, *kept], kept, strict=False)}
    states = enumerate(replay(readings, today.summary.seen_from_new))
    cases = [today._replace(summary=copy_of(summary), at=at[place]) for place, (summary, _) in states if place in at]
    posts = [len(set(received[previous + 1 : end + 1])) for previous, end in zip([-1, *kept], kept, strict=False)]
    for seen, count in zip(observations_of(cases, models), posts, strict=True):
        # Every post counted as a clear reading when it arrived, so the observation is repeated for each.
        yield from [seen] * min(count, CALM_READINGS)
