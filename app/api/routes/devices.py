"""Devices, and the work recorded on them."""

from typing import Annotated

from fastapi import Query, Response

from app.api.routing import (
    Call,
    InverterId,
    RecordId,
    VaristorId,
    created_or_repeated,
    json_response,
    repeated,
    v1_router,
)
from app.schemas.base import DEFAULT_LIMIT, Cursor, Limit, Page, PageQuery
from app.schemas.devices import DeviceFilter, DeviceIn, DeviceView, RepairIn, RepairView, ReplacementIn, ReplacementView
from app.services.fleet import devices as fleet
from app.services.fleet import editing as registry
from app.services.paging import page_of_list
from app.services.varistors import replacements

router = v1_router("Devices")


class FleetQuery(DeviceFilter, PageQuery):
    pass


@router.get("/devices", response_model=Page[DeviceView])
def list_devices(call: Call, query: Annotated[FleetQuery, Query()]) -> Response:
    """The fleet, most urgent first."""
    return json_response(fleet.list_devices(call.context, call.who, query, query.limit, query.cursor))


@router.put("/devices/{device_id}", status_code=201, response_model=DeviceView, responses=repeated(DeviceView))
def put_device(call: Call, device_id: VaristorId, device: DeviceIn) -> Response:
    return created_or_repeated(*registry.put_device(call.context, call.who, device_id, device))


@router.get("/devices/{device_id}", response_model=DeviceView)
def get_device(call: Call, device_id: VaristorId) -> Response:
    return json_response(fleet.get_device(call.context, call.who, device_id))


@router.post(
    "/devices/{device_id}/replacements",
    status_code=201,
    response_model=ReplacementView,
    responses=repeated(ReplacementView),
)
def post_replacement(call: Call, device_id: VaristorId, given: ReplacementIn | None = None) -> Response:
    """A new module in the same position, now or at an earlier time."""
    return created_or_repeated(
        *replacements.record_replacement(call.context, call.who, device_id, given or ReplacementIn())
    )


@router.get("/devices/{device_id}/replacements")
def list_replacements(
    call: Call, device_id: VaristorId, limit: Limit = DEFAULT_LIMIT, cursor: Cursor = None
) -> Page[ReplacementView]:
    return page_of_list(replacements.list_replacements(call.context, call.who, device_id), limit, cursor)


@router.delete("/devices/{device_id}/replacements/{replacement_id}", status_code=204)
def undo_replacement(call: Call, device_id: VaristorId, replacement_id: RecordId) -> None:
    """The readings on both sides belong to one module again."""
    replacements.undo_replacement(call.context, call.who, device_id, replacement_id)


@router.post("/devices/{device_id}/repairs", status_code=201, response_model=RepairView, responses=repeated(RepairView))
def post_repair(call: Call, device_id: InverterId, given: RepairIn | None = None) -> Response:
    """Closes an inverter's fault. Its status is unknown until the next capture."""
    return created_or_repeated(*replacements.record_repair(call.context, call.who, device_id, given or RepairIn()))


@router.get("/devices/{device_id}/repairs")
def list_repairs(
    call: Call, device_id: InverterId, limit: Limit = DEFAULT_LIMIT, cursor: Cursor = None
) -> Page[RepairView]:
    return page_of_list(replacements.list_repairs(call.context, call.who, device_id), limit, cursor)
