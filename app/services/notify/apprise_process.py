"""Checks an Apprise address, or sends to it: a request on standard input, and the answer on standard output.

A process can be given a deadline, and keeps Apprise's memory, and its logs with their secrets, out of the server.
"""

import json
import logging
import sys
from contextlib import suppress
from smtplib import SMTPRecipientsRefused, SMTPResponseException
from typing import Any
from urllib.parse import unquote, urlsplit

import apprise
import requests

from app.services.notify.addresses import is_link_local

# These act on the server itself, or on a printer, or need a key file of the server's.
_LOCAL_SCHEMES = {
    *("dbus", "gio", "glib", "gnome", "kde", "qt", "macosx", "windows", "blink1", "syslog", "rsyslog"),
    *("cups", "cupss", "ipp", "ipps", "vapid"),
}
# These read the server's files, look keys up elsewhere, or let a failure pass for a success.
_REFUSED_OPTIONS = {"template", "keyfile", "subfile", "pgp", "pgppub", "pgpprv", "wkd", "redirect", "optional"}
_MAIL_ROOM = 200_000


class _Witness(logging.Handler):
    """Apprise says only whether it thinks a message went. This sees why not, in words that hold no secret."""

    problem: str | None = None

    def emit(self, record: logging.LogRecord) -> None:
        error = sys.exception()  # Apprise logs from within its except clauses
        if isinstance(error, SMTPRecipientsRefused):
            self.problem = "the mail server refuses the recipient"
        elif isinstance(error, SMTPResponseException):
            self.problem = f"the mail server answers {error.smtp_code}" + ": check the password" * (
                error.smtp_code == 535
            )
        elif isinstance(error, OSError):
            self.problem = f"no connection ({type(error).__name__})"

    def watch_http(self) -> None:
        send = requests.Session.send

        def watched(session: requests.Session, request: requests.PreparedRequest, **options: Any) -> requests.Response:
            if is_link_local(urlsplit(request.url or "").hostname):
                raise requests.ConnectionError
            answer = send(session, request, **options | {"allow_redirects": False})
            self.problem = None if answer.status_code < 300 else f"the service answers HTTP {answer.status_code}"
            with suppress(ValueError, AttributeError):  # DingTalk and WeCom refuse with a 200, which Apprise believes
                if isinstance(code := answer.json().get("errcode"), int) and code:
                    self.problem = f"the service refuses it with errcode {code}"
            return answer

        requests.Session.send = watched  # type: ignore[method-assign, assignment]


def _plugin(url: str) -> Any:
    options = {
        unquote(pair.partition("=")[0]).strip().lower() for pair in url.partition("?")[2].replace(";", "&").split("&")
    }
    if refused := options & _REFUSED_OPTIONS:
        raise ValueError(f"the option {min(refused)} is not allowed")
    if (scheme := url.partition(":")[0].strip().lower()) in _LOCAL_SCHEMES:
        raise ValueError(f"{scheme} is not allowed, as it acts on the server and not through a service for messages")
    # Without these, messages would point at pictures on the internet.
    pictures: dict[str, Any] = {"image_url_mask": "", "image_url_logo": "", "image_path_mask": False}
    asset = apprise.AppriseAsset(
        app_id="Surgewatch", app_desc="Surgewatch", app_url="", allow_templates=False, **pictures
    )
    plugin: Any = apprise.Apprise.instantiate(url, asset)
    if plugin is None or not plugin.enabled or not len(plugin):
        raise ValueError(
            "Apprise cannot use it; an address is like mailto://relay.example?from=a@example.org&to=b@example.org"
        )
    if any(is_link_local(getattr(plugin, name, None)) for name in ("host", "smtp_host")):
        raise ValueError("must not be a link-local address")
    return plugin


def answer(request: dict[str, str]) -> dict[str, Any]:
    logger, witness = logging.getLogger("apprise"), _Witness()
    logger.handlers, logger.propagate = [witness], False
    try:
        plugin = _plugin(request["url"])
    except ValueError as error:
        return {"problem": str(error)}
    is_mail = hasattr(plugin, "smtp_host")
    if "body" not in request:
        recipients = ", ".join(address for _, address in plugin.targets) if is_mail else ""
        if is_mail and not recipients:
            return {"problem": "it names no valid recipient: add to=name@example.org"}
        room = _MAIL_ROOM if is_mail else plugin.body_maxlen
        return {"problem": None, "service": str(plugin.service_name), "recipients": recipients, "room": room}
    witness.watch_http()
    title, body = (request[name] if is_mail else _without_mentions(request[name]) for name in ("title", "body"))
    went = apprise.Apprise(plugin).notify(body, title, request["type"], apprise.NotifyFormat.TEXT)
    refusal = witness.problem if "errcode" in (witness.problem or "") else None
    return {"problem": refusal if went else witness.problem or "the service did not take it"}


def _without_mentions(text: str) -> str:
    """In a chat, a site called @everyone or <!channel> would ring every phone."""
    return text.replace("@", "\N{FULLWIDTH COMMERCIAL AT}").replace("<", "\N{FULLWIDTH LESS-THAN SIGN}")


if __name__ == "__main__":
    json.dump(answer(json.load(sys.stdin)), sys.stdout)
