"""The one way in for posted readings, whatever carries them: each is validated, authorised, stored and counted."""

import asyncio
from collections.abc import Sequence

from pydantic import ValidationError

from app import metrics
from app.errors import AppError
from app.schemas.base import as_app_error
from app.schemas.derived import with_impulse_values
from app.schemas.readings import BatchItem, ReadingIn
from app.services.access.principals import Principal
from app.services.varistors.device_batch import Incoming, IngestResult, ResultOrError
from app.services.varistors.queue import IngestQueue

_COUNTERS = (*(metrics.READINGS.labels(result) for result in ("stored", "resent", "refused")), metrics.STALE_FORECASTS)


async def take_in(
    queue: IngestQueue,
    who: Principal,
    items: Sequence[object],
    device_id: str | None = None,
    wants_forecast: bool = True,
) -> list[ResultOrError]:
    """An outcome for each raw item, in order. Without `device_id`, each names its own."""

    def check_all() -> list[Incoming | AppError]:
        return [_checked(who, raw, device_id, wants_forecast) for raw in items]

    # Measuring records takes long enough to hold up other requests.
    has_records = any(isinstance(raw, dict) and raw.get("impulse") for raw in items)
    checked = await asyncio.to_thread(check_all) if has_records else check_all()
    stored = iter(await queue.submit([each for each in checked if isinstance(each, Incoming)]))
    results = [next(stored) if isinstance(each, Incoming) else each for each in checked]
    _count(results, wants_forecast)
    return results


def _checked(who: Principal, raw: object, device_id: str | None, wants_forecast: bool) -> Incoming | AppError:
    try:
        posted: ReadingIn
        if device_id is None:
            posted = BatchItem.model_validate(raw)
            device_id = posted.device_id
        else:
            posted = ReadingIn.model_validate(raw)
        incoming = Incoming(device_id, with_impulse_values(posted), None, who, wants_forecast)
        who.require_device(device_id)
    except ValidationError as error:
        return as_app_error(error.errors(include_input=False))
    except AppError as refusal:
        return refusal
    return incoming


def _count(results: list[ResultOrError], wants_forecast: bool) -> None:
    taken = [result for result in results if isinstance(result, IngestResult)]
    stored = sum(each.is_new for each in taken)
    stale = sum(each.device.policy_id is None or each.device.is_stale for each in taken) if wants_forecast else 0
    for counter, amount in zip(_COUNTERS, (stored, len(taken) - stored, len(results) - len(taken), stale), strict=True):
        if amount:
            counter.inc(amount)
