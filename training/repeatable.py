"""The same seed gives the same network, whatever the number of cores."""

import torch


def seed_torch(seed: int, threads: int = 1) -> None:
    """Seed torch and fix its number of threads.

    Small networks gain nothing from a second thread, and are very slow when threads compete for a busy core.
    """
    torch.set_num_threads(threads)
    torch.manual_seed(seed)
