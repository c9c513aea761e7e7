"""The BiLSTM that gives a hazard for each interval of days, and how it is fitted."""

import numpy as np
import torch
from torch import Tensor, nn

from app.arrays import Array
from app.varistor.curves import DAYS
from app.varistor.field_features import CHANNELS, LOG_LINEAR_LIFE, STATICS, STEPS, YEAR
from training.descent import optimise
from training.field.samples import Samples
from training.repeatable import seed_torch

_HIDDEN, _WIDTH, _MODES = 16, 128, 4
_DAYS = torch.tensor(DAYS, dtype=torch.float32)
_BATCH = 512


class FieldNetwork(nn.Module):
    """Maps the field features to the hazard of each interval, shape (modules, INTERVALS).

    The life is a mixture of four log-logistic distributions, which can be as sharp as the evidence allows, plus a
    constant hazard rate. Two of the four are placed relative to the day on which a straight line reaches the limit, so
    that what is learnt from fast wear also holds for slow wear.
    """

    low: Tensor
    high: Tensor

    def __init__(self) -> None:
        super().__init__()
        for name in ("low", "high"):
            self.register_buffer(name, torch.zeros(LOG_LINEAR_LIFE + 1))
        self.sequence = nn.LSTM(CHANNELS, _HIDDEN, batch_first=True, bidirectional=True)
        self.head = nn.Sequential(
            nn.Linear(2 * _HIDDEN + STATICS, _WIDTH),
            nn.SiLU(),
            nn.Linear(_WIDTH, _WIDTH),
            nn.SiLU(),
            nn.Linear(_WIDTH, _WIDTH // 2),
            nn.SiLU(),
            nn.Linear(_WIDTH // 2, 3 * _MODES + 1),
        )

    def set_input_range(self, inputs: Array) -> None:
        """Record each column's range in the training inputs. Later inputs are clipped to it."""
        self.low, self.high = torch.from_numpy(inputs.min(axis=0)), torch.from_numpy(inputs.max(axis=0))

    def forward(self, features: Tensor) -> Tensor:
        held = torch.minimum(torch.maximum(features, self.low), self.high)
        _, (ends, _) = self.sequence(held[:, : STEPS * CHANNELS].reshape(-1, STEPS, CHANNELS))
        raw = self.head(torch.cat((ends[0], ends[1], held[:, STEPS * CHANNELS : LOG_LINEAR_LIFE]), dim=1))
        shares, places, widths = (raw[:, k * _MODES : (k + 1) * _MODES, None] for k in range(3))
        line = held[:, LOG_LINEAR_LIFE:, None]
        anchors = torch.cat((line, line - 1, 0 * line + 8.3, 0 * line + 3), dim=1)
        scores = (_DAYS[1:].log() - anchors - places) / (nn.functional.softplus(widths - 1) + 0.04)
        priors = torch.tensor([0.0, 0, 0, -4])[:, None]  # the last is for a module that has failed unseen
        survival = (torch.softmax(shares + priors, dim=1) * torch.sigmoid(-scores)).sum(dim=1)
        total = -torch.log(survival + 1e-7) + torch.exp(raw[:, -1:].clamp(max=10) - 5.5) * _DAYS[1:] / YEAR
        return (total - nn.functional.pad(total[:, :-1], (1, 0))).clamp(min=1e-7)


def log_likelihood(hazards: Tensor, days: Tensor, failed: Tensor) -> Tensor:
    """Compute each sample's log-likelihood of failing in the interval that holds `days`, or of lasting that long.

    `days` counts from the sample's own moment, at which the module was not known to have failed. So late entry needs no
    correction.
    """
    passed = ((days[:, None] - _DAYS[:-1]) / _DAYS.diff()).clamp(0, 1)
    fails_in = failed[:, None] & (days[:, None] > _DAYS[:-1]) & (days[:, None] <= _DAYS[1:])
    return torch.where(fails_in, torch.log(-torch.expm1(-hazards)), -hazards * passed).sum(dim=1)


def tensors(samples: Samples) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """Return the samples' inputs, days, failed and weight as tensors."""
    days, weight = (torch.from_numpy(each.astype(np.float32)) for each in (samples.days, samples.weight))
    return torch.from_numpy(samples.inputs), days, torch.from_numpy(samples.failed), weight


def hazards_of(network: FieldNetwork, inputs: Array) -> Array:
    """Run the network on a matrix of features, without gradients."""
    with torch.no_grad():
        return torch.cat([network.eval()(part) for part in torch.from_numpy(inputs).split(8192)]).numpy()


def fit(
    network: FieldNetwork, samples: Samples, steps: int, rate: float, seed: int, show_progress: bool = False
) -> FieldNetwork:
    """Train the network in place by weighted maximum likelihood, at the peak learning rate `rate`.

    The first year counts three times, since people plan by it.
    """
    seed_torch(seed)
    inputs, days, failed, weight = tensors(samples)

    def batch_loss() -> Tensor:
        rows = torch.randint(len(inputs), (_BATCH,))
        hazards = network(inputs[rows])
        first_year = log_likelihood(hazards, days[rows].clamp(max=YEAR), failed[rows] & (days[rows] <= YEAR))
        return -(weight[rows] * (log_likelihood(hazards, days[rows], failed[rows]) + 2 * first_year)).mean()

    optimise(network, batch_loss, steps, rate, 0.03, show_progress)
    return network.eval()
