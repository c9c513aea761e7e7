"""Token, role, load and size are checked here, since FastAPI reads a body before its dependencies run."""

import asyncio
import re
from dataclasses import dataclass

import pydantic_core
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.api.authentication import Authenticator
from app.api.problems import refuse
from app.errors import Invalid, Refusal, TooLarge, TooSlow, Unavailable
from app.inverter.capture import MAX_SAMPLES
from app.services.access.principals import Action
from app.services.context import Context

_MIB = 2**20
_HELD_BYTES = 96 * _MIB  # of all large bodies in one worker at once
_SMALL = 16_384


@dataclass(frozen=True)
class Rule:
    """Parsed, JSON takes up to thirty times its size, so its values and containers are counted first."""

    action: Action
    most_bytes: int = 256 * 1024
    most_values: int = 10_000
    most_containers: int = 1000
    is_json: bool = True


_POST_RULES = (
    (re.compile(r"/v1/devices/[^/]+/measurements").fullmatch, Rule("post")),
    ("/v1/measurements".__eq__, Rule("post", 8 * _MIB, 1_000_000, 50_000)),
    (re.compile(r"/v1/devices/[^/]+/waveforms").fullmatch, Rule("post", 64 * _MIB, 6 * MAX_SAMPLES + 100)),
    (re.compile(r"/v1/devices/[^/]+/waveforms/file(/channels)?").fullmatch, Rule("upload", 64 * _MIB, is_json=False)),
    ("/v1/imports".__eq__, Rule("maintain", 16 * _MIB, is_json=False)),
)
_READ, _MAINTAIN, _ADMINISTER, _PAGE = (
    Rule("read"),
    Rule("maintain"),
    Rule("administer"),
    Rule("read", 4096, is_json=False),
)
_DEVICE = re.compile(r"/v1/devices/([^/]+)")


def rule_for(method: str, path: str) -> Rule:
    if path.startswith("/v1/webhooks"):
        return _ADMINISTER
    if method in ("GET", "HEAD"):
        return _READ
    return next((rule for matches, rule in _POST_RULES if matches(path)), _MAINTAIN)


class _Disconnected(Exception):
    pass


class Guard:
    def __init__(self, app: ASGIApp, context: Context, authenticator: Authenticator) -> None:
        self._app, self._settings, self._authenticator = app, context.settings, authenticator
        self._requests = self._held = 0

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or (scope["path"] in ("/healthz", "/metrics") and scope["method"] == "GET"):
            await self._app(scope, receive, send)
            return
        self._requests += 1
        scope["held_bytes"] = 0
        try:
            body = await self._admit(scope, receive)
        except Refusal as refusal:
            await refuse(scope, refusal)(scope, receive, send)
        except _Disconnected:
            pass
        else:
            messages: list[Message] = [{"type": "http.request", "body": body}]

            async def replay() -> Message:
                return messages.pop() if messages else await receive()

            await self._app(scope, replay, send)
        finally:
            self._requests -= 1
            self._held -= scope["held_bytes"]

    async def _admit(self, scope: Scope, receive: Receive) -> bytes:
        if self._requests > self._settings.max_requests:
            raise Unavailable("too many requests are under way; try again")
        path, rule = scope["path"], _PAGE
        if path.startswith("/v1"):
            rule = rule_for(scope["method"], path)
            who = scope["principal"] = await self._authenticator.identify(scope)
            who.require(rule.action)
            if who.prefix and (device := _DEVICE.match(path)):
                who.require_device(device[1])
        try:
            async with asyncio.timeout(self._settings.body_timeout_s) as deadline:
                body = await self._read(scope, receive, rule, deadline)
        except TimeoutError:
            raise TooSlow(
                f"no data came for {self._settings.body_timeout_s:g} s; send the request again", "body"
            ) from None
        if body and rule.is_json:
            scope["json"] = _parse(body, rule)
            # Terminals and curl often leave the type out, and these routes take nothing else.
            scope["headers"] = [(b"content-type", b"application/json"), *scope["headers"]]
        return body

    async def _read(self, scope: Scope, receive: Receive, rule: Rule, deadline: asyncio.Timeout) -> bytes:
        stated, size, parts = int(scope["header_map"].get(b"content-length", 0)), 0, []
        while max(stated, size) <= rule.most_bytes:
            message = await receive()
            if message["type"] == "http.disconnect":
                raise _Disconnected
            parts.append(message.get("body", b""))
            size += len(parts[-1])
            if _SMALL < size <= rule.most_bytes:
                self._held += size - scope["held_bytes"]
                scope["held_bytes"] = size
                if self._held > _HELD_BYTES:
                    raise Unavailable("too many large requests are under way; try again")
            if size <= rule.most_bytes and not message.get("more_body"):
                return b"".join(parts)
            deadline.reschedule(asyncio.get_running_loop().time() + self._settings.body_timeout_s)
        raise TooLarge(f"the limit on this route is {rule.most_bytes:,} bytes", "body")


def _parse(body: bytes, rule: Rule) -> object:
    if len(body) > rule.most_containers:
        if body.count(b",") > rule.most_values:
            raise TooLarge(f"the limit on this route is {rule.most_values:,} values", "body")
        if body.count(b"[") + body.count(b"{") > rule.most_containers or body.count(b'"') > 2 * rule.most_containers:
            raise Invalid(f"too deeply nested, or over {rule.most_containers:,} arrays, objects or strings", "body")
    try:
        return pydantic_core.from_json(body.removeprefix(b"\xef\xbb\xbf"))  # lets NaN in, for its field to refuse
    except ValueError as error:
        cause = "nested more than 200 deep" if "recursion" in str(error) else f"not valid JSON: {error}"
        raise Invalid(cause, "body") from error
