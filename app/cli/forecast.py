"""The forecast from a history file, with no server and no database."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from app.cli import base, common
from app.inference.bundle import load_bundle, shipped_bundle
from app.schemas.models import ModelKind
from app.services.varistors.offline import forecast_file
from app.varistor.outlook import Models

ModelOption = Annotated[Path | None, typer.Option(help="A bundle's folder, in place of the shipped model.")]


def _span(quantiles: dict[str, Any] | None) -> str | None:
    return f"{quantiles['p50']:g} ({quantiles['p05']:g} to {quantiles['p95']:g})" if quantiles else None


def forecast(
    file: Path,
    as_json: base.Json = False,
    model: ModelOption = None,
    date_order: common.DateOrderOption = None,
    timezone: common.TimezoneOption = None,
    encoding: common.EncodingOption = None,
    sheet: common.SheetOption = None,
    ignore_column: common.IgnoreOption = None,
) -> None:
    """Forecast each device of a history file."""
    table = common.open_fleet_file(file, common.table_options(date_order, timezone, encoding, sheet, ignore_column))
    bundles = {kind: shipped_bundle(kind) for kind in ("life", "field")}
    if model:
        given = load_bundle(model)
        kind: ModelKind = "field" if given.manifest.kind == "field" else "life"
        bundles[kind] = load_bundle(model, kind)
    models = Models(bundles["life"].life_model, bundles["field"].field_model)
    forecasts = forecast_file(table, common.load_settings().limits, models)
    if as_json:
        typer.echo(json.dumps(forecasts, indent=2))
        return
    rows = [
        [
            *(each["device_id"], each["status"], each["alpha"] and round(each["alpha"], 1), each["health"]),
            *(_span(each["remaining_surges"]), _span(each["remaining_days"]), (each["as_of"] or "")[:10]),
            f"{each['failure_chance']['days_365']:.0%}",
            "; ".join(each["reasons"]),
        ]
        for each in forecasts
    ]
    base.print_columns(
        [
            "device",
            "status",
            "alpha",
            "health",
            "surges left (90 %)",
            "days left (90 %)",
            "from",
            "in a year",
            "reasons",
        ],
        rows,
    )
    for bundle in bundles.values():
        typer.echo(f"Model {bundle.manifest.id}, trained on: {bundle.manifest.trained_on}")
