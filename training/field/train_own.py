"""Fine-tune the shipped field model on a fleet's own history, and cross-validate it by device."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from app.arrays import Array
from app.inference.bundle import Bundle
from app.schemas.models import TrainedOn
from app.varistor.curves import YEAR, cumulative, hazard_by
from app.varistor.outcomes import Life, ModuleRecord
from training.export import make_bundle, torch_to_onnx
from training.field.network import FieldNetwork, fit, hazards_of, log_likelihood, outcomes_of
from training.field.samples import Samples, join, own_samples, simulated_samples
from training.field.scores import curve_scores
from training.field.train_default import shipped_network
from training.parallel import in_parallel

FOLDS, STEPS = 4, 400
_RATE = 3e-3
_MAX_SIMULATED_MODULES = 1000  # mixed in, so that the model does not forget what this fleet has never shown


@dataclass(frozen=True)
class Validation:
    """How the fine-tuned model did on unseen devices, against the shipped model scaled to the fleet."""

    scores: dict[str, dict[str, float]]
    gains: Array  # in log-likelihood over the shipped model, for each fold

    def is_better(self) -> bool:
        """Whether it gains in total, and in more than half of the folds."""
        return bool(self.gains.sum() > 0 and (self.gains > 0).mean() > 0.5)

    def verdict(self) -> str:
        """Say in a sentence whether the new model is better."""
        evidence = (
            f"on unseen devices it fits what happened better in {(self.gains > 0).sum()} of {FOLDS} folds, "
            "against the shipped model scaled to this fleet."
        )
        if self.is_better():
            return f"The new model is better than the shipped one: {evidence}"
        return (
            f"The new model is NOT better than the shipped one: {evidence} `surgewatch model use` needs --force for it."
        )


def _fit_on(own: Samples, steps: int, seed: int) -> FieldNetwork:
    simulated = simulated_samples(min(_MAX_SIMULATED_MODULES, max(20, len(own) // 20)), [seed, 2])
    return fit(shipped_network(), join([own, replace(simulated, weight=0.5 * simulated.weight)]), steps, _RATE, seed)


def _fleet_factor(known: Samples, hazards: Array) -> float:
    """Compute actual over expected failures within a year, much as the service calibrates without training."""
    expected = hazard_by(cumulative(hazards), np.minimum(known.days, YEAR)).sum()
    return float(((known.failed & (known.days <= YEAR)).sum() + 1) / (expected + 1))


def train_own(
    lives: Sequence[tuple[ModuleRecord, Life]], seed: int, trained_on: TrainedOn, steps: int
) -> tuple[Bundle, Validation]:
    """Fine-tune on all lives for the bundle, and on FOLDS folds of devices for its validation."""
    samples = own_samples(lives)
    # Devices are dealt out in order of their failures, so that each fold has its share.
    fold = (np.argsort(np.argsort(np.bincount(samples.owner, samples.failed), kind="stable")) % FOLDS)[samples.owner]
    jobs = [(samples[fold != k], steps, seed) for k in range(FOLDS + 1)]  # the last has all
    *networks, whole = in_parallel(_fit_on, jobs, f"Training {FOLDS} folds")
    shipped = hazards_of(shipped_network(), samples.inputs)
    new, scaled = np.empty_like(shipped), np.empty_like(shipped)
    for k, network in enumerate(networks):
        new[fold == k] = hazards_of(network, samples.inputs[fold == k])
        scaled[fold == k] = shipped[fold == k] * _fleet_factor(samples[fold != k], shipped[fold != k])
    outcomes = outcomes_of(samples)
    gain = log_likelihood(torch.from_numpy(new), *outcomes) - log_likelihood(torch.from_numpy(scaled), *outcomes)
    scores = {"this model": curve_scores(new, samples), "shipped, scaled": curve_scores(scaled, samples)}
    validation, failures = (
        Validation(scores, np.bincount(fold, gain.numpy(), FOLDS)),
        sum(life.failed for _, life in lives),
    )
    bundle = make_bundle(
        "field",
        torch_to_onnx(whole, samples.inputs),
        seed=seed,
        trained_on=trained_on,
        description=f"BiLSTM trained on simulation, then on {len(lives)} modules, of which {failures} failed",
        scores={"cross_validated": scores},
        better_than_shipped=validation.is_better(),
    )
    return bundle, validation
