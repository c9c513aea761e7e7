"""For the operator. No token, and no single device's data."""

from fastapi import APIRouter, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from app.api.admission import GuardedRoute, needs
from app.api.problems import documented
from app.metrics import exposition
from app.services.operations.readiness import require_ready

router = APIRouter(tags=["Operations"], route_class=GuardedRoute)


@router.get("/healthz")
@needs("nothing")
async def alive() -> dict[str, str]:
    return {"status": "alive"}


@router.get("/readyz", responses=documented(503))
@needs("nothing")
async def ready(request: Request) -> dict[str, str]:
    """The database takes writes, its schema is current, and the live models load."""
    await request.app.state.context.in_thread(require_ready)
    return {"status": "ready"}


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
@needs("nothing")
async def prometheus_metrics(request: Request) -> Response:
    return Response(exposition() + await request.app.state.gauges.exposition(), media_type=CONTENT_TYPE_PLAIN_0_0_4)
