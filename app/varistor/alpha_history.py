"""Many modules' alphas as arrays, and their present health. Every version of the life features starts from these."""

from typing import NamedTuple

import numpy as np

from app.arrays import Array
from app.varistor.series import OLDER, RECENT, Series

MIN_POINTS = 4
ALPHA_COLUMNS = 3 * RECENT + 4 * OLDER
_SLOPE_SPANS = (2, 4, 8, 12)  # in readings


class AlphaHistory(NamedTuple):
    """A row for each module. A point is (position, alpha, dose), and short histories are padded at the front."""

    recent: Array  # shape (modules, RECENT, 3); the first point is repeated as padding
    older: Array  # the means of blocks of older points, shape (modules, OLDER, 3)
    counts: Array  # of the points in each block; 0 for padding


class RecentHealth(NamedTuple):
    """The latest readings as health, with a row for each module."""

    margin: Array  # alpha when new minus the limit, so that alpha = limit + margin * health
    raw: Array  # shape (modules, RECENT)
    cleaned: Array  # the same, with wild readings replaced
    slopes: list[Array]  # per surge, over the last 2, 4, 8 and 12 readings
    level: Array  # present health, with the noise smoothed away
    noise: Array  # of one reading
    wild: Array  # the latest reading is far from the ones before


def alpha_columns(alphas: Series) -> list[float]:
    """Flatten a series into ALPHA_COLUMNS numbers: the recent points, the sums of older ones, and their counts."""
    row: list[float] = []
    for point in alphas.recent[:1] * (RECENT - len(alphas.recent)) + alphas.recent:
        row += (point.place, point.value, point.stress)
    missing = OLDER - len(alphas.older)
    row += [0.0] * (3 * missing)
    for total in alphas.older:
        row += (total.place, total.value, total.stress)
    row += [0] * missing + [total.points for total in alphas.older]
    return row


def alpha_history(table: Array) -> AlphaHistory:
    """Unpack rows that begin with `alpha_columns`."""
    counts = table[:, 3 * (RECENT + OLDER) : ALPHA_COLUMNS]
    sums = table[:, 3 * RECENT : 3 * (RECENT + OLDER)].reshape(-1, OLDER, 3)
    return AlphaHistory(table[:, : 3 * RECENT].reshape(-1, RECENT, 3), sums / np.maximum(counts, 1)[:, :, None], counts)


def recent_health(recent: Array, new: Array, limit: Array, points: Array, roughness: Array) -> RecentHealth:
    """Estimate present health and its noise from the recent points of series with at least MIN_POINTS points.

    `new` and `limit` are alphas, and `points` and `roughness` are those of each series. The smoothing adapts to the
    noise that it finds, so a lower alpha does not always give a lower level.
    """
    margin = np.maximum(new - limit, 0.05 * limit)
    real = np.arange(RECENT) >= RECENT - points[:, None]
    position, raw = recent[:, :, 0], ((recent[:, :, 1] - limit[:, None]) / margin[:, None]).clip(-0.5, 2.5)
    noise = _noise(raw, real, roughness * recent[:, :, 1].mean(axis=1) / margin, points)
    cleaned, wild = _without_wild_readings(raw, real, position, noise)
    ago = position[:, -1:] - position
    fits = [_line(ago[:, -span:], cleaned[:, -span:], real[:, -span:]) for span in _SLOPE_SPANS]
    return RecentHealth(margin, raw, cleaned, [slope for _, slope in fits], _present_level(fits, noise), noise, wild)


def _noise(health: Array, real: Array, older_sum: Array, points: Array) -> Array:
    """Estimate the scatter of one reading, in health, from how far points lie from their neighbours' mean."""
    kinks = np.where(real[:, :-2], np.abs(health[:, 1:-1] - (health[:, 2:] + health[:, :-2]) / 2), np.inf)
    kinks.sort(axis=1)
    count = real[:, :-2].sum(axis=1)
    recent = 1.3 * kinks[np.arange(len(kinks)), (count - 1) // 2]
    retired = np.maximum(points - RECENT, 0)
    noise: Array = (recent * 2 * count + older_sum) / (2 * count + retired)
    return noise


def _without_wild_readings(raw: Array, real: Array, position: Array, noise: Array) -> tuple[Array, Array]:
    """Replace points that lie far from both neighbours. Also return whether each latest point is wild.

    The latest point has only one neighbour and may be a real step, so it is replaced only if it leaps upwards.
    """
    far = (5 * noise + 0.04)[:, None]
    low, high = np.minimum(raw[:, :-2], raw[:, 2:]), np.maximum(raw[:, :-2], raw[:, 2:])
    health = raw.copy()
    inner = raw[:, 1:-1]
    health[:, 1:-1] = np.where((inner < low - far) | (inner > high + far), (low + high) / 2, inner)
    rows, start = np.arange(len(raw)), RECENT - real.sum(axis=1)
    second, third = health[rows, start + 1], health[rows, start + 2]
    odd_start = np.abs(health[rows, start] - second) > far[:, 0] + 0.1 + 3 * np.abs(second - third)
    health = np.where(odd_start[:, None] & (np.arange(RECENT) <= start[:, None]), second[:, None], health)
    gaps = np.maximum(position[:, -1] - position[:, -2], 1) / np.maximum(position[:, -2] - position[:, -4], 1)
    jump = health[:, -1] - health[:, -2]
    wild = np.abs(jump) > far[:, 0] + 0.08 + 3 * gaps * np.abs(health[:, -2] - health[:, -4])
    health[:, -1] = np.where(wild & (jump > 0), health[:, -2], health[:, -1])
    return health, wild


def _line(ago: Array, health: Array, real: Array) -> tuple[Array, Array]:
    """Fit a line through the points that are not padding. Return its health now, and its change per surge."""
    count = real.sum(axis=1)
    mean_ago, mean_health = (ago * real).sum(axis=1) / count, (health * real).sum(axis=1) / count
    centred = (ago - mean_ago[:, None]) * real
    slope = -(centred * health).sum(axis=1) / (centred**2).sum(axis=1)
    return mean_health + slope * mean_ago, slope


def _present_level(fits: list[tuple[Array, Array]], noise: Array) -> Array:
    """Estimate the present health from lines through ever more points.

    A longer line's value is taken whenever it agrees, within the noise, with the estimate so far.
    """
    level = fits[0][0]
    for value, _ in fits[1:]:
        level = np.where(np.abs(value - level) <= 1.5 * noise, value, level)
    return level
