"""Beyond so many requests at once, 503."""

from starlette.types import ASGIApp, Receive, Scope, Send

from app.api.problems import refuse
from app.errors import Unavailable

_ALWAYS_ANSWERED = ("/healthz", "/metrics")


class LoadLimit:
    def __init__(self, app: ASGIApp, most_requests: int) -> None:
        self._app, self._most, self._requests = app, most_requests, 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in _ALWAYS_ANSWERED:
            await self._app(scope, receive, send)
        elif self._requests >= self._most:
            await refuse(scope, Unavailable("too many requests are under way; try again"))(scope, receive, send)
        else:
            self._requests += 1
            try:
                await self._app(scope, receive, send)
            finally:
                self._requests -= 1
