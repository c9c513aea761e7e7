"""Stop work that nobody waits for any more.

A request has a `Cancellation`, which the code that it runs finds in a context variable, in whichever thread. Code that
waits calls `on_cancel` to be woken, and then `raise_if_cancelled`. Work without one, such as a post or a background
job, always runs to its end.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar


class Cancelled(Exception):
    """The work was stopped, and has changed nothing. It is no `AppError`, as there is nobody to tell."""


class Cancellation:
    def __init__(self) -> None:
        self.is_cancelled = False
        self._is_possible = True
        self._callbacks: list[Callable[[], object]] = []
        self._lock = threading.Lock()

    def cancel(self) -> None:
        """Tell the work to stop, unless that was forbidden."""
        with self._lock:
            if self._is_possible:
                self.is_cancelled = True
                for callback in self._callbacks:
                    callback()

    def forbid(self) -> None:
        """Let the work run to its end from here on, even if it was already told to stop."""
        with self._lock:
            self.is_cancelled = self._is_possible = False

    @contextmanager
    def calling(self, callback: Callable[[], object]) -> Iterator[None]:
        with self._lock:
            self._callbacks.append(callback)
            if self.is_cancelled:
                callback()
        try:
            yield
        finally:
            with self._lock:
                self._callbacks.remove(callback)


CURRENT: ContextVar[Cancellation | None] = ContextVar("cancellation", default=None)


def _current() -> Cancellation:
    return CURRENT.get() or Cancellation()


def is_cancelled() -> bool:
    return _current().is_cancelled


def raise_if_cancelled() -> None:
    if is_cancelled():
        raise Cancelled


@contextmanager
def on_cancel(callback: Callable[[], object]) -> Iterator[None]:
    """Call back if the current work is cancelled before the block ends. It runs on the event loop, so must not wait."""
    with _current().calling(callback):
        yield


def forbid_cancelling() -> None:
    """Mark the current work as having begun to write, so that it is never left half done."""
    _current().forbid()
