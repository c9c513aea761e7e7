"""Webhooks: set by an admin, signed as in Standard Webhooks, and sent from the deliveries table."""

import base64
import ipaddress
import secrets
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import httpx
import structlog
from standardwebhooks import Webhook

from app.errors import Invalid, NotFound
from app.schemas.alerts import DeliveryView, NewWebhook, WebhookIn, WebhookView
from app.schemas.base import Page
from app.services.access.principals import Principal
from app.services.context import Context
from app.services.events import Journal
from app.services.ids import new_id
from app.services.paging import page_of, read_cursor
from app.storage import webhooks
from app.times import SECOND, iso, iso_or_none, now

RETRY_AFTER_S = (5, 30, 120, 600, 1800, 3600, *[6 * 3600] * 16)  # a little over four days in all
_TIMEOUT_S = 4
_TURN_S = 2  # for each webhook in a round, so that a slow receiver cannot hold up the others
_log = structlog.get_logger()


def add_webhook(context: Context, who: Principal, given: WebhookIn) -> NewWebhook:
    """Private addresses are allowed, as railway networks are private; link-local ones serve cloud credentials."""
    with suppress(ValueError):
        address = ipaddress.ip_address((given.url.host or "").strip("[]"))
        if (getattr(address, "ipv4_mapped", None) or address).is_link_local:
            raise Invalid("must not be a link-local address", "url")
    webhook_id, moment = new_id(), now()
    secret = "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()
    with context.database.write() as connection, Journal(connection, who) as journal:
        journal.add_for_fleet("webhook.added", None, after={"id": webhook_id})  # its address may hold a secret
        webhooks.add(connection, id=webhook_id, url=str(given.url), secret=secret, created_at=moment)
    return {"id": webhook_id, "url": str(given.url), "created_at": iso(moment), "secret": secret}


def list_webhooks(context: Context) -> list[WebhookView]:
    with context.database.read() as connection:
        return [{"id": row.id, "url": row.url, "created_at": iso(row.created_at)} for row in webhooks.every(connection)]


def remove_webhook(context: Context, who: Principal, webhook_id: str) -> None:
    with context.database.write() as connection, Journal(connection, who) as journal:
        journal.add_for_fleet("webhook.removed", None, {"id": webhook_id})
        if not webhooks.remove(connection, webhook_id):
            raise NotFound("there is no such webhook", "webhook_id")


def list_deliveries(context: Context, webhook_id: str, limit: int, cursor: str | None) -> Page[DeliveryView]:
    def view(row: Any) -> DeliveryView:
        return {
            "id": row.id,
            "created_at": iso(row.created_at),
            "attempts": row.attempts,
            "last_result": row.last_result,
            "delivered_at": iso_or_none(row.delivered_at),
            "next_attempt_at": iso_or_none(row.next_attempt_at),
        }

    with context.database.read() as connection:
        if all(hook.id != webhook_id for hook in webhooks.every(connection)):
            raise NotFound("there is no such webhook", "webhook_id")
        rows = webhooks.latest_deliveries(connection, webhook_id, read_cursor(cursor), limit + 1)
    return page_of(rows, limit, lambda row: (row.created_at, row.id), view)


def send_due(context: Context) -> None:
    with context.database.read() as connection:
        waiting = [
            (hook, due) for hook in webhooks.every(connection) if (due := webhooks.due(connection, hook.id, now(), 500))
        ]
    for hook, due in waiting:
        deadline = time.monotonic() + _TURN_S
        with httpx.Client(timeout=_TIMEOUT_S, follow_redirects=False) as client:
            for delivery in due:
                _attempt(context, client, hook, delivery)
                if time.monotonic() > deadline:
                    break


def _attempt(context: Context, client: httpx.Client, hook: Any, delivery: Any) -> None:
    waits = RETRY_AFTER_S[delivery.attempts :]
    with context.database.write() as connection:
        if not webhooks.claim(connection, delivery, now() + waits[0] * SECOND if waits else None):
            return
    moment = datetime.now(UTC)
    headers = {
        "content-type": "application/json",
        "webhook-id": delivery.id,
        "webhook-timestamp": str(int(moment.timestamp())),
        "webhook-signature": Webhook(hook.secret).sign(delivery.id, moment, delivery.payload),
    }
    try:
        # Streamed, so that the answer's body is never read.
        with client.stream("POST", hook.url, content=delivery.payload, headers=headers) as answer:
            delivered, result = answer.is_success, f"HTTP {answer.status_code}"
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        delivered, result = False, type(error).__name__
    if not delivered:
        _log.warning("webhook not delivered", webhook=hook.id, delivery=delivery.id, result=result, gave_up=not waits)
    with context.database.write() as connection:
        done = {"delivered_at": now(), "next_attempt_at": None} if delivered else {}
        webhooks.record(connection, delivery.id, last_result=result, **done)
