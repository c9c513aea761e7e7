"""Progress of long commands, on standard error so that results can be piped."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import track

Item = TypeVar("Item")
console = Console(stderr=True, highlight=False, markup=False, soft_wrap=True)


def progress(items: Iterable[Item], total: int, what: str) -> Iterator[Item]:
    """A bar on a terminal; in a log, a line every few seconds."""
    if console.is_terminal:
        yield from track(items, what, total=total, console=console, transient=True)
        return
    shown = time.monotonic()
    for done, item in enumerate(items, start=1):
        yield item
        if time.monotonic() - shown > 3:
            console.print(f"{what}: {100 * done // total} %")
            shown = time.monotonic()
