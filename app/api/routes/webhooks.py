"""Webhooks."""

from app.api.admission import Call, needs
from app.api.routing import RecordId, v1_router
from app.schemas.alerts import DeliveryView, NewWebhook, WebhookIn, WebhookView
from app.schemas.base import DEFAULT_LIMIT, Cursor, Limit, Page
from app.services.notify import webhooks
from app.services.paging import page_of_list

router = v1_router("Alerts")


@router.post("/webhooks", status_code=201)
@needs("administer")
def add_webhook(call: Call, given: WebhookIn) -> NewWebhook:
    """The secret is shown this once."""
    return webhooks.add_webhook(call.context, call.who, given)


@router.get("/webhooks")
@needs("administer")
def list_webhooks(call: Call, limit: Limit = DEFAULT_LIMIT, cursor: Cursor = None) -> Page[WebhookView]:
    return page_of_list(webhooks.list_webhooks(call.context), limit, cursor)


@router.delete("/webhooks/{webhook_id}", status_code=204)
@needs("administer")
def remove_webhook(call: Call, webhook_id: RecordId) -> None:
    webhooks.remove_webhook(call.context, call.who, webhook_id)


@router.get("/webhooks/{webhook_id}/deliveries")
@needs("administer")
def list_deliveries(
    call: Call, webhook_id: RecordId, limit: Limit = DEFAULT_LIMIT, cursor: Cursor = None
) -> Page[DeliveryView]:
    return webhooks.list_deliveries(call.context, webhook_id, limit, cursor)
