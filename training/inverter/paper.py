"""The methods of "Comparison of Two Methods Basing on Artificial Neural Network and SVM in Fault Diagnosis"."""

import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from app.arrays import Array
from app.inverter.topologies import TWO_LEVEL

NO_LABEL = len(TWO_LEVEL.labels)
CODES = np.array([[int(bit) for bit in str(condition.code)] for condition in TWO_LEVEL.conditions], dtype=np.float32)


def paper_features(u_ab: Array, samples_per_period: float) -> Array:
    """Compute the paper's six features of u_ab, over the whole periods given.

    They are DC, the amplitude and phase of harmonics 1 and 2, and the phase of harmonic 3. As in the paper's table,
    amplitudes are in volts, DC has no sign, and phases are those of sines from the first sample, in -90..270 degrees
    with negative ones as 0.
    """
    count = round(int(len(u_ab) / samples_per_period + 1e-9) * samples_per_period)
    periods = round(count / samples_per_period)
    lines = np.fft.rfft(u_ab[:count])[np.arange(4) * periods] / count
    phases = (np.degrees(np.angle(lines)) + 90).clip(0)
    return np.array(
        [abs(lines[0].real), 2 * abs(lines[1]), phases[1], 2 * abs(lines[2]), phases[2], phases[3]], np.float32
    )


def fit_paper_network(features: Array, classes: Array, seed: int) -> Any:
    """Train the paper's 6-21-6 network, with a sigmoid hidden layer and linear outputs, on the six-bit codes."""
    network = MLPRegressor(
        hidden_layer_sizes=(21,), activation="logistic", solver="lbfgs", alpha=1e-3, max_iter=3000, random_state=seed
    )
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        return make_pipeline(MinMaxScaler((-1, 1)), network).fit(features, CODES[classes])


def decode(outputs: Array) -> Array:
    """Return the class whose code each row of rounded outputs spells, or NO_LABEL."""
    matches = ((outputs.reshape(-1, 1, 6) > 0.5) == CODES).all(axis=2)
    return np.where(matches.any(axis=1), matches.argmax(axis=1), NO_LABEL)


def fit_paper_svm(features: Array, classes: Array, seed: int) -> Any:
    """Train the paper's RBF SVM on features scaled to [-1, 1], with C and gamma from a grid of powers of two."""
    grid = {"svc__C": 2.0 ** np.arange(-1, 12, 2), "svc__gamma": 2.0 ** np.arange(-7, 4, 2)}
    search = GridSearchCV(
        make_pipeline(MinMaxScaler((-1, 1)), SVC()), grid, cv=StratifiedKFold(3, shuffle=True, random_state=seed)
    )
    return search.fit(features, classes).best_estimator_
