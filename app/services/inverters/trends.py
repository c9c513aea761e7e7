"""An inverter's indicators over its captures."""

from app.schemas.waveforms import IndicatorPoint
from app.services.access.principals import Principal, read_device
from app.services.context import Context
from app.services.inverters.views import stored_view
from app.storage import diagnoses
from app.times import iso

_MOST_POINTS = 500


def indicator_series(context: Context, who: Principal, device_id: str) -> list[IndicatorPoint]:
    """Return the indicators of the latest captures that are not voided, oldest first."""
    with context.database.read() as connection:
        read_device(connection, who, device_id, "inverter")
        rows = diagnoses.newest(connection, device_id, _MOST_POINTS)
    return [
        {"id": row.id, "at": iso(row.placed_at), "indicators": indicators}
        for row in reversed(rows)
        if (indicators := stored_view(row).get("indicators"))
    ]
