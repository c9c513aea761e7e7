"""The training loop of both BiLSTMs: AdamW with a one-cycle learning rate and clipped gradients."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from app.progress import progress
from training.monotone import MonotoneBiLSTM, MonotoneDense


def optimise(
    network: nn.Module, batch_loss: Callable[[], Tensor], steps: int, rate: float, decay: float, show_progress: bool
) -> None:
    """Train the network in place. `batch_loss` draws a new batch at each call.

    `rate` is the peak learning rate, and `decay` the weight decay.
    """
    optimiser = torch.optim.AdamW(network.train().parameters(), weight_decay=decay, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, rate, total_steps=steps, pct_start=0.15)
    monotone = [each for each in network.modules() if isinstance(each, MonotoneBiLSTM | MonotoneDense)]
    for _ in progress(range(steps), steps, "Training the BiLSTM") if show_progress else range(steps):
        loss = batch_loss()
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        for each in monotone:
            each.project()
