"""The two kinds of classifier that compete to be served."""

from typing import Any

import numpy as np
import torch
from sklearn.calibration import CalibratedClassifierCV
from sklearn.svm import SVC
from torch import nn

from app.arrays import Array
from app.inverter.conditions import CLASSES
from app.progress import progress
from training.inverter.dataset import turned
from training.repeatable import seed_torch

_BATCH = 512
_SVM_ROWS = 20_000  # an SVM's training time grows with the square of this, and its serving time linearly


def fit_network(features: Array, classes: Array, epochs: int, seed: int) -> nn.Module:
    seed_torch(seed)
    rng = np.random.default_rng(seed)
    widths = [features.shape[1], 320, 224, 128]
    hidden = [layer for k in range(3) for layer in (nn.Linear(widths[k], widths[k + 1]), nn.SiLU())]
    network = nn.Sequential(*hidden, nn.Linear(widths[-1], len(CLASSES)))
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=epochs * -(-len(classes) // _BATCH))
    for _ in progress(range(epochs), epochs, "Training the network"):
        inputs, targets = map(torch.from_numpy, turned(features, classes, rng.integers(6, size=len(classes))))
        for rows in torch.randperm(len(targets)).split(_BATCH):
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(inputs[rows]), targets[rows]).backward()
            optimiser.step()
            schedule.step()
    return nn.Sequential(network, nn.Softmax(dim=1)).eval()


def fit_svm(features: Array, classes: Array, seed: int) -> Any:
    rng = np.random.default_rng(seed)
    rows = rng.permutation(len(classes))[:_SVM_ROWS]
    inputs, targets = turned(features[rows], classes[rows], rng.integers(6, size=len(rows)))
    return CalibratedClassifierCV(SVC(C=32), ensemble=False, cv=3).fit(inputs, targets)
