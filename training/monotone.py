"""Layers whose outputs never fall when an input rises, because none of their weights is negative.

`training.descent.optimise` calls `project` on each of them after every step, which sets negative weights to 0.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn


def _sparse_positive(weight: Tensor, total: float) -> None:
    """Fill a matrix with a few large weights among small ones, since evenly positive rows would all learn the same."""
    drawn = torch.empty_like(weight).exponential_() ** 2
    weight.copy_(total * drawn / drawn.sum(dim=1, keepdim=True))


class MonotoneBiLSTM(nn.Module):
    """A BiLSTM over sequences of shape (rows, steps, channels), giving the last state of each direction side by side.

    Its inputs must not be negative. With no negative weight or cell bias, each gate then rises with every input, the
    cell's candidate is never negative, and so their products rise too.
    """

    def __init__(self, channels: int, hidden: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(channels, hidden, batch_first=True, bidirectional=True)
        with torch.no_grad():
            for name, values in self.lstm.named_parameters():
                if name.startswith("weight"):
                    _sparse_positive(values, 1.0 if name.startswith("weight_ih") else 0.3)
                else:
                    values.uniform_(-1, 0)
        self.project()

    @torch.no_grad()
    def project(self) -> None:
        for name, values in self.lstm.named_parameters():
            # torch orders the gates as input, forget, cell, output.
            (values if name.startswith("weight") else values.chunk(4)[2]).clamp_(min=0)

    def forward(self, sequence: Tensor) -> Tensor:
        _, (ends, _) = self.lstm(sequence)
        return torch.cat((ends[0], ends[1]), dim=1)


class MonotoneDense(nn.Module):
    """Dense layers of these widths, from the input's to the output's.

    Half of each hidden layer bends upwards and half downwards, or the whole could only be convex.
    """

    def __init__(self, *widths: int) -> None:
        super().__init__()
        layers = [nn.Linear(inputs, outputs) for inputs, outputs in pairwise(widths)]
        with torch.no_grad():
            for layer in layers:
                _sparse_positive(layer.weight, 0.5 if layer is layers[-1] else 2.0)
                layer.bias.normal_(0, 0 if layer is layers[-1] else 1)
        self.layers = nn.ModuleList(layers)

    @torch.no_grad()
    def project(self) -> None:
        for name, values in self.layers.named_parameters():
            if name.endswith("weight"):
                values.clamp_(min=0)

    def forward(self, values: Tensor) -> Tensor:
        *hidden, last = self.layers
        for layer in hidden:
            up, down = layer(values).chunk(2, dim=1)
            values = torch.cat((nn.functional.softplus(2 * up), -nn.functional.softplus(-2 * down)), dim=1) / 2
        result: Tensor = last(values)
        return result
