"""Checks an Apprise address, or sends to it: a request on standard input, and the answer on standard output.

A process can be given a deadline, and keeps Apprise's memory, and its logs with their secrets, out of the server.
"""

import json
import logging
import re
import sys
from contextlib import suppress
from smtplib import SMTP, SMTPNotSupportedError, SMTPRecipientsRefused, SMTPResponseException
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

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
_SEND, _SENDMAIL = requests.Session.send, SMTP.sendmail
# In a chat, a site called @everyone or <!channel> would ring every phone, and [x](y) be a link. Wide forms do neither.
_INERT = {ord(each): ord(each) + 0xFEE0 for each in "@<["}
_MAIL_ROOM = 200_000


class _Witness(logging.Handler):
    """Apprise says only whether it thinks a message went. This sees why not, in words that hold no secret."""

    problem: str | None = None
    mails_taken = 0

    def emit(self, record: logging.LogRecord) -> None:
        self._note(sys.exception())  # Apprise logs from within its except clauses

    def _note(self, error: BaseException | None) -> None:
        if isinstance(error, SMTPRecipientsRefused):
            self.problem = "the mail server refuses a recipient"
        elif isinstance(error, SMTPNotSupportedError):
            offer = (
                "TLS, which mailtos:// asks for"
                if "STARTTLS" in str(error)
                else "login: leave the password out, or use mailtos://"
            )
            self.problem = f"the mail server offers no {offer}"
        elif isinstance(error, SMTPResponseException):
            self.problem = f"the mail server answers {error.smtp_code}" + ": check the password" * (
                error.smtp_code == 535
            )
        elif isinstance(error, OSError):
            self.problem = f"no connection ({type(error).__name__})"

    def watch_mail(self) -> None:
        def watched(connection: SMTP, *arguments: Any, **options: Any) -> Any:
            try:
                refused = _SENDMAIL(connection, *arguments, **options)
            except OSError as error:
                self._note(error)
                raise
            self.mails_taken += 1
            return refused

        SMTP.sendmail = watched  # type: ignore[method-assign, assignment]

    def watch_http(self) -> None:
        def watched(session: requests.Session, request: requests.PreparedRequest, **options: Any) -> requests.Response:
            if is_link_local(urlsplit(request.url or "").hostname):
                raise requests.ConnectionError
            answer = _SEND(session, request, **options | {"allow_redirects": False})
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
        return _describe(plugin, request["url"], is_mail)
    witness.watch_http()
    witness.watch_mail()
    title, body, form = request["title"], request["body"], apprise.NotifyFormat.TEXT
    if not is_mail:
        title, body = title.translate(_INERT), body.translate(_INERT)
        if plugin.resolve_format(form) == apprise.NotifyFormat.MARKDOWN:  # Apprise would escape the links too
            body = re.sub(
                r"(https?://\S+$)|([\\_*`~#|])", lambda found: found[1] or "\\" + found[2], body, flags=re.MULTILINE
            )
            body, form = body.replace("\n", "  \n"), apprise.NotifyFormat.MARKDOWN
    went = bool(apprise.Apprise(plugin).notify(body, title, request["type"], form))
    went = went and "errcode" not in (witness.problem or "")
    problem = None if went else witness.problem or "the service did not take it"
    return {"went": went or witness.mails_taken > 0, "problem": problem}


def _describe(plugin: Any, url: str, is_mail: bool) -> dict[str, Any]:
    if is_mail and not plugin.targets:
        return {"problem": "it names no valid recipient: add to=name@example.org"}
    if not is_mail and len(plugin) > 1:  # or a retry for one would repeat it to all
        return {"problem": "it names several receivers: give each a subscription of its own"}
    # Only what was given as a recipient is shown: a slash in a password makes the rest of it look like one.
    named = " ".join(parse_qs(url.partition("?")[2]).get("to", []))
    recipients = ", ".join(address for _, address in plugin.targets if address in named) if is_mail else ""
    room = _MAIL_ROOM if is_mail else plugin.body_maxlen
    return {"problem": None, "service": str(plugin.service_name), "recipients": recipients, "room": room}


if __name__ == "__main__":
    json.dump(answer(json.load(sys.stdin)), sys.stdout)
