"""The served BiLSTM, and how it is fitted."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from app.arrays import Array
from app.varistor.life import NEXT_HEALTH, OUTPUT_COUNT, P05, P50, QUANTILES
from app.varistor.life_features import CHANNELS, CONTEXT, FEATURE_COUNT, LOG_AGE, SEQUENCE, STEPS, WEAR
from training.descent import optimise
from training.monotone import MonotoneBiLSTM, MonotoneDense
from training.repeatable import seed_torch
from training.varistor.runs import Samples
from training.varistor.scores import margin_shifts

_NEAR = float(np.log(6))  # surges within which the fall to failure is in plain sight
_LEVELS = torch.tensor(QUANTILES)
_CONTEXT_WIDTH = 12
_RATE = 2e-2
_NUDGE = 0.04  # twice a typical reading's noise


@dataclass(frozen=True)
class Hyperparameters:
    """The network's size and its training: `hidden` is the LSTM's width, and `width` that of the dense head."""

    hidden: int
    width: int
    steps: int
    batch: int
    weight_decay: float
    jitter: float = 0.0  # noise on the standardised inputs
    steadiness: float = 0.0  # the loss for each squared step that a noisy last alpha makes in ln(p05)


@dataclass(frozen=True)
class Table:
    """The network's inputs and targets, with a row for each sample."""

    inputs: Array
    nudged: Array  # the inputs if noise had lowered the last alpha
    remaining: Array
    censored: Array
    curve: Array  # targets of the outputs from NEXT_HEALTH on; NaN where unknown


def table_of(samples: Samples) -> Table:
    """Compute the samples' features, and their targets in the form of the network's outputs."""
    features = samples.features()
    health = (samples.future_alpha - samples.limit[:, None]) / features.margin[:, None]
    level = features.level[:, None]
    curve = np.column_stack((health[:, :1] - level, (health[:, 1:] / np.maximum(level, 0.02)).clip(0, 1.2)))
    nudged = samples.with_last_alpha_times(1 - _NUDGE).features().matrix
    return Table(
        features.matrix, nudged, samples.remaining.astype(np.float32), samples.censored, curve.astype(np.float32)
    )


class LifeNetwork(nn.Module):
    """Maps the life features to the outputs laid out in `app.varistor.life`.

    The quantiles are sums of gaps in surges: from 0 to p05, from there to the next quantile, and so on. Gaps are
    positive, so quantiles cannot cross. Each gap comes from monotone layers and shrinks as any WEAR input rises, so no
    quantile can rise with wear. The next health and the way down come from a free head of their own.

    Scaling the inputs is part of the network, so that the bundle needs nothing beside it.
    """

    low: Tensor
    high: Tensor
    mean: Tensor
    scale: Tensor
    running_sum: Tensor

    def __init__(self, inputs: Array, hyperparameters: Hyperparameters) -> None:
        super().__init__()
        spread = inputs.std(axis=0)
        # Inputs are held to the range seen in training, so a column that the training data lacked has no effect.
        buffers = {"low": inputs.min(axis=0), "high": inputs.max(axis=0), "mean": inputs.mean(axis=0)}
        buffers["scale"] = np.where(spread > 1e-6, 1 / np.maximum(spread, 0.05), 0)
        buffers["running_sum"] = np.triu(np.ones((len(QUANTILES), len(QUANTILES))))
        for name, values in buffers.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32))
        self.jitter = hyperparameters.jitter
        hidden, width = hyperparameters.hidden, hyperparameters.width
        self.sequence = MonotoneBiLSTM(CHANNELS, hidden)
        self.context = nn.Sequential(
            nn.Linear(CONTEXT.stop - CONTEXT.start, 32), nn.SiLU(), nn.Linear(32, _CONTEXT_WIDTH)
        )
        self.gaps = MonotoneDense(2 * hidden + WEAR.stop + _CONTEXT_WIDTH, width, width, len(QUANTILES))
        self.curve = nn.Sequential(nn.Linear(FEATURE_COUNT, 32), nn.SiLU(), nn.Linear(32, OUTPUT_COUNT - NEXT_HEALTH))

    def forward(self, features: Tensor) -> Tensor:
        held = torch.minimum(torch.maximum(features, self.low), self.high)
        scaled = (held - self.mean) * self.scale
        if self.training and self.jitter:
            scaled = scaled + self.jitter * torch.randn_like(scaled)
        # The monotone BiLSTM needs inputs that are not negative.
        course = self.sequence(nn.functional.softplus(scaled[:, SEQUENCE]).reshape(-1, STEPS, CHANNELS))
        wear = self.gaps(torch.cat((course, scaled[:, WEAR], self.context(scaled[:, CONTEXT])), dim=1))
        # Beyond the oldest module in training, life scales with age.
        beyond = (features - held)[:, LOG_AGE : LOG_AGE + 1].clamp(min=0)
        quantiles = beyond + ((2 - wear).clamp(-20, 20).exp() @ self.running_sum).log()
        curve = self.curve(scaled)
        return torch.cat((quantiles, 0.03 * curve[:, :1], 0.5 + curve[:, 1:]), dim=1)


