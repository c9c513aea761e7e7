"""A run is one module's readings with how its life ended. Samples are what the model sees along it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace

import numpy as np

from app.arrays import Array
from app.schemas.models import TrainingRange
from app.varistor.alpha_history import MIN_POINTS, alpha_history
from app.varistor.life import LIFE_PARTS, Features
from app.varistor.life_features import SNAPSHOT_WIDTH, compute_features, snapshot
from app.varistor.reading import Limits, Reading
from app.varistor.summary import MID_LIFE_COUNT, replay, summarise


@dataclass(frozen=True)
class Run:
    """One module's readings up to its failure, or as far as they go. `start`, `end` and `life` are in surges."""

    name: str
    readings: list[Reading]  # in order; the surge count is the position, and the last one ends the run
    failed: bool  # or else unfinished: the module outlived its last reading
    limits: Limits
    batch: str = ""
    seen_from_new: bool = False
    installed_at_count: int | None = None  # the count at which its life began, where that is known

    @property
    def end(self) -> int:
        return self.readings[-1].surge_count

    @property
    def start(self) -> int:
        """The count at which its life began. A module that was first seen in mid-life is taken to have begun at 0."""
        if self.installed_at_count is not None:
            return self.installed_at_count
        first = self.readings[0].surge_count
        return first if self.seen_from_new or first <= MID_LIFE_COUNT else 0

    @property
    def life(self) -> int:
        return self.end - self.start

    def curve(self) -> tuple[Array, Array]:
        """Return the positions that have an alpha, and the last alpha at each."""
        points = {reading.surge_count: reading.alpha for reading in self.readings if reading.alpha is not None}
        return np.array(list(points), dtype=float), np.array(list(points.values()), dtype=float)


@dataclass(frozen=True)
class Samples:
    """Moments along runs, a row each. `age` and `remaining` are in surges, and `limit` is the end-of-life alpha."""

    snapshots: Array
    run: Array  # the index of its run
    age: Array
    remaining: Array  # a lower bound where censored
    censored: Array
    future_alpha: Array  # at the next surge, and after each of LIFE_PARTS of the remaining life; NaN if unknown
    limit: Array

    def __len__(self) -> int:
        return len(self.run)

    def __getitem__(self, rows: Array) -> "Samples":
        return Samples(*(getattr(self, field.name)[rows] for field in fields(self)))

    def recent_alphas(self) -> Array:
        """Return each sample's latest alphas, oldest first, shape (samples, RECENT)."""
        return alpha_history(self.snapshots).recent[:, :, 1]

    def features(self) -> Features:
        return compute_features(self.snapshots)

    def with_last_alpha_times(self, factor: float) -> "Samples":
        """Return the samples as they would be if the last alpha of each were this many times as high."""
        snapshots = self.snapshots.copy()
        alpha_history(snapshots).recent[:, -1, 1] *= factor
        return replace(self, snapshots=snapshots)


def join(parts: Sequence[Samples]) -> Samples:
    """Concatenate sets of samples."""
    return Samples(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(Samples)))


def samples_of(runs: Sequence[Run], density: float = np.inf, seed: int = 0) -> Samples:
    """Take a sample after each reading, from the fourth alpha to the last before the run's end.

    A sample is kept with chance `density` / (surges since the first reading + 10). That depends on nothing but the age
    so far, so the remaining life stays distributed as in the fleet.
    """
    return _sample_runs(runs, lambda run, seen: density / (seen + 10), seed)


def samples_by_module(runs: Sequence[Run], per_run: int, seed: int) -> Samples:
    """Take about `per_run` samples at random from each run to failure, so that each module counts alike.

    Over readings, the few long lives would outweigh the many ordinary ones. A planner counts modules.
    """
    return _sample_runs(runs, lambda run, seen: per_run / len(run.readings), seed)


def _sample_runs(runs: Sequence[Run], chance: Callable[[Run, int], float], seed: int) -> Samples:
    """Keep each sample with the `chance` for its run and for the surges since that run's first reading."""
    rng = np.random.default_rng(seed)
    return join([_samples(run, index, chance, rng) for index, run in enumerate(runs)])


def _samples(run: Run, index: int, chance: Callable[[Run, int], float], rng: np.random.Generator) -> Samples:
    first = run.readings[0].surge_count
    draws = rng.random(len(run.readings)).tolist()
    rows, places = [], []
    for (summary, reading), draw in zip(replay(run.readings, run.seen_from_new), draws, strict=True):
        usable = summary.alphas.points >= MIN_POINTS and (reading.alpha or 0) > run.limits.alpha_end_of_life
        if usable and summary.position < run.end and draw < chance(run, summary.position - first):
            rows.append(snapshot(summary, run.limits))
            places.append(summary.position)
    at = np.array(places, dtype=float)
    remaining = run.end - at
    future = np.full((len(at), 1 + len(LIFE_PARTS)), np.nan)
    if rows:
        positions, alphas = run.curve()
        future[:, 0] = np.interp(at + 1, positions, alphas, right=np.nan)
        if run.failed and alphas[-1] <= run.limits.alpha_end_of_life:
            future[:, 1:] = np.interp(at[:, None] + remaining[:, None] * LIFE_PARTS, positions, alphas)
    return Samples(
        snapshots=np.array(rows).reshape(len(rows), SNAPSHOT_WIDTH),
        run=np.full(len(at), index),
        age=at - run.start,
        remaining=remaining,
        censored=np.full(len(at), not run.failed),
        future_alpha=future,
        limit=np.full(len(at), run.limits.alpha_end_of_life),
    )


def training_range(runs: Sequence[Run]) -> TrainingRange:
    """Find the range of the runs' lives in surges, and of their typical surges in kA, for the manifest."""
    lives = [run.life for run in runs if run.failed]
    currents = [current for run in runs if (current := summarise(run.readings).typical_current_ka)]
    return TrainingRange(
        life_surges=(min(lives), max(run.life for run in runs)),
        peak_current_ka=(round(min(currents), 3), round(max(currents), 3)) if currents else None,
    )
