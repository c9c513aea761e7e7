"""Alerts and webhooks."""

from typing import Annotated

from fastapi import Query

from app.api.routing import Call, RecordId, v1_router
from app.schemas.alerts import (
    AcknowledgeIn,
    AlertQuery,
    AlertView,
    DeliveryView,
    NewWebhook,
    ShelveIn,
    WebhookIn,
    WebhookView,
)
from app.schemas.base import DEFAULT_LIMIT, Cursor, Limit, Page
from app.services.alerts import handling as alerts
from app.services.notify import webhooks
from app.services.paging import page_of_list

router = v1_router("Alerts")


@router.get("/alerts")
def list_alerts(call: Call, query: Annotated[AlertQuery, Query()]) -> Page[AlertView]:
    """By severity, then newest first. A shelved alert is not open until its time is up or it gets worse."""
    return alerts.list_alerts(call.context, call.who, query)


@router.post("/alerts/{alert_id}/acknowledge")
def acknowledge_alert(call: Call, alert_id: RecordId, given: AcknowledgeIn | None = None) -> AlertView:
    return alerts.acknowledge(call.context, call.who, alert_id, given or AcknowledgeIn())


@router.post("/alerts/{alert_id}/shelve")
def shelve_alert(call: Call, alert_id: RecordId, given: ShelveIn) -> AlertView:
    return alerts.shelve(call.context, call.who, alert_id, given)


@router.post("/webhooks", status_code=201)
def add_webhook(call: Call, given: WebhookIn) -> NewWebhook:
    """The secret is shown this once."""
    return webhooks.add_webhook(call.context, given)


@router.get("/webhooks")
def list_webhooks(call: Call, limit: Limit = DEFAULT_LIMIT, cursor: Cursor = None) -> Page[WebhookView]:
    return page_of_list(webhooks.list_webhooks(call.context), limit, cursor)


@router.delete("/webhooks/{webhook_id}", status_code=204)
def remove_webhook(call: Call, webhook_id: RecordId) -> None:
    webhooks.remove_webhook(call.context, webhook_id)


@router.get("/webhooks/{webhook_id}/deliveries")
def list_deliveries(
    call: Call, webhook_id: RecordId, limit: Limit = DEFAULT_LIMIT, cursor: Cursor = None
) -> Page[DeliveryView]:
    return webhooks.list_deliveries(call.context, webhook_id, limit, cursor)
