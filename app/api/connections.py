"""What uvicorn leaves unbounded: headers, the wait for them and for a reader, and strangers' connections."""

import asyncio
import sys
from contextlib import suppress
from functools import cache
from typing import ClassVar

import orjson
from uvicorn.protocols.http.httptools_impl import STATUS_LINE

from app.api.plain_http import PlainHttp
from app.api.problems import MEDIA_TYPE, problem
from app.settings import Settings

MOST_HEADER_BYTES = 32 * 1024
_MOST_STRANGERS, _OPEN_FILES = 2000, 65_536


@cache
def _timeout_s() -> float:
    return Settings().body_timeout_s


@cache
def _most_strangers() -> int:
    """Also raises the limit on open files, which is often as low as 1,024."""
    if sys.platform == "win32":
        return _MOST_STRANGERS
    import resource

    allowed, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(OSError, ValueError):
        wanted = _OPEN_FILES if most == resource.RLIM_INFINITY else min(_OPEN_FILES, most)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(allowed, wanted), most))
    return min(_MOST_STRANGERS, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 2)


class BoundedConnection(PlainHttp):
    _strangers: ClassVar[dict["BoundedConnection", None]] = {}  # that have shown no token yet, oldest first
    _header_bytes = 0
    _awaiting_request: asyncio.TimerHandle | None = None
    _awaiting_reader: asyncio.TimerHandle | None = None

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._awaiting_request = self._close_later()
        self._strangers[self] = None
        if len(self._strangers) > _most_strangers():
            oldest = next(iter(self._strangers))
            del self._strangers[oldest]
            if not oldest._has_token:
                oldest.transport.abort()

    def connection_lost(self, exc: Exception | None) -> None:
        self._strangers.pop(self, None)
        for timer in filter(None, (self._awaiting_request, self._awaiting_reader)):
            timer.cancel()
        super().connection_lost(exc)

    @property
    def _has_token(self) -> bool:
        return self.cycle is not None and "principal" in self.cycle.scope

    def data_received(self, data: bytes) -> None:
        start = 0
        while start < len(data) and not self.transport.is_closing():
            piece = data[start : start + MOST_HEADER_BYTES - self._header_bytes]
            start, self._header_bytes = start + len(piece), self._header_bytes + len(piece)
            super().data_received(piece)
            if self._header_bytes == MOST_HEADER_BYTES:
                self._refuse_headers()
        # The start of a request, or the rest of one that was refused, and no handler is there to time it.
        if self._awaiting_request is None and (self.cycle is None or self.cycle.response_complete):
            self._awaiting_request = self._close_later()

    def on_headers_complete(self) -> None:
        self._header_bytes = 0
        if self._awaiting_request:
            self._awaiting_request.cancel()
            self._awaiting_request = None
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        super().on_body(body)

    def on_response_complete(self) -> None:
        if self._has_token:
            self._strangers.pop(self, None)
        super().on_response_complete()

    def pause_writing(self) -> None:
        self._awaiting_reader = self.loop.call_later(5 * _timeout_s(), self.transport.abort)
        super().pause_writing()

    def resume_writing(self) -> None:
        if self._awaiting_reader:
            self._awaiting_reader.cancel()
        super().resume_writing()

    def _close_later(self) -> asyncio.TimerHandle:
        return self.loop.call_later(_timeout_s(), self.transport.close)

    def _refuse_headers(self) -> None:
        detail = f"the limit on a request's address and headers is {MOST_HEADER_BYTES:,} bytes"
        body = orjson.dumps(problem(431, "headers_too_large", detail))
        head = f"content-type: {MEDIA_TYPE}\r\ncontent-length: {len(body)}\r\nconnection: close\r\n\r\n"
        self.transport.write(STATUS_LINE[431] + head.encode() + body)
        self.transport.close()
