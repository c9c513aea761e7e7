"""The served classifier, and how it is fitted and calibrated."""

import numpy as np
import torch
from torch import Tensor, nn

from app.arrays import Array
from app.inverter import features, trend_features
from app.inverter.features import AXES, DC, DISTORTION_ORDERS, VIEWS
from app.inverter.topologies import Topology
from app.progress import progress
from training.repeatable import seed_torch

_BATCH = 1024
_WIDTHS = (trend_features.FEATURE_COUNT, 320, 224, 128)
_LONE = features.FEATURE_COUNT - len(VIEWS) + VIEWS.index("lone")


class Symmetries(nn.Module):
    """Turns each row of features by sixths of a turn, until its DC points as nearly as possible at phase a.

    The bridge looks the same after each sixth of a turn, with its switches renamed. So the network need learn each
    fault in one orientation only.
    """

    cosines: Tensor
    sines: Tensor
    partners: Tensor
    classes: Tensor

    def __init__(self, topology: Topology) -> None:
        super().__init__()
        turns, partners = np.zeros(trend_features.FEATURE_COUNT), np.arange(trend_features.FEATURE_COUNT)
        for first, each in (
            (0, [*(1 - DISTORTION_ORDERS), *[2] * AXES]),
            (features.FEATURE_COUNT, trend_features.TURNS),
        ):
            pairs = slice(first, first + 2 * len(each))
            turns[pairs] = np.outer(each, [-1, 1]).ravel()
            partners[pairs] = partners[pairs].reshape(-1, 2)[:, ::-1].ravel()
        angles = torch.tensor(np.pi / 3 * np.outer(np.arange(6), turns), dtype=torch.float32)
        self.register_buffer("cosines", angles.cos())
        self.register_buffer("sines", angles.sin())
        self.register_buffer("partners", torch.from_numpy(partners))
        # 120 degrees moves each phase on by one, and 180 swaps sides; a sixth is 240 + 180.
        self.register_buffer(
            "classes", torch.tensor(np.array([topology.shifted_back(k, k % 2 == 1) for k in range(6)]))
        )

    def forward(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """Return the turned rows, and for each row the class that each class has become.

        A lone channel can only be turned by half a turn.
        """
        real, imaginary = rows[:, 2 * DC, None], rows[:, 2 * DC + 1, None]
        reach = real * self.cosines[:, 2 * DC] + imaginary * self.sines[:, 2 * DC]
        sixths = (reach - 100 * rows[:, _LONE, None] * torch.tensor([0.0, 1, 1, 0, 1, 1])).argmax(dim=1)
        return rows * self.cosines[sixths] + rows[:, self.partners] * self.sines[sixths], self.classes[sixths]


class FaultNetwork(nn.Module):
    """A dense network from window features to the chances of a topology's classes, scaled by `temperature`."""

    def __init__(self, topology: Topology) -> None:
        super().__init__()
        hidden = [layer for k in range(3) for layer in (nn.Linear(_WIDTHS[k], _WIDTHS[k + 1]), nn.SiLU())]
        self.symmetries, self.layers = (
            Symmetries(topology),
            nn.Sequential(*hidden, nn.Linear(_WIDTHS[-1], len(topology.classes))),
        )
        self.temperature = 1.0

    def forward(self, rows: Tensor) -> Tensor:
        turned, classes = self.symmetries(rows)
        return torch.softmax(self.layers(turned).gather(1, classes) / self.temperature, dim=1)

    def canonical(self, rows: Array, classes: Array) -> tuple[Tensor, Tensor]:
        """Turn rows and their classes into the orientation in which `layers` sees them."""
        parts = [self.symmetries(part) for part in torch.from_numpy(rows).split(100_000)]
        turned, become = (torch.cat(each) for each in zip(*parts, strict=True))
        return turned, become.gather(1, torch.from_numpy(classes)[:, None])[:, 0]


def fit_network(topology: Topology, rows: Array, classes: Array, epochs: int, seed: int) -> FaultNetwork:
    """Train a new network on the cross-entropy of these rows of features and their classes."""
    seed_torch(seed, threads=2 if len(classes) > 100_000 else 1)
    network = FaultNetwork(topology)
    inputs, targets = network.canonical(rows, classes)
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 5e-3, total_steps=epochs * -(-len(classes) // _BATCH))
    for _ in progress(range(epochs), epochs, "Training the network"):
        for batch in torch.randperm(len(targets)).split(_BATCH):
            optimiser.zero_grad()
            nn.functional.cross_entropy(network.layers(inputs[batch]), targets[batch]).backward()
            optimiser.step()
            schedule.step()
    return network.eval()


def calibrate(network: FaultNetwork, rows: Array, classes: Array) -> float:
    """Set the temperature with the least cross-entropy on these unseen windows. Return the accuracy on them."""
    inputs, targets = network.canonical(rows, classes)
    with torch.no_grad():
        scores = network.layers(inputs)
    temperatures = np.arange(0.8, 3, 0.02).tolist()
    network.temperature = min(temperatures, key=lambda each: float(nn.functional.cross_entropy(scores / each, targets)))
    return float((scores.argmax(dim=1) == targets).float().mean())
