"""The pages of the fleet as a whole."""

from typing import Annotated

from fastapi import Query, Response

from app.api.admission import Call, needs
from app.dashboard import charts
from app.dashboard.rendering import render
from app.dashboard.routing import PAGE_SIZE, filters_of, page_router
from app.schemas.alerts import AlertQuery
from app.schemas.base import Cursor
from app.schemas.devices import DeviceFilter
from app.schemas.events import EventQuery
from app.services import events
from app.services.alerts import handling
from app.services.bundles import catalogue
from app.services.fleet import adopting, planning, worklist
from app.services.gateways.handling import count_with_entries_aside
from app.services.imports import undoing
from app.services.varistors import modules
from app.times import iso, now

router = page_router()
_MOST_INSPECTED = 200
_UNKNOWN_NAMED = 5


@router.get("/")
@needs("read")
def fleet_page(call: Call, cursor: Cursor = None) -> Response:
    context, who = call.context, call.who
    filters, wanted = filters_of(call, DeviceFilter)
    return render(
        call,
        "fleet.html",
        counts=worklist.count_by_status(context, who),
        open_alerts=handling.count_open(context, who),
        sites=worklist.list_sites(context, who),
        page=worklist.list_devices(context, who, wanted, PAGE_SIZE, cursor),
        unknown=adopting.list_unknown(context, who, _UNKNOWN_NAMED, None),
        setting_aside=count_with_entries_aside(context, who),
        filters=filters,
        cursor=cursor,
        base_url=str(call.base_url),
    )


@router.get("/alerts")
@needs("read")
def alerts_page(call: Call, query: Annotated[AlertQuery, Query()]) -> Response:
    page, sites = handling.list_alerts(call.context, call.who, query), worklist.list_sites(call.context, call.who)
    return render(call, "alerts.html", state=query.state, site=query.site, sites=sites, page=page)


@router.get("/planning")
@needs("read")
def planning_page(call: Call) -> Response:
    filters, wanted = filters_of(call, DeviceFilter)
    sites = worklist.list_sites(call.context, call.who)
    plan = planning.plan(call.context, call.who, wanted)
    return render(call, "planning.html", plan=plan, chart=charts.plan_chart(plan), filters=filters, sites=sites)


@router.get("/inspection")
@needs("maintain")
def inspection_page(call: Call) -> Response:
    filters, wanted = filters_of(call, DeviceFilter)
    wanted = wanted.model_copy(update={"kind": "varistor"})
    page = worklist.list_devices(call.context, call.who, wanted, _MOST_INSPECTED, None) if filters else None
    items = (
        sorted(page["items"], key=lambda each: (each["cabinet"] or "", (each["slot"] or "").zfill(9), each["id"]))
        if page
        else []
    )
    sites = worklist.list_sites(call.context, call.who)
    return render(
        call,
        "inspection.html",
        page=page,
        items=items,
        since=modules.installed_since(call.context, [each["id"] for each in items]),
        filters=filters,
        sites=sites,
        moment=iso(now()),
    )


@router.get("/models")
@needs("read")
def models_page(call: Call) -> Response:
    return render(call, "models.html", models=catalogue.list_models(call.context, call.who))


@router.get("/audit")
@needs("read")
def audit_page(call: Call) -> Response:
    filters, query = filters_of(call, EventQuery)
    return render(call, "audit.html", page=events.list_events(call.context, call.who, query), filters=filters)


@router.get("/import")
@needs("maintain")
def import_page(call: Call, cursor: Cursor = None) -> Response:
    return render(call, "import.html", page=undoing.list_imports(call.context, call.who, PAGE_SIZE, cursor))
