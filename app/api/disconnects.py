"""Cancel a request's work when its client disconnects."""

import asyncio

from starlette.types import Message, Receive

from app.cancellation import CURRENT, Cancellation


class DisconnectWatch:
    """Stands in for ASGI's `receive`, whose next message after the body says that the client has gone."""

    def __init__(self, receive: Receive) -> None:
        self._receive = receive
        self._cancellation: Cancellation | None = None
        self._listening: asyncio.Task[Message] | None = None
        CURRENT.set(None)  # a request may inherit the context of the one before it on its connection

    def start(self) -> None:
        """Make the current request cancellable. Call it before the body is read."""
        self._cancellation = Cancellation()
        CURRENT.set(self._cancellation)

    async def receive(self) -> Message:
        if self._listening:
            return await asyncio.shield(self._listening)
        message = await self._receive()
        if self._cancellation and message["type"] == "http.request" and not message.get("more_body"):
            self._listening = asyncio.create_task(self._listen(self._cancellation))
        return message

    async def _listen(self, cancellation: Cancellation) -> Message:
        message = await self._receive()
        if message["type"] == "http.disconnect":
            cancellation.cancel()
        return message

    def close(self) -> None:
        if self._listening:
            self._listening.cancel()
        if self._cancellation:
            self._cancellation.forbid()  # a task that the request started shares its context, and may outlive it
