"""Random parameters for many runs at once."""

import numpy as np

from app.arrays import Array

SINGLE = np.float32


class Draw:
    """Random values, one for each of `count` runs."""

    def __init__(self, rng: np.random.Generator, count: int) -> None:
        self.rng, self.count = rng, count

    def between(self, low: float, high: float) -> Array:
        """Draw uniformly."""
        return self.rng.uniform(low, high, self.count).astype(SINGLE)

    def log_uniform(self, low: float, high: float) -> Array:
        """Draw uniformly on a log scale."""
        drawn: Array = np.exp(self.between(np.log(low), np.log(high)))
        return drawn

    def sometimes(self, share: float) -> Array:
        """Draw booleans, each true with the chance `share`."""
        return self.rng.random(self.count) < share
