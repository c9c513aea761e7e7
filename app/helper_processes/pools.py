"""Starts helper processes, lends them out, and ends them."""

import atexit
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from app.errors import Unavailable
from app.helper_processes.limits import cause_of_death

Result = TypeVar("Result")
_IDLE_S = 60
_MOST_WAITING = 6  # each holds one of the server's threads


class _Helper:
    def __init__(self, niceness: int) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", "app.helper_processes.helper", str(niceness), str(os.getpid())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={name: value for name, value in os.environ.items() if name != "PROMETHEUS_MULTIPROC_DIR"},
        )
        self.idling: threading.Timer | None = None
        atexit.register(self.end)

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, function: Callable[..., object], arguments: tuple[object, ...]) -> Any:
        process = self._process
        assert process.stdin and process.stdout
        try:
            pickle.dump((function, arguments), process.stdin, pickle.HIGHEST_PROTOCOL)
            process.stdin.flush()
            result, error, is_spent = pickle.load(process.stdout)
        except (EOFError, OSError, pickle.UnpicklingError):
            self.end()
            raise cause_of_death(process.returncode) from None
        except BaseException:
            self.end()
            raise
        if is_spent:
            self.end()
        if error:
            raise error
        return result

    def end(self) -> None:
        atexit.unregister(self.end)
        with suppress(OSError), self._process:
            self._process.kill()


class HelperPool:
    """One kind of work, which waits for no other kind."""

    def __init__(self, what: str, width: int, niceness: int = 0, patience_s: float = 30) -> None:
        self._niceness, self._patience_s = niceness, patience_s
        self._busy = f"too many {what} are under way; try again"
        self._working, self._admitted = threading.Semaphore(width), threading.Semaphore(width + _MOST_WAITING)
        self._idle: list[_Helper] = []
        self._lock = threading.Lock()

    def run(self, function: Callable[..., Result], *arguments: object) -> Result:
        """The function must be importable. A refusal comes back as it was raised."""
        if not self._admitted.acquire(blocking=False):
            raise Unavailable(self._busy)
        try:
            if not self._working.acquire(timeout=self._patience_s):
                raise Unavailable(self._busy)
            try:
                return self._run(function, arguments)
            finally:
                self._working.release()
        finally:
            self._admitted.release()

    def _run(self, function: Callable[..., Result], arguments: tuple[object, ...]) -> Result:
        helper = self._borrow()
        try:
            result: Result = helper.ask(function, arguments)
            return result
        finally:
            if helper.is_alive:
                with self._lock:
                    helper.idling = threading.Timer(_IDLE_S, self._dismiss, [helper])
                    helper.idling.daemon = True
                    helper.idling.start()
                    self._idle.append(helper)

    def _borrow(self) -> _Helper:
        with self._lock:
            while self._idle:
                helper = self._idle.pop()
                assert helper.idling
                helper.idling.cancel()
                if helper.is_alive:
                    return helper
                helper.end()
        try:
            return _Helper(self._niceness)
        except OSError as error:
            raise Unavailable(f"no helper process could be started: {error.strerror}") from error

    def _dismiss(self, helper: _Helper) -> None:
        with self._lock:
            if helper in self._idle:
                self._idle.remove(helper)
                helper.end()
