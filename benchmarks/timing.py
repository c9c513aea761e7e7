"""Time a call, for benchmarks that compare two in one process."""

import timeit
from collections.abc import Callable


def best_time(work: Callable[[], object], repeat: int = 30) -> float:
    """Return the seconds that the fastest of `repeat` calls took."""
    return min(timeit.repeat(work, number=1, repeat=repeat))
