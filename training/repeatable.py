"""The same seed gives the same network, whatever the number of cores."""

import torch


def seed_torch(seed: int) -> None:
    """On one thread: these networks are too small to gain from more, and crawl when threads fight for a busy core."""
    torch.set_num_threads(1)
    torch.manual_seed(seed)
