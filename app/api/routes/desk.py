"""Planning, exports, events and the models."""

from typing import Annotated

from fastapi import Query, Response

from app.api.admission import Call, needs
from app.api.routing import CSV, csv_response, download, v1_router
from app.schemas.base import DEFAULT_LIMIT, Cursor, DeviceId, Limit, Page
from app.schemas.devices import DeviceFilter
from app.schemas.events import EventQuery, EventView
from app.schemas.models import ModelView
from app.schemas.planning import Plan
from app.services import events
from app.services.bundles import catalogue
from app.services.fleet import planning, worklist
from app.services.inverters.exporting import export_labelled
from app.services.paging import page_of_list
from app.services.varistors import exporting

router = v1_router("Planning")


class HistoryQuery(DeviceFilter):
    device_id: DeviceId | None = None


@router.get("/planning")
@needs("read")
def get_plan(call: Call, wanted: Annotated[DeviceFilter, Query()]) -> Plan:
    """Parts to order and failures to expect, from 30 days to five years ahead, by site and part number."""
    return planning.plan(call.context, call.who, wanted)


@router.get("/exports/worklist.csv", response_class=Response, responses=CSV)
@needs("read")
def export_worklist(call: Call, wanted: Annotated[DeviceFilter, Query()]) -> Response:
    return csv_response("worklist", worklist.WORKLIST_COLUMNS, worklist.export_worklist(call.context, call.who, wanted))


@router.get("/exports/history.csv", response_class=Response, responses=CSV)
@needs("read")
def export_history(call: Call, wanted: Annotated[HistoryQuery, Query()]) -> Response:
    """Module by module and without voided readings, ready for training or import."""
    return csv_response("history", *exporting.export_history(call.context, call.who, wanted, wanted.device_id))


@router.get("/exports/captures.zip", response_class=Response, responses={200: {"content": {"application/zip": {}}}})
@needs("read")
def export_captures(call: Call) -> Response:
    """The captures with a confirmed label. Unpacked, its captures.csv is for `surgewatch-train faults --captures`."""
    return download("captures.zip", "application/zip", export_labelled(call.context, call.who))


@router.get("/events", tags=["Events"])
@needs("read")
def list_events(call: Call, query: Annotated[EventQuery, Query()]) -> Page[EventView]:
    """Who did what and when, with the values before and after. Newest first."""
    return events.list_events(call.context, call.who, query)


@router.get("/models", tags=["Models"])
@needs("read")
def list_models(call: Call, limit: Limit = DEFAULT_LIMIT, cursor: Cursor = None) -> Page[ModelView]:
    return page_of_list(catalogue.list_models(call.context, call.who), limit, cursor)
