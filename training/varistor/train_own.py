"""A life model from the user's own runs, cross-validated by varistor."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from app.arrays import Array
from app.inference.bundle import Bundle, shipped_bundle
from app.schemas.models import TrainedOn
from app.varistor.life import remaining_surges
from training.export import make_bundle, torch_to_onnx
from training.parallel import in_parallel
from training.varistor.augment import varied_copy
from training.varistor.baselines import baseline_forecasts
from training.varistor.network import Calibrated, Hyperparameters, LifeNetwork, fit_network, outputs_of, table_of
from training.varistor.runs import Run, Samples, join, samples_of, training_range
from training.varistor.scores import interval_scores, least_margins, loss_by_run, point_scores, widened_lives

FOLDS = 6
HYPERPARAMETERS = Hyperparameters(hidden=4, width=32, steps=1500, batch=256, weight_decay=0.01, jitter=0.07)
_COPIES = 800  # of all training runs together
_MAX_READINGS = 400_000  # in those copies
_MAX_SCORED = 6000


@dataclass(frozen=True)
class Validation:
    """Cross-validated forecasts of the samples: each is of a run that its method had not seen.

    `lives` and `shipped_lives` have rows (p05, p50, p95), and each baseline a single forecast, all in surges.
    """

    runs: Sequence[Run]
    samples: Samples
    lives: Array
    shipped_lives: Array
    baselines: dict[str, Array]

    def scores(self) -> dict[str, dict[str, float]]:
        """Score the new model, the shipped one and each baseline, keyed by name."""
        models = {"this model": self.lives, "shipped default": self.shipped_lives}
        scores = {name: interval_scores(lives, self.samples) for name, lives in models.items()}
        return scores | {name: point_scores(values, self.samples) for name, values in self.baselines.items()}

    def gains(self) -> Array:
        """Compute each run's log-likelihood under the new model minus that under the shipped one."""
        gains: Array = loss_by_run(self.shipped_lives, self.samples) - loss_by_run(self.lives, self.samples)
        return gains

    def is_better(self) -> bool:
        """Whether the mean gain exceeds its standard error, so that it is not owed to a few runs alone."""
        gains = self.gains()
        return bool(gains.mean() > gains.std() / len(gains) ** 0.5)


def assign_folds(runs: Sequence[Run]) -> Array:
    """Return each run's fold. Runs are dealt out in order of life, so that each has short, long and unfinished ones."""
    order = sorted(range(len(runs)), key=lambda k: (not runs[k].failed, runs[k].life))
    return np.argsort(order) % min(FOLDS, sum(run.failed for run in runs))


def fit_on(runs: Sequence[Run], hyperparameters: Hyperparameters, seed: int) -> LifeNetwork:
    """Train one network on these runs and on varied copies of them."""
    rng = np.random.default_rng(seed)
    each = min(_COPIES // len(runs), _MAX_READINGS // sum(len(run.readings) for run in runs))
    copies = [varied_copy(rng, run) for run in runs for _ in range(each)]
    density = max(15, np.median([run.life for run in runs if run.failed]).clip(max=100))
    return fit_network(table_of(samples_of([*runs, *copies], density, seed)), hyperparameters, seed)


def _fit_fold(
    training: list[Run], unseen: Samples, hyperparameters: Hyperparameters, seed: int
) -> tuple[LifeNetwork, dict[str, Array]]:
    return fit_on(training, hyperparameters, seed), baseline_forecasts(
        training, unseen, seed, epochs=min(400, hyperparameters.steps)
    )


def train_own(
    runs: Sequence[Run], seed: int, trained_on: TrainedOn, hyperparameters: Hyperparameters = HYPERPARAMETERS
) -> tuple[Bundle, Validation]:
    """Train a network for each fold, and bundle their mean.

    Its ranges are widened by the errors that the networks made on the runs that they had not seen.
    """
    folds = assign_folds(runs)
    every = samples_of(runs)
    every = every[np.arange(0, len(every), -(-len(every) // _MAX_SCORED))]
    parts = [every[folds[every.run] == fold] for fold in range(folds.max() + 1)]
    jobs = [
        ([run for run, own in zip(runs, folds, strict=True) if own != fold], part, hyperparameters, seed + fold)
        for fold, part in enumerate(parts)
    ]
    networks, baselines = zip(
        *in_parallel(_fit_fold, jobs, f"Training {len(jobs)} folds on {len(runs)} runs"), strict=True
    )

    samples = join(parts)
    inputs = samples.features().matrix
    fold_of = folds[samples.run]
    outputs = np.concatenate([outputs_of(network, inputs[fold_of == fold]) for fold, network in enumerate(networks)])
    # For the report each fold is calibrated on the others alone, or its coverage would be right by construction.
    cross_calibrated = [
        widened_lives(outputs[fold_of == fold], *least_margins(outputs[fold_of != fold], samples[fold_of != fold]))
        for fold in range(len(parts))
    ]
    validation = Validation(
        runs,
        samples,
        np.concatenate(cross_calibrated),
        remaining_surges(shipped_bundle("life").predict(inputs)),
        {name: np.concatenate([each[name] for each in baselines]) for name in baselines[0]},
    )
    failed = sum(run.failed for run in runs)
    bundle = make_bundle(
        "life",
        torch_to_onnx(Calibrated(networks, *least_margins(outputs, samples)), inputs),
        seed=seed,
        trained_on=trained_on,
        description=f"BiLSTM trained on {failed} runs to failure and {len(runs) - failed} unfinished ones, "
        f"with an alpha limit of {runs[0].limits.alpha_end_of_life:g}",
        scores={"cross_validated": validation.scores()},
        training_range=training_range(runs),
        better_than_shipped=validation.is_better(),
    )
    return bundle, validation
