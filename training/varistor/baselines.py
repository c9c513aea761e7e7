"""The simple methods that a life model has to beat. Each is fitted to training runs only."""

from collections.abc import Sequence

import numpy as np
from sklearn.neighbors import KNeighborsRegressor

from app.arrays import Array
from app.varistor.life_features import CHANNELS, LOG_AGE
from training.varistor.paper import WINDOW, fit_next_value, roll_out, with_noise_copies
from training.varistor.runs import Run, Samples, samples_of

_NEIGHBOURS = 7
# Age, the present level, and how fast it falls over a short and a long window.
_NEIGHBOUR_COLUMNS = [LOG_AGE, 6 * CHANNELS, 6 * CHANNELS + 1, 3 * CHANNELS + 1]


def baseline_forecasts(training: Sequence[Run], samples: Samples, seed: int, epochs: int = 400) -> dict[str, Array]:
    """Forecast each sample's remaining surges by four simple methods, keyed by name.

    They are a straight line from a health of 1 through the present one, the median life of the runs that lived longer,
    the nearest neighbours in training, and the paper's network fed its own predictions. Each forecast is held between 1
    and twice the longest life in training.
    """
    finished = [run for run in training if run.failed]
    lives = np.sort([run.life for run in finished])
    longest = 2 * max(run.life for run in training)
    features = samples.features()
    recent = samples.recent_alphas()[:, -WINDOW:]
    health = (recent - samples.limit[:, None]) / features.margin[:, None]

    older = np.searchsorted(lives, samples.age, side="right")
    known = samples_of(finished, density=60, seed=seed)
    neighbours = known.features().matrix[:, _NEIGHBOUR_COLUMNS]
    spread = neighbours.std(axis=0) + 1e-9
    nearest = KNeighborsRegressor(min(_NEIGHBOURS, len(known))).fit(neighbours / spread, np.log(known.remaining))
    series = with_noise_copies(np.random.default_rng(seed), [_health_curve(run) for run in finished])
    forecasts = {
        "straight line": samples.age * health[:, -1] / np.maximum(1 - health[:, -1], 1e-6),
        "fleet life": lives[(older + len(lives) - 1) // 2] - samples.age,  # the median of those that lived longer
        "nearest neighbours": np.exp(nearest.predict(features.matrix[:, _NEIGHBOUR_COLUMNS] / spread)),
        "the paper's rollout": roll_out(fit_next_value(series, "BiLSTM", epochs, seed), health, longest),
    }
    return {name: values.clip(1, longest).round() for name, values in forecasts.items()}


def _health_curve(run: Run) -> Array:
    """Interpolate a run's health at every surge.

    The paper scales by a run's minimum, which a live module does not have yet. Here the limit takes its place.
    """
    positions, alphas = run.curve()
    limit = run.limits.alpha_end_of_life
    margin = max((run.limits.alpha_new or np.median(alphas[:3])) - limit, 0.05 * limit)
    health: Array = (np.interp(np.arange(positions[0], positions[-1] + 1), positions, alphas) - limit) / margin
    return health
