"""The pages only read. Their buttons call the REST API, so the roles hold in one place."""

from collections.abc import Callable, Coroutine
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import APIRouter, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from pydantic import ValidationError

from app.api.routing import Call, VaristorId
from app.dashboard import charts
from app.dashboard.rendering import render
from app.errors import Invalid, Refusal, Unauthenticated
from app.schemas.alerts import AlertQuery, AlertState
from app.schemas.base import Cursor, describe, describe_invalid, field_errors
from app.schemas.devices import DeviceFilter, DeviceView
from app.services.alerts import handling as alerts
from app.services.bundles import catalogue as models
from app.services.fleet import devices as fleet
from app.services.fleet import planning
from app.services.inverters import captures as waveforms
from app.services.varistors import readings as history
from app.services.varistors import replacements

_PAGE_SIZE = 50


class _Page(APIRoute):
    """Asks for a sign-in first, and shows a refusal as a page."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def show(request: Request) -> Response:
            try:
                who = await request.app.state.authenticator.identify(request.scope)
                who.require("read")
                request.scope["principal"] = who
                return await handle(Call(request.scope, request.receive))
            except Unauthenticated:
                return render(
                    request,
                    "sign_in.html",
                    200 if request.url.path == "/" else 401,
                    target=quote(request.scope["path"]),
                )
            except RequestValidationError as error:
                return render(request, "error.html", 422, message=describe(field_errors(error.errors())))
            except Refusal as refusal:
                return render(request, "error.html", refusal.status, message=str(refusal))

        return show


router = APIRouter(include_in_schema=False, route_class=_Page)


def _filters(call: Call) -> tuple[dict[str, str], DeviceFilter]:
    """A form sends its empty fields too."""
    given = {name: value for name, value in call.query_params.items() if value and name in DeviceFilter.model_fields}
    try:
        return given, DeviceFilter.model_validate(given)
    except ValidationError as error:
        raise Invalid(describe_invalid(error)) from error


@router.get("/")
def fleet_page(call: Call, cursor: Cursor = None) -> Response:
    context, who = call.context, call.who
    filters, wanted = _filters(call)
    return render(
        call,
        "fleet.html",
        counts=fleet.count_by_status(context, who),
        open_alerts=alerts.count_open(context, who),
        sites=fleet.list_sites(context, who),
        page=fleet.list_devices(context, who, wanted, _PAGE_SIZE, cursor),
        filters=filters,
        cursor=cursor,
        base_url=str(call.base_url),
    )


@router.get("/devices/{device_id}")
def device_page(
    call: Call,
    device_id: VaristorId,
    module: Annotated[int | None, Query(ge=1)] = None,
    skip: Annotated[int, Query(ge=0)] = 0,
    capture: Annotated[str | None, Query(pattern=r"^[0-9a-f]{1,32}$")] = None,
    cursor: Cursor = None,
) -> Response:
    device = fleet.get_device(call.context, call.who, device_id)
    values = (
        _varistor(call, device, module, skip)
        if device["kind"] == "varistor"
        else _inverter(call, device, capture, cursor)
    )
    states: tuple[AlertState, ...] = ("open", "shelved")
    pages = (
        alerts.list_alerts(call.context, call.who, AlertQuery(state=state, device_id=device_id)) for state in states
    )
    open_alerts = [alert for page in pages for alert in page["items"]]
    return render(call, f"{device['kind']}.html", device=device, alerts=open_alerts, **values)


def _varistor(call: Call, device: DeviceView, module: int | None, skip: int) -> dict[str, Any]:
    listed = history.module_readings(call.context, call.who, device["id"], module)
    swept = [each for each in listed if each[2].reading.sweep_state and each[2].voided_at is None][-1:]
    history.with_sweeps(call.context, device["id"], swept)
    installed = module in (None, device["module"])
    return {
        "module": module or device["module"],
        "installed": installed,
        "alpha_chart": charts.alpha_chart(
            listed, device["forecast"] if installed else None, device["alpha_end_of_life"] or 0
        ),
        "u_1ma_chart": charts.trend_chart(listed, "u_1ma_v", "U_1mA, V"),
        "leakage_chart": charts.trend_chart(listed, "leakage_ua", "leakage, µA"),
        "sweep_chart": charts.sweep_chart(swept[0][2].sweep if swept else None),
        "readings": [
            history.reading_view(stored, number) for number, _, stored in listed[::-1][skip : skip + _PAGE_SIZE]
        ],
        "older": skip + _PAGE_SIZE if skip + _PAGE_SIZE < len(listed) else None,
        "replacements": replacements.list_replacements(call.context, call.who, device["id"]),
    }


def _inverter(call: Call, device: DeviceView, capture_id: str | None, cursor: str | None) -> dict[str, Any]:
    page = waveforms.list_diagnoses(call.context, call.who, device["id"], _PAGE_SIZE, cursor)
    capture_id = capture_id or (page["items"][0]["id"] if page["items"] else None)
    shown, capture = (
        waveforms.get_capture(call.context, call.who, device["id"], capture_id) if capture_id else (None, None)
    )
    return {
        "page": page,
        "shown": shown,
        "capture_charts": charts.capture_charts(capture) if capture else [],
        "repairs": replacements.list_repairs(call.context, call.who, device["id"]),
    }


@router.get("/alerts")
def alerts_page(call: Call, query: Annotated[AlertQuery, Query()]) -> Response:
    page, sites = alerts.list_alerts(call.context, call.who, query), fleet.list_sites(call.context, call.who)
    return render(call, "alerts.html", state=query.state, site=query.site, sites=sites, page=page)


@router.get("/planning")
def planning_page(call: Call) -> Response:
    filters, wanted = _filters(call)
    sites = fleet.list_sites(call.context, call.who)
    return render(
        call, "planning.html", plan=planning.plan(call.context, call.who, wanted), filters=filters, sites=sites
    )


@router.get("/models")
def models_page(call: Call) -> Response:
    return render(call, "models.html", models=models.list_models(call.context))


@router.get("/import")
def import_page(call: Call) -> Response:
    call.who.require("maintain")
    return render(call, "import.html")
