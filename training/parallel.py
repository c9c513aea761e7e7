"""Independent jobs on several cores. Each job seeds itself, so results do not depend on how many there are."""

import multiprocessing
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any, TypeVar

from app.progress import progress

Result = TypeVar("Result")


def in_parallel(job: Callable[..., Result], arguments: Sequence[tuple[Any, ...]], what: str) -> list[Result]:
    """Call `job` with each tuple of arguments in up to 8 processes, and return the results in order.

    `what` labels the progress display.
    """
    workers = min(os.cpu_count() or 1, len(arguments), 8)
    if workers < 2:
        return [job(*each) for each in progress(arguments, len(arguments), what)]
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # for the workers, which already fill the cores
    with ProcessPoolExecutor(workers, mp_context=multiprocessing.get_context("spawn")) as pool:
        return list(progress(pool.map(job, *zip(*arguments, strict=True)), len(arguments), what))
