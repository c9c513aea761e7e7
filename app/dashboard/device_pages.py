"""A device's own page."""

from typing import Annotated, Any, Literal

from fastapi import Query, Response

from app.api.admission import Call, needs
from app.api.routing import VaristorId
from app.dashboard.capture_charts import capture_charts, vector_paths
from app.dashboard.rendering import render
from app.dashboard.routing import PAGE_SIZE, page_router
from app.dashboard.varistor_values import varistor_values
from app.inverter.topologies import TWO_LEVEL
from app.schemas.alerts import AlertQuery, AlertSelection
from app.schemas.base import Cursor, ListQuery
from app.schemas.devices import DeviceView
from app.schemas.events import EventQuery
from app.services import events
from app.services.alerts import operator_actions
from app.services.fleet import devices, merging, work_orders
from app.services.ids import new_id
from app.services.inverters import captures, repairs
from app.services.offload import offload_if_large

router = page_router()
_TIMELINE = 15


@router.get("/devices/{device_id}")
@needs("read")
def device_page(
    call: Call,
    device_id: VaristorId,
    module: Annotated[int | None, Query(ge=1)] = None,
    skip: Annotated[int, Query(ge=0)] = 0,
    capture: Annotated[str | None, Query(pattern=r"^[0-9a-f]{1,32}$")] = None,
    cursor: Cursor = None,
    axis: Literal["time", "surges"] | None = None,
) -> Response:
    context, who = call.context, call.who
    device = devices.get_device(context, who, device_id)
    values = (
        offload_if_large(context, [device_id], varistor_values, who, device, module, skip, axis, PAGE_SIZE)
        if device["kind"] == "varistor"
        else _inverter(call, device, capture, cursor)
    )
    states: tuple[AlertSelection, ...] = ("open", "shelved")
    pages = (
        operator_actions.list_alerts(context, who, AlertQuery(state=state, device_id=device_id)) for state in states
    )
    return render(
        call,
        f"{device['kind']}.html",
        device=device,
        alerts=[alert for page in pages for alert in page["items"]],
        timeline=events.list_events(context, who, EventQuery(device_id=device_id, limit=_TIMELINE)),
        merges=merging.list_merges(context, who, device_id),
        event_id=new_id(),  # a second press of a button is a retry, and a second visit is not
        job=work_orders.open_jobs_of(context, [device_id]).get(device_id),
        **values,
    )


def _inverter(call: Call, device: DeviceView, capture_id: str | None, cursor: str | None) -> dict[str, Any]:
    page = captures.list_diagnoses(call.context, call.who, device["id"], ListQuery(limit=PAGE_SIZE, cursor=cursor))
    capture_id = capture_id or next((each["id"] for each in page["items"] if not each["voided"]), None)
    shown, capture = (
        captures.get_capture(call.context, call.who, device["id"], capture_id) if capture_id else (None, None)
    )
    return {
        "page": page,
        "cursor": cursor,
        "shown": shown,
        "labels": TWO_LEVEL.classes,
        "capture_charts": capture_charts(capture, shown) if capture and shown else [],
        "paths": vector_paths(capture, shown) if capture and shown else {},
        "repairs": repairs.list_repairs(call.context, call.who, device["id"]),
    }
