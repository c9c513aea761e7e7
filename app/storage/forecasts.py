"""Queries on kept forecasts, and on what the fleet's outcomes have taught."""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import sqlalchemy as sa

from app.storage.database import chunks, upsert
from app.storage.device_records import Merge
from app.storage.devices import Device
from app.storage.tables import calibration, forecasts, merges
from app.times import DAY
from app.varistor.track_record import KeptForecast


class StoredCalibration(NamedTuple):
    bundles: str
    occasion: str
    body: str
    learnt_at: int


_CALIBRATION = sa.select(*(calibration.c[name] for name in StoredCalibration._fields))


def keep(connection: sa.Connection, told: Sequence[tuple[Device, KeptForecast]]) -> None:
    """The last of a day stands for that day."""
    rows = [
        {"device_id": device.id, "day": each.made_at // DAY, "module": device.module, **each._asdict()}
        for device, each in told
    ]
    upsert(connection, forecasts, rows)


def of_devices(connection: sa.Connection, ids: Sequence[str]) -> dict[str, list[KeptForecast]]:
    """Oldest first, with what was said under the ids that were merged into each."""
    query = sa.select(forecasts.c.device_id, *(forecasts.c[name] for name in KeptForecast._fields))
    found, sources = defaultdict(list), dict[str, str]()
    for some in chunks(ids):
        for key, *values in connection.execute(query.where(forecasts.c.device_id.in_(some))):
            found[key].append(KeptForecast(*values))
        merged = sa.select(merges.c.device_id, merges.c.moved).where(merges.c.device_id.in_(some))
        sources |= {Merge(**moved).hidden_id: key for key, moved in connection.execute(merged)}
    for source, told in of_devices(connection, list(sources)).items() if sources else ():
        both = found[sources[source]] + told
        # While the readings went to one id, the other was forecast by its age alone.
        since = min((each.made_at for each in both if each.basis != "age"), default=math.inf)
        until = max((each.made_at for each in both if each.basis != "age"), default=0)
        found[sources[source]] = [each for each in both if each.basis != "age" or not since <= each.made_at <= until]
    return {key: sorted(found[key]) for key in ids}


def get_calibration(connection: sa.Connection) -> StoredCalibration | None:
    row = connection.execute(_CALIBRATION).first()
    return StoredCalibration(*row) if row else None


def save_calibration(connection: sa.Connection, stored: StoredCalibration) -> None:
    upsert(connection, calibration, [{"id": "fleet", **stored._asdict()}])
