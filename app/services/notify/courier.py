"""Hands a message to Apprise, which runs in `apprise_process`."""

import json
import subprocess
import sys
from typing import Any, Literal, NamedTuple

from app.errors import Invalid

DEADLINE_S = 45


class Message(NamedTuple):
    title: str
    body: str
    type: Literal["info", "warning", "failure"] = "info"


class Address(NamedTuple):
    service: str
    recipients: str
    room: int


def check(url: str) -> Address:
    """Opens no connection."""
    answer = _ask({"url": url})
    if answer["problem"]:
        raise Invalid(answer["problem"], "url")
    return Address(answer["service"], answer["recipients"], answer["room"])


def send(url: str, message: Message) -> tuple[bool, str | None]:
    """Whether it went, and what was wrong. A mail that some recipients took went: they must not get it again."""
    answer = _ask({"url": url, **message._asdict()})
    return answer.get("went", False), answer["problem"]


def _ask(request: dict[str, str]) -> Any:
    command = [sys.executable, "-P", "-m", "app.services.notify.apprise_process"]
    try:
        done = subprocess.run(command, input=json.dumps(request), capture_output=True, text=True, timeout=DEADLINE_S)
        return json.loads(done.stdout)
    except subprocess.TimeoutExpired:
        return {"problem": f"no answer within {DEADLINE_S} s"}
    except ValueError:  # what it printed may quote the address
        return {"problem": "Apprise failed on this address"}
