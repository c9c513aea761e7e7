"""Storms."""

from typing import Annotated

from fastapi import Query, Response

from app.api.admission import Call, needs
from app.api.routing import RecordId, created_or_repeated, json_response, repeated, v1_router
from app.schemas.base import Page
from app.schemas.jobs import JobView
from app.schemas.storms import StormQuery, StormView
from app.services.storms import inspecting, listing

router = v1_router("Storms")


@router.get("/storms", response_model=Page[StormView])
@needs("read")
def list_storms(call: Call, query: Annotated[StormQuery, Query()]) -> Response:
    """Surges grouped by time and site, newest first, each with the 100 modules that it hit worst."""
    return json_response(listing.list_storms(call.app.state.storms, call.who, query))


@router.get("/storms/{storm_id}", response_model=StormView)
@needs("read")
def get_storm(call: Call, storm_id: RecordId) -> Response:
    """With all the modules that it hit."""
    return json_response(listing.get_storm(call.app.state.storms, call.who, storm_id))


@router.post("/storms/{storm_id}/job", status_code=201, response_model=JobView, responses=repeated(JobView))
@needs("maintain")
def make_storm_job(call: Call, storm_id: RecordId) -> Response:
    """Puts the modules to check in the storm's inspection job, but for those that are in another open job."""
    return created_or_repeated(*inspecting.make_job(call.app.state.storms, call.who, storm_id))
