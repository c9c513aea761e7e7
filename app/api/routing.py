"""What the route modules share. Roles and sizes are in `guard.py`."""

from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Path, Request, Response
from fastapi.responses import StreamingResponse
from fastapi.routing import APIRoute

from app.api.problems import documented
from app.errors import Invalid
from app.formats.tables.csv_export import csv_chunks
from app.schemas.base import DeviceId, device_id_schema
from app.services.access.principals import Principal
from app.services.context import Context

VaristorId = Annotated[DeviceId, Path()]
InverterId = Annotated[DeviceId, device_id_schema("line1.inv1"), Path()]
RecordId = Annotated[str, Path(pattern=r"^[0-9a-f]{1,32}$")]
CSV: dict[int | str, dict[str, Any]] = {200: {"content": {"text/csv": {}}}}


class Call(Request):
    """A request that the guard has let in. Attributes, not dependencies: those cost more than storing a reading."""

    @property
    def context(self) -> Context:
        context: Context = self.app.state.context
        return context

    @property
    def who(self) -> Principal:
        principal: Principal = self.scope["principal"]
        return principal

    async def json(self) -> Any:
        return self.scope["json"]


class _Route(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        known = set()
        for parameter in self.dependant.query_params:
            known |= set(getattr(parameter.field_info.annotation, "model_fields", [parameter.alias]))

        async def handle_call(request: Request) -> Response:
            if request.scope["query_string"] and (unknown := set(request.query_params) - known):
                raise Invalid(
                    f"unknown parameter; this route takes {', '.join(sorted(known)) or 'none'}", min(unknown)[:100]
                )
            return await handle(Call(request.scope, request.receive))

        return handle_call


def v1_router(tag: str) -> APIRouter:
    return APIRouter(
        prefix="/v1", tags=[tag], route_class=_Route, responses=documented(400, 401, 403, 404, 409, 413, 422, 503)
    )


def json_response(document: object, status: int = 200) -> Response:
    return Response(orjson.dumps(document, option=orjson.OPT_SERIALIZE_NUMPY), status, media_type="application/json")


def created_or_repeated(is_new: bool, document: object) -> Response:
    return json_response(document, 201 if is_new else 200)


def repeated(model: object) -> dict[int | str, dict[str, Any]]:
    return {200: {"model": model, "description": "It was there already."}}


def csv_response(name: str, columns: Sequence[str], pages: Iterable[Iterable[Mapping[str, Any]]]) -> Response:
    headers = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return StreamingResponse(csv_chunks(columns, pages), media_type="text/csv", headers=headers)
