"""A part of the gateway: a thread that outlives its own errors, and says truly how it is."""

import threading
import time

import structlog

_STUCK_AFTER_S = 300  # longer than any wait that a part has
_log = structlog.get_logger()


class Component:
    def __init__(self, name: str) -> None:
        self.name = name
        self.stopping = threading.Event()
        self.is_settled = False  # has tried once, so that its state means something
        self._trouble: str | None = None
        self._beat = time.monotonic()
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)

    def step(self) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """Lets go of its connection, after an error or at the end."""

    @property
    def trouble(self) -> str | None:
        if self.has_died:
            return "its thread has ended"
        if time.monotonic() - self._beat > _STUCK_AFTER_S:
            return "its thread is stuck"
        return self._trouble or (None if self.is_settled else "starting")

    @trouble.setter
    def trouble(self, cause: str | None) -> None:
        if cause and cause != self._trouble:
            _log.warning("trouble", part=self.name, cause=cause)
        elif not cause and (self._trouble or not self.is_settled):
            _log.info("working", part=self.name)
        self._trouble, self.is_settled = cause, True

    @property
    def has_died(self) -> bool:
        return self._thread.ident is not None and not self._thread.is_alive()

    def beat(self) -> None:
        self._beat = time.monotonic()

    def rest(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0 and not self.stopping.wait(min(left, 10)):
            self.beat()

    def start(self) -> None:
        self._thread.start()

    def join(self, seconds: float) -> None:
        self._thread.join(max(0, seconds))

    def _run(self) -> None:
        while not self.stopping.is_set():
            self.beat()
            try:
                self.step()
            except Exception as error:
                _log.exception("fault", part=self.name)
                self.trouble = f"a fault in the gateway: {error!r}"
                self.close()
                self.rest(5)
        self.close()


class Link(Component):
    """A part that brings readings in."""

    _MOST_DEVICES = 20_000

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self.devices: dict[str, None] = {}  # in the order in which they were first heard
        self.device_troubles: dict[str, str] = {}

    def hear(self, device_id: str) -> None:
        if len(self.devices) < self._MOST_DEVICES:
            self.devices[device_id] = None

    def note_new_module(self, device_id: str) -> None:
        """The service has heard nothing of the device since its module was replaced."""

    def note(self, device_id: str, cause: str | None) -> None:
        if cause is None:
            if self.device_troubles.pop(device_id, None):
                _log.info("working", device_id=device_id)
        elif device_id in self.device_troubles or len(self.device_troubles) < self._MOST_DEVICES:
            if device_id not in self.device_troubles:
                _log.warning("trouble", device_id=device_id, cause=cause)
            self.device_troubles[device_id] = cause
