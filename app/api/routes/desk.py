"""Planning, the report, events and the models."""

from typing import Annotated

from fastapi import Query

from app.api.admission import Call, needs
from app.api.routing import v1_router
from app.schemas.base import DEFAULT_LIMIT, Cursor, Limit, Page
from app.schemas.devices import DeviceFilter
from app.schemas.events import EventQuery, EventView
from app.schemas.models import ModelView
from app.schemas.planning import Plan
from app.schemas.reports import Report, ReportQuery
from app.services import events
from app.services.bundles import catalogue
from app.services.fleet import reporting
from app.services.fleet.planning import Plans
from app.services.offload import offload_if_large
from app.services.paging import page_of_list

router = v1_router("Planning")


@router.get("/planning")
@needs("read")
def get_plan(call: Call, wanted: Annotated[DeviceFilter, Query()]) -> Plan:
    """Parts to order and failures to expect, from 30 days to five years ahead, by site and part number."""
    plans: Plans = call.app.state.plans
    return plans.get(call.who, wanted)


@router.get("/report")
@needs("read")
def get_report(call: Call, query: Annotated[ReportQuery, Query()]) -> Report:
    """A period's failures, replacements and surges by site, and how long alerts waited to be acknowledged."""
    return offload_if_large(call.context, None, reporting.report, call.who, query)


@router.get("/events", tags=["Events"])
@needs("read")
def list_events(call: Call, query: Annotated[EventQuery, Query()]) -> Page[EventView]:
    """Who did what and when, with the values before and after. Newest first."""
    return events.list_events(call.context, call.who, query)


@router.get("/models", tags=["Models"])
@needs("read")
def list_models(call: Call, limit: Limit = DEFAULT_LIMIT, cursor: Cursor = None) -> Page[ModelView]:
    return page_of_list(catalogue.list_models(call.context, call.who), limit, cursor)
