"""What a recording holds, whichever instrument wrote it."""

from dataclasses import dataclass

import numpy as np

from app.arrays import Array
from app.errors import Invalid, TooLarge
from app.inverter.capture import MAX_SAMPLES
from app.schemas.waveforms import RecordingView

MAX_VALUES = 16_000_000
_PREFIXES = {"G": 1e9, "M": 1e6, "k": 1e3, "K": 1e3, "m": 1e-3, "u": 1e-6, "µ": 1e-6, "μ": 1e-6, "n": 1e-9, "p": 1e-12}


@dataclass(frozen=True)
class Recording:
    """Evenly sampled channels by the file's own names. A missing sample is NaN."""

    sample_rate_hz: float
    channels: dict[str, Array]

    @property
    def samples(self) -> int:
        return len(next(iter(self.channels.values())))

    def view(self) -> RecordingView:
        return {"sample_rate_hz": self.sample_rate_hz, "samples": self.samples, "channels": list(self.channels)}


def require_size(samples: int, channels: int) -> None:
    if samples > MAX_SAMPLES or samples * channels > MAX_VALUES:
        raise TooLarge(f"the limit is {MAX_SAMPLES:,} samples a channel, and {MAX_VALUES:,} values in all", "file")


def prefix_scale(unit: str, bases: str) -> float:
    """1e-3 for mV, if V is among the first letters in `bases`."""
    unit = unit.strip()
    return _PREFIXES.get(unit[0], 1.0) if len(unit) > 1 and unit[1].lower() in bases.lower() else 1.0


def named(names: list[str], columns: list[Array]) -> dict[str, Array]:
    """Channels by name; a name that is missing or taken gets its number."""
    channels: dict[str, Array] = {}
    for number, (name, column) in enumerate(zip(names, columns, strict=True), start=1):
        channels[f"{name} #{number}" if name in channels else name or f"CH{number}"] = column
    if not channels:
        raise Invalid("the file has no analogue channels", "file")
    return channels


def from_times(times: Array, channels: dict[str, Array]) -> Recording:
    """A recording from a time in seconds for each sample. Uneven steps are resampled to their mean rate."""
    steps = np.diff(times)
    backwards = np.flatnonzero(~(steps >= 0))
    if len(backwards):
        raise Invalid(f"time is missing or runs backwards at sample {backwards[0] + 2}", "file")
    if not len(steps) or not 0 < times[-1] - times[0] < np.inf:
        raise Invalid("time does not advance: the file needs at least two samples at different times", "file")
    even = np.linspace(times[0], times[-1], len(times))
    step = float(even[1] - even[0])
    rate = float(f"{1 / step:.9g}")
    # Times printed with few digits wander about the even grid by up to their last digit.
    if np.abs(times - even).max() <= 0.75 * max(step, steps[steps > 0].min()) and _is_rounding(steps):
        return Recording(rate, channels)
    gap = int(steps.argmax())
    if steps[gap] > max(20 * step, 0.02 * (times[-1] - times[0])):
        raise Invalid(f"{steps[gap]:.3g} s are missing after sample {gap + 1}: save each part on its own", "file")
    edges = np.append(even - step / 2, even[-1] + step / 2).clip(times[0], times[-1])
    return Recording(rate, {name: _area_means(times, values, edges) for name, values in channels.items()})


def _is_rounding(steps: Array) -> bool:
    """Rounded times have steps of two or three sizes; a variable-step solver's have many."""
    return bool(np.ptp(steps) < 0.2 * steps.mean() or len(np.unique((steps / steps.max()).round(3))) <= 3)


def _area_means(times: Array, values: Array, edges: Array) -> Array:
    """Means of the straight lines between samples, so that narrow pulses keep their area."""
    areas = np.concatenate(([0], np.cumsum(np.diff(times) * (values[1:] + values[:-1]) / 2)))
    before = (np.searchsorted(times, edges, side="right") - 1).clip(0)
    partial = (edges - times[before]) * (values[before] + np.interp(edges, times, values)) / 2
    means: Array = np.diff(areas[before] + partial) / np.diff(edges)
    return means
