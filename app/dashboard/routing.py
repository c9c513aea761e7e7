"""What the pages share. They only read: their buttons call the REST API, so the roles hold in one place."""

from typing import TypeVar
from urllib.parse import quote

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, ValidationError

from app.api.admission import Call, GuardedRoute, Handler
from app.dashboard.rendering import render
from app.errors import Refusal, Unauthenticated
from app.schemas.base import as_refusal

PAGE_SIZE = 50
Filter = TypeVar("Filter", bound=BaseModel)


class _Page(GuardedRoute):
    """Asks for a sign-in first, and shows a refusal as a page."""

    def get_route_handler(self) -> Handler:
        handle = super().get_route_handler()

        async def show(request: Request) -> Response:
            try:
                return await handle(request)
            except Unauthenticated:
                status = 200 if request.url.path == "/" else 401
                return render(request, "sign_in.html", status, target=quote(request.scope["path"]))
            except RequestValidationError as error:
                return render(request, "error.html", 422, message=str(as_refusal(error.errors())))
            except Refusal as refusal:
                return render(request, "error.html", refusal.status, message=str(refusal))

        return show


def page_router() -> APIRouter:
    return APIRouter(include_in_schema=False, route_class=_Page)


def filters_of(call: Call, schema: type[Filter]) -> tuple[dict[str, str], Filter]:
    """A form sends its empty fields too."""
    given = {name: value for name, value in call.query_params.items() if value and name in schema.model_fields}
    try:
        return given, schema.model_validate(given)
    except ValidationError as error:
        raise as_refusal(error.errors()) from error
