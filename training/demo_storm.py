"""A simulated storm of two days ago, as each kind of terminal would report it."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

import numpy as np

from app.schemas.derived import with_impulse_values
from app.schemas.readings import Impulse, ReadingIn
from training.varistor.impulses import Scope, simulate_impulse

_SHORT, _LONG = (8, 20), (10, 350)
_DAYS_AGO, _DAYS_BEFORE = 2, 500
# For each module, what its terminal sends and the peaks of its surges in kA. The parts' In is 20 kA.
STORM_MODULES = {
    "records": (35, -34, 36, 35, -33, 35),
    "long-waves": (7, 9),
    "clipped": (28,),
    "mild-records": (5, 4),
    "peaks": (12, 16, 15, 17),
    "mild-peaks": (3,),
    "counter": (0,) * 7,
    "mild-counter": (0,) * 2,
}


def storm_readings(rng: np.random.Generator, name: str) -> Iterator[ReadingIn]:
    """Yield the readings of one of STORM_MODULES, from its installation to today."""
    today, peaks = datetime.now(UTC), STORM_MODULES[name]
    began_at = today - timedelta(days=_DAYS_AGO, hours=5)
    yield ReadingIn(surge_count=0, measured_at=today - timedelta(days=_DAYS_BEFORE), disconnected=False)
    if "counter" in name:
        for days in range(7, -1, -1):
            time = today - timedelta(days=days)
            yield ReadingIn(surge_count=len(peaks) * (time > began_at), measured_at=time, disconnected=False)
        return
    earlier = [(began_at - timedelta(days=days), 0.0) for days in (420, 390, 330, 60)]
    times = sorted(began_at + timedelta(minutes=rng.uniform(0, 50)) for _ in peaks)
    for count, (time, peak) in enumerate([*earlier, *zip(times, peaks, strict=True)], start=1):
        yield _surge(rng, name, count, time, peak or rng.uniform(4.5, 5.5), in_storm=bool(peak))


def _surge(rng: np.random.Generator, name: str, count: int, time: datetime, peak: float, in_storm: bool) -> ReadingIn:
    if "peaks" in name:
        return ReadingIn(surge_count=count, measured_at=time, peak_current_ka=round(peak, 1))
    wave = _LONG if in_storm and name == "long-waves" else _SHORT
    scope = Scope(samples=1000, full_scale=0.8 if in_storm and name == "clipped" else 1.3)
    record = simulate_impulse(rng, peak, wave, 900 * abs(peak) ** 0.12, scope)
    impulse = Impulse(
        sample_rate_hz=record.sample_rate_hz,
        current_a=record.current_a.round().tolist(),
        voltage_v=record.voltage_v.round().tolist(),
    )
    return with_impulse_values(ReadingIn(surge_count=count, measured_at=time, impulse=impulse))
