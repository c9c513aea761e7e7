"""The BiLSTM that gives a hazard for each interval of days, and how it is fitted."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from app.arrays import Array
from app.varistor.curves import DAYS, YEAR
from app.varistor.field_features import (
    CHANNELS,
    COURSE,
    FEATURE_COUNT,
    LINES,
    LONGEST_LINE_DAYS,
    OVERSTRESS,
    STEPS,
    STRESS,
    WEAR,
    danger,
)
from training.descent import optimise
from training.field.samples import Samples
from training.monotone import MonotoneBiLSTM, MonotoneDense
from training.repeatable import seed_torch

_HIDDEN, _WIDTH = 12, 64
_DAYS = torch.tensor(DAYS, dtype=torch.float32)
_BATCH = 512


class _Risks(nn.Module):
    """Some risks whose hazards add up, and a hazard of having failed unseen, all from the same inputs.

    Each risk's cumulative hazard is strength * ln(1 + (days / onset) ** (1 / width)), which stays small until its
    onset. Its width is the same for all modules, and starts at one of `widths`. A larger input can only bring an onset
    nearer or raise a strength, and either raises the hazard of every interval.
    """

    def __init__(self, inputs: int, widths: tuple[float, ...]) -> None:
        super().__init__()
        self.dense = MonotoneDense(inputs, _WIDTH, _WIDTH, 2 * len(widths) + 1)
        self.log_widths = nn.Parameter(torch.tensor(widths).log())

    def forward(self, inputs: Tensor, nearer: Tensor | float = 0) -> Tensor:
        unseen, strengths, shifts = self.dense(inputs).split((1, len(self.log_widths), len(self.log_widths)), dim=1)
        onsets = math.log(LONGEST_LINE_DAYS) - nearer - shifts
        scores = (_DAYS[1:].log() - onsets[:, :, None]) / self.log_widths.exp()[:, None]
        total = ((strengths - 1.5).clamp(max=3).exp()[:, :, None] * nn.functional.softplus(scores)).sum(dim=1)
        ahead = total - nn.functional.pad(total[:, :-1], (1, 0))
        return torch.cat(((unseen - 6).clamp(max=1.5).exp(), ahead), dim=1)


class FieldNetwork(nn.Module):
    """Maps the field features to hazards: that of having failed unseen, and then one for each interval.

    The hazards of measured wear, of stress and of an untested overstress add up, and no weight is negative. The onsets
    of wear also follow the days in which a straight line reaches a limit, so that what is learnt from slow wear holds
    for fast wear too.
    """

    high: Tensor
    mean: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name in ("high", "mean"):
            self.register_buffer(name, torch.zeros(FEATURE_COUNT))
        self.sequence = MonotoneBiLSTM(CHANNELS, _HIDDEN)
        self.wear = _Risks(2 * _HIDDEN + LINES + WEAR, (0.1, 0.2, 0.35, 0.35, 0.8))
        self.lines = MonotoneDense(LINES, 5)
        self.stress = _Risks(STRESS + OVERSTRESS, (0.3, 0.55, 1.0))
        self.overstress = MonotoneDense(OVERSTRESS, 16, 1)
        with torch.no_grad():
            weights = next(self.lines.parameters()).zero_()
            weights[:3, :STEPS] = weights[3, STEPS:] = 3 / STEPS  # the features hold a third of each logarithm

    def set_input_range(self, inputs: Array) -> None:
        """Record each column's mean and largest value in the training inputs. Later inputs are clipped to that."""
        self.mean, self.high = torch.from_numpy(inputs.mean(axis=0)), torch.from_numpy(inputs.max(axis=0))

    def forward(self, features: Tensor) -> Tensor:
        held = torch.minimum(features, self.high)
        _, wear, stress = (held - self.mean).split((COURSE, LINES + WEAR, STRESS + OVERSTRESS), dim=1)
        course = self.sequence(held[:, :COURSE].reshape(-1, STEPS, CHANNELS))
        worn = self.wear(torch.cat((course, wear), dim=1), self.lines(held[:, COURSE : COURSE + LINES]))
        destroyed = (self.overstress(held[:, -OVERSTRESS:]) - 7).clamp(max=1.5).exp()
        hazards: Tensor = worn + self.stress(stress) + nn.functional.pad(destroyed, (0, len(DAYS) - 1))
        return hazards.clamp(min=1e-7)


def log_likelihood(hazards: Tensor, sound_days: Tensor, days: Tensor, failed: Tensor) -> Tensor:
    """Compute each sample's log-likelihood of working for `sound_days`, and if it `failed`, of that coming by `days`.

    The days count from the sample's own moment, at which the module was not known to have failed. So late entry needs
    no correction.
    """

    def passed(days: Tensor) -> Tensor:
        return ((days[:, None] - _DAYS[:-1]) / _DAYS.diff()).clamp(0, 1)

    unseen, ahead, is_seen = hazards[:, 0], hazards[:, 1:], sound_days > 0
    in_doubt = unseen * ~is_seen + (ahead * (passed(days) - passed(sound_days))).sum(dim=1)
    failing = torch.log(-torch.expm1(-in_doubt.clamp(min=1e-10))) * (failed & (days <= _DAYS[-1]))
    return failing - unseen * is_seen - (ahead * passed(sound_days)).sum(dim=1)


def outcomes_of(samples: Samples) -> tuple[Tensor, Tensor, Tensor]:
    """Return the samples' outcomes, as `log_likelihood` takes them."""
    sound_days, days = (torch.from_numpy(each.astype(np.float32)) for each in (samples.sound_days, samples.days))
    return sound_days, days, torch.from_numpy(samples.failed)


def hazards_of(network: FieldNetwork, inputs: Array) -> Array:
    """Run the network on a matrix of features, without gradients."""
    with torch.no_grad():
        return torch.cat([network.eval()(part) for part in torch.from_numpy(inputs).split(8192)]).numpy()


def fit(
    network: FieldNetwork, samples: Samples, steps: int, rate: float, seed: int, show_progress: bool = False
) -> FieldNetwork:
    """Train the network in place by weighted maximum likelihood, at the peak learning rate `rate`.

    The first year counts three times, since people plan by it. Modules in evident danger are rare, so they are drawn
    more often, as their features alone show it.
    """
    seed_torch(seed)
    inputs, outcomes = torch.from_numpy(samples.inputs), outcomes_of(samples)
    evident = danger(samples.inputs)
    # Fast ageing is rare and weighs little, but where it is plain to see it must be believed.
    shares = torch.from_numpy(np.cumsum(samples.weight ** (1 - evident / 1.5).clip(0) * np.exp(0.6 * evident)))

    def batch_loss() -> Tensor:
        rows = torch.searchsorted(shares, shares[-1] * torch.rand(_BATCH, dtype=shares.dtype))
        hazards, (sound_days, days, failed) = network(inputs[rows]), (each[rows] for each in outcomes)
        whole = log_likelihood(hazards, sound_days, days, failed)
        first_year = log_likelihood(hazards, sound_days.clamp(max=YEAR), days, failed & (sound_days < YEAR))
        return -(whole + 2 * first_year).mean()

    optimise(network, batch_loss, steps, rate, 0.003, show_progress)
    return network.eval()
