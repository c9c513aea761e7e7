"""Alerts."""

from typing import Annotated

from fastapi import Query

from app.api.admission import Call, needs
from app.api.routing import RecordId, v1_router
from app.schemas.alerts import AcknowledgeIn, AlertQuery, AlertView, NoteIn, ShelveIn
from app.schemas.base import Page
from app.services.alerts import operator_actions

router = v1_router("Alerts")


@router.get("/alerts")
@needs("read")
def list_alerts(call: Call, query: Annotated[AlertQuery, Query()]) -> Page[AlertView]:
    """By severity, then newest first. A shelved alert is not open until its time is up or it gets worse."""
    return operator_actions.list_alerts(call.context, call.who, query)


@router.post("/alerts/{alert_id}/acknowledge")
@needs("maintain")
def acknowledge_alert(call: Call, alert_id: RecordId, given: AcknowledgeIn | None = None) -> AlertView:
    return operator_actions.acknowledge(call.context, call.who, alert_id, given or AcknowledgeIn())


@router.delete("/alerts/{alert_id}/acknowledge")
@needs("maintain")
def unacknowledge_alert(call: Call, alert_id: RecordId) -> AlertView:
    return operator_actions.unacknowledge(call.context, call.who, alert_id)


@router.post("/alerts/{alert_id}/shelve")
@needs("maintain")
def shelve_alert(call: Call, alert_id: RecordId, given: ShelveIn) -> AlertView:
    return operator_actions.shelve(call.context, call.who, alert_id, given)


@router.post("/alerts/{alert_id}/notes")
@needs("maintain")
def add_note(call: Call, alert_id: RecordId, given: NoteIn) -> AlertView:
    return operator_actions.add_note(call.context, call.who, alert_id, given.note)
