"""Limits on the memory and time that reading a file may take. Both hold on Linux, and that on time on macOS."""

import mmap
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from app.errors import AppError, TooLarge, Unavailable

if sys.platform != "win32":
    import resource

_ADVICE = "delete what lies outside its table, or split it"
_is_helper = False


def become_helper(niceness: int) -> None:
    global _is_helper
    _is_helper = True
    if sys.platform != "win32":
        os.nice(niceness)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))


def is_helper() -> bool:
    return _is_helper


def held_bytes() -> tuple[int, int]:
    """Resident, and reserved for data."""
    if sys.platform != "linux":
        return 0, 0
    pages = Path("/proc/self/statm").read_text().split()
    return int(pages[1]) * mmap.PAGESIZE, int(pages[5]) * mmap.PAGESIZE


@contextmanager
def limited(more_bytes: int, processor_s: float) -> Iterator[None]:
    """For a helper alone: past the time, or where compiled code finds no memory, the process ends."""
    if sys.platform == "win32" or signal.getitimer(signal.ITIMER_PROF)[0]:  # limits set further out stay
        yield
        return
    before = resource.getrlimit(resource.RLIMIT_DATA)
    if reserved := held_bytes()[1]:
        most = min(each for each in (reserved + more_bytes, *before) if each != resource.RLIM_INFINITY)
        resource.setrlimit(resource.RLIMIT_DATA, (most, before[1]))
    signal.setitimer(signal.ITIMER_PROF, processor_s)
    try:
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_DATA, before)
            signal.setitimer(signal.ITIMER_PROF, 0)
    except MemoryError:
        raise _too_much("memory") from None


def cause_of_death(status: int) -> AppError:
    if sys.platform != "win32" and -status in (signal.SIGPROF, signal.SIGABRT, signal.SIGSEGV):
        return _too_much("time" if -status == signal.SIGPROF else "memory")
    return Unavailable(f"a helper process ended with status {status}; try again")


def _too_much(what: str) -> TooLarge:
    return TooLarge(f"reading it takes more {what} than a file of its size may: {_ADVICE}", "file")