class Calibrated(nn.Module):
    """The mean of some networks, with ln(p05) lowered by `below` and ln(p95) raised by `above`.

    `caution` lowers the quantiles below the median by that share of their excess over ln(6 surges), since a knee that
    lies further ahead cannot be seen coming. Each quantile still rises with the networks' own, and with nothing else.
    """

    shifts: Tensor
    cautions: Tensor

    def __init__(self, members: Sequence[nn.Module], below: float = 0, above: float = 0, caution: float = 0) -> None:
        super().__init__()
        self.members = nn.ModuleList(members)
        self.register_buffer("shifts", torch.tensor(margin_shifts(below, above)).float())
        self.register_buffer("cautions", caution * (torch.arange(len(QUANTILES)) < P50).float())

    def forward(self, features: Tensor) -> Tensor:
        mean = torch.stack([member(features) for member in self.members]).mean(dim=0)
        quantiles = mean[:, :NEXT_HEALTH] + self.shifts
        return torch.cat((quantiles - self.cautions * (quantiles - _NEAR).clamp(min=0), mean[:, NEXT_HEALTH:]), dim=1)


def outputs_of(network: nn.Module, inputs: Array) -> Array:
    """Run a network on a matrix of inputs, without gradients."""
    with torch.no_grad():
        return torch.cat([network.eval()(part) for part in torch.from_numpy(inputs).split(8192)]).numpy()


def quantile_loss(predicted: Tensor, log_remaining: Tensor, censored: Tensor) -> Tensor:
    """Compute the mean pinball loss of quantiles of ln(remaining surges), shape (samples, len(QUANTILES)).

    An unfinished run gives only a lower bound. It counts partly as a failure at that bound, and partly as one far
    beyond it. The split follows from the quantile at which the network now puts the bound, as in Portnoy's estimator.
    """
    error = log_remaining[:, None] - predicted
    loss = torch.maximum(_LEVELS * error, (_LEVELS - 1) * error)
    if not censored.any():
        return loss.mean()
    passed = torch.cat((torch.zeros(1), _LEVELS, torch.ones(1)))
    rank = (error > 0).sum(dim=1)
    survived = torch.where(rank > 0, (passed[rank] + passed[rank + 1]) / 2, 0)[:, None]
    weight = ((_LEVELS - survived) / (1 - survived)).clamp(min=0)
    beyond = _LEVELS * (error + 3).clamp(min=0)
    return torch.where(censored[:, None], weight * loss + (1 - weight) * beyond, loss).mean()


def fit_network(table: Table, hyperparameters: Hyperparameters, seed: int, show_progress: bool = False) -> LifeNetwork:
    """Train a new network on the quantile loss, plus the absolute errors of the next health and the way down.

    With `steadiness`, p05 also learns not to jump at one noisy reading, since it decides the status.
    """
    seed_torch(seed)
    network = LifeNetwork(table.inputs, hyperparameters)
    inputs, nudged, remaining, censored, curve = map(
        torch.from_numpy, (table.inputs, table.nudged, table.remaining, table.censored, table.curve)
    )
    known, curve = ~curve.isnan(), curve.nan_to_num()
    curve_weights = torch.tensor([1.0, 0.05, 0.05, 0.05])

    def batch_loss() -> Tensor:
        rows = torch.randint(len(inputs), (hyperparameters.batch,))
        again = rows[: len(rows) // 4 if hyperparameters.steadiness else 0]
        outputs, outputs_again = network(torch.cat((inputs[rows], nudged[again]))).split([len(rows), len(again)])
        # Lives are whole surges; spreading each over its own interval lets the quantiles be rounded afterwards.
        target = (remaining[rows] + torch.rand(hyperparameters.batch) - 0.5).log()
        loss = quantile_loss(outputs[:, :NEXT_HEALTH], target, censored[rows])
        if len(again):
            loss += hyperparameters.steadiness * (outputs_again[:, P05] - outputs[: len(again), P05]).square().mean()
        off_curve: Tensor = (outputs[:, NEXT_HEALTH:] - curve[rows]).abs() * known[rows] * curve_weights
        return loss + off_curve.sum(dim=1).mean()

    optimise(network, batch_loss, hyperparameters.steps, _RATE, hyperparameters.weight_decay, show_progress)
    return network.eval()
