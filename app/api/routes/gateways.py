"""Gateways, and the devices that terminals name but nobody has created."""

from typing import Annotated

from fastapi import Path

from app.api.admission import Call, needs
from app.api.body_limits import LIST
from app.api.routing import VaristorId, v1_router
from app.schemas.base import DEFAULT_LIMIT, Cursor, Limit, Page, Text
from app.schemas.gateways import (
    Adopted,
    AdoptIn,
    DiscardIn,
    GatewayReport,
    GatewayView,
    OrderIn,
    ReportAnswer,
    UnknownDevice,
)
from app.services.fleet import adopting
from app.services.gateways import handling, reports

router = v1_router("Gateways")
GatewayId = Annotated[Text, Path(examples=["line1.@north"])]


@router.post("/gateway-reports")
@needs("post", LIST)
def post_report(call: Call, report: GatewayReport) -> ReportAnswer:
    """What `surgewatch gateway run` says of itself. The first one adds the gateway."""
    return reports.take_report(call.context, call.who, report)


@router.get("/gateways")
@needs("read")
def list_gateways(call: Call, limit: Limit = DEFAULT_LIMIT, cursor: Cursor = None) -> Page[GatewayView]:
    return handling.list_gateways(call.context, call.who, limit, cursor)


@router.post("/gateways/{gateway_id}/resend", status_code=202)
@needs("maintain")
def resend(call: Call, gateway_id: GatewayId, given: OrderIn) -> GatewayView:
    """After its next report, the gateway reads and sends again what it has set aside."""
    return handling.give_order(call.context, call.who, gateway_id, "resend", given)


@router.post("/gateways/{gateway_id}/discard", status_code=202)
@needs("maintain")
def discard(call: Call, gateway_id: GatewayId, given: DiscardIn) -> GatewayView:
    """After its next report, the gateway deletes them for good."""
    return handling.give_order(call.context, call.who, gateway_id, "discard", given)


@router.delete("/gateways/{gateway_id}", status_code=204)
@needs("maintain")
def remove_gateway(call: Call, gateway_id: GatewayId) -> None:
    """With its alerts. One that still runs comes back with its next report."""
    handling.forget(call.context, call.who, gateway_id)


@router.get("/unknown-devices")
@needs("read")
def list_unknown_devices(call: Call, limit: Limit = DEFAULT_LIMIT, cursor: Cursor = None) -> Page[UnknownDevice]:
    """The ids whose posts got 404: up to 500 for each token."""
    return adopting.list_unknown(call.context, call.who, limit, cursor)


@router.post("/unknown-devices/adopt")
@needs("maintain", LIST)
def adopt_devices(call: Call, given: AdoptIn) -> Adopted:
    """Creates them. A gateway then sends what it has kept for them."""
    return adopting.adopt(call.context, call.who, given)


@router.delete("/unknown-devices/{device_id}", status_code=204)
@needs("maintain")
def dismiss_device(call: Call, device_id: VaristorId) -> None:
    """It is listed again when it is next posted to."""
    adopting.dismiss(call.context, call.who, device_id)
