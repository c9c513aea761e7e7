"""Long waveforms, cut down to what a chart can show."""

import numpy as np

from app.arrays import Array

_MOST_POINTS = 4000


def _starts(count: int) -> Array:
    return np.arange(0, count, max(1, 2 * count // _MOST_POINTS))


def drawn_values(samples: Array) -> list[float]:
    """A long waveform keeps each stretch's lowest and highest sample, so that no spike is hidden."""
    if len(starts := _starts(len(samples))) < len(samples):
        samples = np.column_stack([each.reduceat(samples, starts) for each in (np.minimum, np.maximum)]).ravel()
    return [float(f"{value:.5g}") for value in samples]


def drawn_times(count: int, interval: float) -> list[float]:
    """The times of `drawn_values`, for so many samples."""
    stretches = len(_starts(count))
    places = np.linspace(0, count - 1, 2 * stretches if stretches < count else count)
    return [float(f"{time:.7g}") for time in places * interval]
