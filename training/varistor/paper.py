"""The published method: a window of values in, the next value out."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from app.arrays import Array
from training.repeatable import seed_torch
from training.varistor.network import outputs_of

WINDOW = 4
SNR_DB = 50
CELLS = ("LSTM", "GRU", "BiLSTM")
_HIDDEN = 16  # the paper does not give it
_MAX_ROWS = 512  # windows in one step of the optimiser; a small study has fewer, so each step is an epoch


class NextValue(nn.Module):
    """The paper's network: one of CELLS and a dense layer, from shape (windows, length) to each next value."""

    def __init__(self, cell: str, layers: int) -> None:
        super().__init__()
        self.both_ways = cell == "BiLSTM"
        kind = nn.GRU if cell == "GRU" else nn.LSTM
        self.sequence = kind(1, _HIDDEN, layers, batch_first=True, bidirectional=self.both_ways)
        self.dense = nn.Linear(_HIDDEN * (1 + self.both_ways), 1)

    def forward(self, windows: Tensor) -> Tensor:
        states, _ = self.sequence(windows[:, :, None])
        ends = [states[:, -1, :_HIDDEN], *([states[:, 0, _HIDDEN:]] if self.both_ways else [])]
        result: Tensor = self.dense(torch.cat(ends, dim=1))[:, 0]
        return result


def scaled(alphas: Array) -> Array:
    """Scale a run to 0-1 by its own extremes, as the paper does. A live module does not have its minimum yet."""
    values: Array = (alphas - alphas.min()) / max(np.ptp(alphas), 1e-9)
    return values


def with_noise_copies(rng: np.random.Generator, series: Sequence[Array]) -> list[Array]:
    """Return the series, followed by a copy of each with white noise at SNR_DB: the paper's enhanced data."""
    copies = [
        values + rng.normal(0, np.sqrt((values**2).mean() / 10 ** (SNR_DB / 10)), len(values)) for values in series
    ]
    return [*series, *copies]


def windows_of(series: Sequence[Array], length: int = WINDOW) -> tuple[Array, Array]:
    """Cut the series into all windows of this length, shape (windows, length), and the value after each."""
    views = [np.lib.stride_tricks.sliding_window_view(values, length + 1) for values in series if len(values) > length]
    table = np.concatenate(views).astype(np.float32)
    return np.ascontiguousarray(table[:, :-1]), table[:, -1]


def fit_next_value(
    series: Sequence[Array], cell: str, epochs: int, seed: int, length: int = WINDOW, layers: int = 1
) -> NextValue:
    """Train a `NextValue` network on the mean squared error, for `epochs` steps of Adam."""
    seed_torch(seed)
    inputs, targets = map(torch.tensor, windows_of(series, length))
    network = NextValue(cell, layers)
    optimiser = torch.optim.Adam(network.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.02, total_steps=epochs)
    for _ in range(epochs):
        rows = (
            torch.randperm(len(targets))[:_MAX_ROWS]
            if len(targets) < 20_000
            else torch.randint(len(targets), (_MAX_ROWS,))
        )
        optimiser.zero_grad()
        nn.functional.mse_loss(network(inputs[rows]), targets[rows]).backward()
        optimiser.step()
        schedule.step()
    return network.eval()


def roll_out(network: NextValue, windows: Array, most_steps: int) -> Array:
    """Feed each window its own predictions, and count the steps until it reaches 0; `most_steps` if it never does."""
    steps, active = np.full(len(windows), most_steps), np.arange(len(windows))
    windows = windows.astype(np.float32)
    for step in range(1, most_steps):
        following = outputs_of(network, windows)
        steps[active[following <= 0]] = step
        going = (following > 0) & (np.abs(windows - following[:, None]).max(axis=1) > 1e-6)  # or it has come to rest
        active, windows = active[going], np.column_stack((windows[:, 1:], following))[going]
        if not len(active):
            break
    return steps


NAIVE: dict[str, Callable[[Array], Array]] = {
    "same as last time": lambda windows: windows[:, -1],
    "continue the slope": lambda windows: 2 * windows[:, -1] - windows[:, -2],
}
