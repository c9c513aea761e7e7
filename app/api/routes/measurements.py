"""Readings in, and their history and forecast out."""

from typing import Annotated, Any, Literal

import orjson
from fastapi import Path, Query, Response
from pydantic import Field, ValidationError

from app import metrics
from app.api.problems import refusal_problem, validation_problem
from app.api.routing import Call, VaristorId, created_or_repeated, json_response, repeated, v1_router
from app.errors import Refusal
from app.schemas.base import Cursor, Limit, Page
from app.schemas.readings import Accepted, Batch, BatchItem, BatchResults, ReadingIn, ReadingView, VoidIn
from app.services.fleet import devices as fleet
from app.services.varistors import readings as history
from app.services.varistors.storing import Incoming, Outcome, Taken
from app.varistor.forecast import Forecast

router = v1_router("Varistors")
ReadingId = Annotated[int, Path(ge=1, le=2**62, examples=[1])]
Module = Annotated[
    Annotated[int, Field(ge=1)] | Literal["all"] | None, Query(description="From 1; the installed one if left out.")
]
_STORED, _RESENT, _REFUSED = (metrics.READINGS.labels(result) for result in ("stored", "resent", "refused"))


def _accepted(taken: Taken) -> dict[str, Any]:
    return {
        "measurement": history.reading_view(taken.stored, taken.module),
        "forecast": orjson.Fragment(taken.device.latest or b"null"),
    }


def _count(outcomes: list[Outcome], refused_before: int = 0) -> None:
    taken = [outcome for outcome in outcomes if isinstance(outcome, Taken)]
    stored = sum(each.is_new for each in taken)
    stale = sum(each.device.judged_by is None for each in taken)
    amounts = (stored, len(taken) - stored, len(outcomes) - len(taken) + refused_before, stale)
    for counter, amount in zip((_STORED, _RESENT, _REFUSED, metrics.STALE_FORECASTS), amounts, strict=True):
        if amount:
            counter.inc(amount)


@router.post(
    "/devices/{device_id}/measurements", status_code=201, response_model=Accepted, responses=repeated(Accepted)
)
async def post_measurement(call: Call, device_id: VaristorId, reading: ReadingIn) -> Response:
    """Store a reading, and answer with the forecast once it is safely on disk. A resend is stored once."""
    outcomes = await call.app.state.queue.submit([Incoming(device_id, reading)])
    _count(outcomes)
    if isinstance(outcomes[0], Refusal):
        raise outcomes[0]
    return created_or_repeated(outcomes[0].is_new, _accepted(outcomes[0]))


@router.post("/measurements", response_model=BatchResults)
async def post_measurements(call: Call, batch: Batch) -> Response:
    """Readings of any devices. Each has a result of its own, in order."""
    results: dict[int, Any] = {}
    valid: dict[int, Incoming] = {}
    for place, raw in enumerate(batch.items):
        try:
            item = BatchItem.model_validate(raw)
            call.who.require_device(item.device_id)
            valid[place] = Incoming(item.device_id, item)
        except ValidationError as error:
            results[place] = validation_problem(error.errors(include_input=False))
        except Refusal as refusal:
            results[place] = refusal_problem(refusal)
    outcomes = await call.app.state.queue.submit(list(valid.values()))
    _count(outcomes, len(results))
    for place, outcome in zip(valid, outcomes, strict=True):
        if isinstance(outcome, Refusal):
            results[place] = refusal_problem(outcome)
        else:
            results[place] = {"status": 201 if outcome.is_new else 200, **_accepted(outcome)}
    return json_response({"results": [results[place] for place in range(len(results))]})


@router.get("/devices/{device_id}/measurements", response_model=Page[ReadingView])
def list_measurements(
    call: Call, device_id: VaristorId, module: Module = None, limit: Limit = 1000, cursor: Cursor = None
) -> Response:
    """In surge order. Voided readings are listed, and marked."""
    return json_response(history.list_readings(call.context, call.who, device_id, module, limit, cursor))


@router.post("/devices/{device_id}/measurements/{reading_id}/void")
def void_measurement(
    call: Call, device_id: VaristorId, reading_id: ReadingId, given: VoidIn | None = None
) -> ReadingView:
    """Take a wrong reading out of the forecast. It stays on record."""
    return history.set_voided(call.context, call.who, device_id, reading_id, True, given.reason if given else None)


@router.delete("/devices/{device_id}/measurements/{reading_id}/void")
def restore_measurement(call: Call, device_id: VaristorId, reading_id: ReadingId) -> ReadingView:
    return history.set_voided(call.context, call.who, device_id, reading_id, False, None)


@router.get("/devices/{device_id}/forecast", response_model=Forecast)
def get_forecast(call: Call, device_id: VaristorId) -> Response:
    return json_response(fleet.get_forecast(call.context, call.who, device_id))
