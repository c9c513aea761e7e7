"""The pages of storms."""

from fastapi import Response

from app.api.admission import Call, needs
from app.api.routing import RecordId
from app.dashboard.rendering import render
from app.dashboard.routing import PageNumber, Paging, filters_of, page_router
from app.schemas.base import Cursor
from app.schemas.storms import StormQuery
from app.services.fleet import worklist
from app.services.storms import listing

router = page_router()
_STORMS, _MODULES_OF_EACH = 20, 10


@router.get("/storms")
@needs("read")
def storms_page(call: Call, cursor: Cursor = None) -> Response:
    filters, query = filters_of(call, StormQuery)
    query = query.model_copy(update={"limit": _STORMS, "cursor": cursor})
    page = listing.list_storms(call.app.state.storms, call.who, query, _MODULES_OF_EACH)
    sites = worklist.list_sites(call.context, call.who)
    return render(call, "storms.html", page=page, cursor=cursor, filters=filters, sites=sites)


@router.get("/storms/{storm_id}")
@needs("read")
def storm_page(call: Call, storm_id: RecordId, page: PageNumber = 1) -> Response:
    storm = listing.get_storm(call.app.state.storms, call.who, storm_id)
    return render(call, "storm.html", storm=storm, paging=Paging.of(page, storm["modules_hit"]))
