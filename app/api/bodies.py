"""Request bodies, read within limits of size, time and memory."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

import pydantic_core
from starlette.types import Receive, Scope

from app.errors import Invalid, TooLarge, TooSlow, Unavailable
from app.inverter.capture import MAX_SAMPLES

_MIB = 2**20
_HELD_BYTES = 96 * _MIB  # of all large bodies in one worker at once
_SMALL = 16_384


@dataclass(frozen=True)
class BodyLimit:
    """Parsed, JSON takes up to thirty times its size, so its values and containers are counted first."""

    most_bytes: int = 256 * 1024
    most_values: int = 10_000
    most_containers: int = 1000
    is_json: bool = True


JSON = BodyLimit()
FORM = BodyLimit(8192, is_json=False)
LIST = BodyLimit(2 * _MIB, 20_000, 20_000)
BATCH = BodyLimit(8 * _MIB, 1_000_000, 50_000)
CAPTURE = BodyLimit(64 * _MIB, 6 * MAX_SAMPLES + 100)
RECORDING = BodyLimit(64 * _MIB, is_json=False)
TABLE = BodyLimit(16 * _MIB, is_json=False)


class BodyReader:
    def __init__(self, timeout_s: float) -> None:
        self._timeout_s, self._held = timeout_s, 0

    @asynccontextmanager
    async def holding(self, scope: Scope, receive: Receive, limit: BodyLimit) -> AsyncIterator[bytes]:
        """The body counts against the worker's memory until the `with` ends."""
        scope["held_bytes"] = 0
        try:
            try:
                async with asyncio.timeout(self._timeout_s) as deadline:
                    body = await self._read(scope, receive, limit, deadline)
            except TimeoutError:
                raise TooSlow(f"no data came for {self._timeout_s:g} s; send the request again", "body") from None
            yield body
        finally:
            self._held -= scope["held_bytes"]

    async def _read(self, scope: Scope, receive: Receive, limit: BodyLimit, deadline: asyncio.Timeout) -> bytes:
        stated, size, parts = int(scope["header_map"].get(b"content-length", 0)), 0, []
        while max(stated, size) <= limit.most_bytes:
            message = await receive()
            if message["type"] == "http.disconnect":
                raise TooSlow("the connection closed before its end", "body")
            parts.append(message.get("body", b""))
            size += len(parts[-1])
            if _SMALL < size <= limit.most_bytes:
                self._held += size - scope["held_bytes"]
                scope["held_bytes"] = size
                if self._held > _HELD_BYTES:
                    raise Unavailable("too many large requests are under way; try again")
            if size <= limit.most_bytes and not message.get("more_body"):
                return b"".join(parts)
            deadline.reschedule(asyncio.get_running_loop().time() + self._timeout_s)
        raise TooLarge(f"the limit on this route is {limit.most_bytes:,} bytes", "body")


def parse_json(body: bytes, limit: BodyLimit) -> object:
    if len(body) > limit.most_containers:
        if body.count(b",") > limit.most_values:
            raise TooLarge(f"the limit on this route is {limit.most_values:,} values", "body")
        if body.count(b"[") + body.count(b"{") > limit.most_containers or body.count(b'"') > 2 * limit.most_containers:
            raise Invalid(f"too deeply nested, or over {limit.most_containers:,} arrays, objects or strings", "body")
    try:
        return pydantic_core.from_json(body.removeprefix(b"\xef\xbb\xbf"))  # lets NaN in, for its field to refuse
    except ValueError as error:
        cause = "nested more than 200 deep" if "recursion" in str(error) else f"not valid JSON: {error}"
        raise Invalid(cause, "body") from error
