"""Planning, import, export and the models."""

from typing import Annotated

from fastapi import Form, Query, Response, UploadFile
from pydantic import BaseModel, ConfigDict, Field

from app.api.routing import CSV, Call, csv_response, v1_router
from app.formats.dates import DateOrder
from app.formats.tables.history import read_fleet_file
from app.formats.tables.table import TableOptions
from app.schemas.base import DEFAULT_LIMIT, Cursor, DeviceId, Limit, Page, Text
from app.schemas.devices import DeviceFilter, ImportResult
from app.schemas.models import ModelView
from app.schemas.planning import Plan
from app.services.bundles import catalogue as models
from app.services.fleet import devices as fleet
from app.services.fleet import planning
from app.services.imports import importing
from app.services.paging import page_of_list
from app.services.varistors import readings as history

router = v1_router("Planning")


class TableUpload(BaseModel):
    model_config = ConfigDict(extra="forbid")

    file: UploadFile = Field(description="A device list or a history, as CSV or Excel.")
    date_order: DateOrder | None = None
    timezone: Text | None = Field(None, description="Of times that name none; UTC if left out.")
    encoding: Text | None = None
    sheet: Text | None = None
    ignore_column: list[Text] = []


class HistoryQuery(DeviceFilter):
    device_id: DeviceId | None = None


@router.get("/planning")
def get_plan(call: Call, wanted: Annotated[DeviceFilter, Query()]) -> Plan:
    """Expected replacements within 30, 90 and 365 days, by site and part number."""
    return planning.plan(call.context, call.who, wanted)


@router.get("/exports/worklist.csv", response_class=Response, responses=CSV)
def export_worklist(call: Call, wanted: Annotated[DeviceFilter, Query()]) -> Response:
    return csv_response("worklist", fleet.WORKLIST_COLUMNS, fleet.export_worklist(call.context, call.who, wanted))


@router.get("/exports/history.csv", response_class=Response, responses=CSV)
def export_history(call: Call, wanted: Annotated[HistoryQuery, Query()]) -> Response:
    """Module by module and without voided readings, ready for training or import."""
    return csv_response("history", *history.export_history(call.context, call.who, wanted, wanted.device_id))


@router.post("/imports")
def import_table(call: Call, upload: Annotated[TableUpload, Form(media_type="multipart/form-data")]) -> ImportResult:
    """All of the file is taken, or none. Importing it again changes nothing."""
    options = TableOptions(
        upload.date_order, upload.timezone, upload.encoding, upload.sheet, tuple(upload.ignore_column)
    )
    return importing.import_file(call.context, call.who, read_fleet_file(upload.file.file.read(), options))


@router.get("/models", tags=["Models"])
def list_models(call: Call, limit: Limit = DEFAULT_LIMIT, cursor: Cursor = None) -> Page[ModelView]:
    return page_of_list(models.list_models(call.context), limit, cursor)
