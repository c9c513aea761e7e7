"""What a year adds to the database: lived day by day by a sample of made-up devices, and scaled to 100,000."""

import time
from datetime import UTC, datetime
from pathlib import Path
from unittest import mock

from app.formats.tables.history import FleetFile
from app.schemas.readings import ReadingIn
from app.services.access.principals import COMMAND_LINE
from app.services.bundles.refreshing import refresh_all
from app.services.context import Context
from app.services.imports.importing import import_file
from app.services.operations import database
from app.services.varistors.device_batch import Incoming
from app.services.varistors.storing import ingest
from app.settings import Settings
from app.times import DAY
from benchmarks.comparing import Figures, compare_backends
from benchmarks.rig import scratch_database

_SAMPLE, _FLEET, _SURGE_EVERY_DAYS = 250, 100_000, 18


def _bytes(context: Context) -> int:
    with context.database.read() as connection:
        if context.database.is_sqlite:
            size = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
        else:
            connection.execution_options(isolation_level="AUTOCOMMIT").exec_driver_sql("VACUUM")  # as it would itself
            size = "SELECT pg_database_size(current_database())"
        return int(connection.exec_driver_sql(size).scalar_one())


def _year(context: Context, has_heartbeat: bool) -> str:
    ids = [f"line1.cabinet{k // 20}.spd{k}" for k in range(_SAMPLE)]
    import_file(context, COMMAND_LINE, FleetFile({key: (0, {"site": "North Junction"}) for key in ids}))
    sizes, start = [], time.time_ns()
    for day in range(2 * 365):
        with mock.patch("time.time_ns", return_value=start + 1000 * day * DAY):
            items, moment = [], datetime.fromtimestamp(time.time_ns() / 1e9, UTC)
            for place, key in enumerate(ids):
                count, days_since = divmod(day + place % _SURGE_EVERY_DAYS, _SURGE_EVERY_DAYS)
                values = {"online_leakage_ua": 40} if days_since else {"alpha": 50 - count / 9, "peak_current_ka": 4}
                if has_heartbeat or not days_since:
                    items.append(Incoming(key, ReadingIn(surge_count=count, measured_at=moment, **values)))
            ingest(context, items)
            refresh_all(context)
        sizes.append(_bytes(context))
    return f"{(sizes[-1] - sizes[364]) * _FLEET / _SAMPLE / 1e9:.1f} GB"


def measure(backend: str, folder: Path) -> Figures:
    for what, has_heartbeat in (("20 surges a year", False), ("and a heartbeat a day", True)):
        with scratch_database(backend, folder) as url:
            database.migrate(Settings(database_url=url))
            context = Context.open(Settings(database_url=url))
            yield what, _year(context, has_heartbeat)
            context.database.close()


if __name__ == "__main__":
    compare_backends("The second year of 100,000 devices", "Each posts", measure)
