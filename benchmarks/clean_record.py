"""What Planning expects next year of a simulated fleet with 2,000 module-years and no failure."""

import tempfile
from collections.abc import Callable
from functools import partial

from app.formats.tables.history import read_fleet_file
from app.formats.tables.table import TableOptions
from app.schemas.devices import DeviceFilter, DeviceIn
from app.schemas.readings import ReadingIn
from app.services.access.principals import COMMAND_LINE
from app.services.bundles import refreshing
from app.services.context import Context
from app.services.fleet import editing, planning
from app.services.imports import importing
from app.services.operations import database
from app.services.outcomes import learning
from app.services.varistors.device_batch import Incoming
from app.services.varistors.storing import ingest
from app.settings import Settings
from app.times import DAY, iso, now
from training.tables import print_table

_MODULES, _YEARS, _SURGES_A_YEAR = 500, 4, 2
_IDS = [f"spd{number}" for number in range(_MODULES)]


def _log() -> list[tuple[int, str]]:
    """Return a counter's value and the time at the installation, and after each year until today."""
    return [(_SURGES_A_YEAR * year, iso(now() - (_YEARS - year) * 365 * DAY)) for year in range(_YEARS + 1)]


def _import(context: Context, complete: bool) -> None:
    log = _log()
    rows = [f"{key},P,{log[0][1]},{count},{time}\n" for key in _IDS for count, time in log]
    data = "".join(["device_id,part_number,installed_at,surge_count,measured_at\n", *rows]).encode()
    importing.import_file(context, COMMAND_LINE, read_fleet_file(data, TableOptions()), complete=complete)


def _post(context: Context) -> None:
    log = _log()
    device = DeviceIn.model_validate({"kind": "varistor", "part_number": "P", "installed_at": log[0][1]})
    posts = [ReadingIn.model_validate({"surge_count": count, "measured_at": time}) for count, time in log]
    for key in _IDS:
        editing.put_device(context, COMMAND_LINE, key, device)
    ingest(context, [Incoming(key, each) for key in _IDS for each in posts])


def _expected_next_year(context: Context) -> float:
    refreshing.refresh_all(context)
    horizons = planning.plan(context, COMMAND_LINE, DeviceFilter())["total"]["horizons"]
    return next(each["failures"]["expected"] for each in horizons if each["days"] == 365)


def clean_record() -> None:
    """Print the failures expected before and after learning, for each way in which the record can come."""
    ways: dict[str, Callable[[Context], None]] = {
        "Imported": partial(_import, complete=False),
        "Imported with --complete": partial(_import, complete=True),
        "Posted": _post,
    }
    rows = []
    for name, load in ways.items():
        with tempfile.TemporaryDirectory() as folder:
            context = database.open_current(Settings(database_url=f"sqlite:///{folder}/fleet.db"))
            load(context)
            before, module_years = _expected_next_year(context), learning.learn_now(context).module_years
            rows.append([name, round(module_years), before, _expected_next_year(context)])
            context.database.close()
    print_table(
        f"Failures expected next year of {_MODULES} modules that have had none in {_YEARS} years (simulated)",
        ["Record", "Module-years that count", "Before learning", "After"],
        rows,
    )


if __name__ == "__main__":
    clean_record()
