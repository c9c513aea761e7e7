"""The data behind each chart. `static/charts.js` draws it."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from app.inverter.capture import Capture
from app.schemas.readings import SweepView
from app.services.varistors.readings import Listed
from app.varistor.forecast import Forecast

Chart = dict[str, Any]
_MOST_POINTS = 4000


def _points(listed: Sequence[Listed], name: str) -> dict[float, float]:
    valid = ((position, stored.reading) for _, position, stored in listed if stored.voided_at is None)
    return {position: value for position, reading in valid if (value := getattr(reading, name)) is not None}


def _chart(x_label: str, y_label: str, series: list[tuple[str, str, dict[float, float]]], **more: Any) -> Chart:
    places = sorted({place for _, _, points in series for place in points})
    lines = [
        {"label": label, "style": style, "values": [points.get(place) for place in places]}
        for label, style, points in series
    ]
    return {"x": places, "xLabel": x_label, "yLabel": y_label, "series": lines, **more}


def alpha_chart(listed: Sequence[Listed], forecast: Forecast | None, limit: float) -> Chart | None:
    measured = _points(listed, "alpha")
    if not measured:
        return None
    series, end = [("measured", "points", measured)], max(measured)
    if forecast and (projection := forecast["projection"]):
        places = [end + ahead for ahead in projection["surges_ahead"]]
        lines = (
            ("projected", "dashed", projection["alpha"]),
            ("band, high", "edge", projection["high"]),
            ("band, low", "edge", projection["low"]),
        )
        series += [(label, style, dict(zip(places, values, strict=True))) for label, style, values in lines]
        end = places[-1]
    series.append(("limit", "limit", {min(measured): limit, max(end, min(measured) + 1): limit}))
    return _chart("surges", "alpha", series)


def trend_chart(listed: Sequence[Listed], name: str, label: str) -> Chart | None:
    points = _points(listed, name)
    return _chart("surges", label, [(label, "points", points)]) if points else None


def sweep_chart(sweep: SweepView | None) -> Chart | None:
    pairs = zip(sweep["current_a"], sweep["voltage_v"], strict=True) if sweep else ()
    points = {abs(amperes): abs(volts) for amperes, volts in pairs if abs(amperes) > 1e-12}
    return _chart("current, A", "voltage, V", [("voltage", "points", points)], logX=True) if points else None


def capture_charts(capture: Capture) -> list[Chart]:
    """One for the voltages and one for the currents. A long capture keeps each stretch's lowest and highest sample."""
    count = len(next(iter(capture.channels.values())))
    starts = np.arange(0, count, max(1, 2 * count // _MOST_POINTS))
    thinned = len(starts) < count
    times = (np.linspace(0, count - 1, 2 * len(starts)) if thinned else starts) * 1000 / capture.sample_rate_hz
    charts = []
    for letter, label in (("u", "voltage"), ("i", "current")):
        series: list[dict[str, Any]] = []
        for name, samples in capture.channels.items():
            if name.startswith(letter):
                if thinned:
                    samples = np.column_stack(
                        (np.minimum.reduceat(samples, starts), np.maximum.reduceat(samples, starts))
                    ).ravel()
                series.append(
                    {
                        "label": name,
                        "style": f"phase{len(series)}",
                        "values": [float(f"{value:.5g}") for value in samples],
                    }
                )
        if series:
            charts.append({"x": times.round(5).tolist(), "xLabel": "time, ms", "yLabel": label, "series": series})
    return charts
