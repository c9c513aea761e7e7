"""Jobs."""

from typing import Annotated

from fastapi import Query, Response

from app.api.admission import Call, needs
from app.api.body_limits import LIST
from app.api.routing import RecordId, VaristorId, created_or_repeated, repeated, v1_router
from app.schemas.base import ListQuery, Page
from app.schemas.jobs import JobIn, JobItem, JobSummary, JobView
from app.schemas.modules import ReplacementIn
from app.services.fleet import work_orders

router = v1_router("Jobs")


class JobQuery(ListQuery):
    open: bool | None = None


@router.post("/jobs", status_code=201, response_model=JobView, responses=repeated(JobView))
@needs("maintain", LIST)
def add_to_job(call: Call, given: JobIn) -> Response:
    """Makes a job of modules to replace or inspect, or adds them to the open one with this reference."""
    return created_or_repeated(*work_orders.add_to_job(call.context, call.who, given))


@router.get("/jobs")
@needs("read")
def list_jobs(call: Call, query: Annotated[JobQuery, Query()]) -> Page[JobSummary]:
    """Newest first."""
    return work_orders.list_jobs(call.context, call.who, query, query.open)


@router.get("/jobs/{job_id}")
@needs("read")
def get_job(call: Call, job_id: RecordId) -> JobView:
    return work_orders.get_job(call.context, call.who, job_id)


@router.delete("/jobs/{job_id}", status_code=204)
@needs("maintain")
def close_job(call: Call, job_id: RecordId) -> None:
    """Takes out what is not done. A job with nothing done is then gone."""
    work_orders.take_out(call.context, call.who, job_id, None)


@router.post(
    "/jobs/{job_id}/items/{device_id}/done", status_code=201, response_model=JobItem, responses=repeated(JobItem)
)
@needs("maintain")
def tick_item(call: Call, job_id: RecordId, device_id: VaristorId, given: ReplacementIn | None = None) -> Response:
    """Records the replacement, once. Its reason is `failed` for a failed module and else `preventive`, unless given.

    Undoing the replacement opens the item again.
    """
    return created_or_repeated(
        *work_orders.complete_item(call.context, call.who, job_id, device_id, given or ReplacementIn())
    )


@router.delete("/jobs/{job_id}/items/{device_id}", status_code=204)
@needs("maintain")
def remove_item(call: Call, job_id: RecordId, device_id: VaristorId) -> None:
    work_orders.take_out(call.context, call.who, job_id, device_id)
