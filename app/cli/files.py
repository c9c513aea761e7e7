"""Commands that answer from a file, with no server and no database."""

import json
from pathlib import Path
from typing import Annotated, Any

import typer

from app.cli import base, common
from app.formats.recordings.channel_names import parse_mapping
from app.formats.recordings.files import open_recording
from app.inference.bundle import Bundle, load_bundle, shipped_bundle
from app.inverter.capture import Rotation
from app.schemas.models import ModelKind
from app.schemas.waveforms import CaptureDetails
from app.services.inverters.submissions import diagnose_with, from_recording
from app.services.varistors.offline import forecast_file
from app.varistor.outlook import Models

ModelOption = Annotated[Path | None, typer.Option(help="A bundle's folder, in place of the shipped model.")]
RateOption = Annotated[float | None, typer.Option(min=0.001, max=1e12, help="For a CSV file that states no time.")]


def _bundle(folder: Path | None, kind: ModelKind) -> Bundle:
    return load_bundle(folder, kind) if folder else shipped_bundle(kind)


def _print_json(document: object) -> None:
    typer.echo(json.dumps(document, indent=2))


def _print_model(bundle: Bundle) -> None:
    typer.echo(f"Model {bundle.manifest.id}, trained on: {bundle.manifest.trained_on}")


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
        _print_json(forecasts)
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
        _print_model(bundle)


def channels(file: Path, as_json: base.Json = False, sample_rate_hz: RateOption = None) -> None:
    """Show what a COMTRADE or CSV recording holds."""
    recording = open_recording(file, sample_rate_hz)
    if as_json:
        _print_json(recording.view())
    else:
        start = f", from {recording.started_at}" if recording.started_at else ""
        typer.echo(f"{recording.samples} samples at {recording.sample_rate_hz:g} S/s{start}")
        typer.echo("\n".join([*recording.channels, *(f"- {note}" for note in recording.notes)]))


def diagnose(
    file: Path,
    channel: Annotated[list[str] | None, typer.Option(help="Like u_ab=CH1, or u_ab=-CH1 to invert; repeat it.")] = None,
    as_json: base.Json = False,
    rotation: Annotated[Rotation | None, typer.Option(help="Only a lone line voltage needs it.")] = None,
    fundamental_hz: Annotated[float | None, typer.Option(min=0.001, max=1e12, help="Else estimated.")] = None,
    sample_rate_hz: RateOption = None,
    model: ModelOption = None,
) -> None:
    """Name the open transistors in a COMTRADE or CSV recording."""
    details = CaptureDetails(fundamental_hz=fundamental_hz, rotation=rotation)
    bundle = _bundle(model, "faults")
    found = diagnose_with(
        bundle, from_recording(open_recording(file, sample_rate_hz), parse_mapping(channel or []), details)
    )
    if as_json:
        _print_json(found)
        return
    onset = f", from {found['onset_s']:g} s" if found["onset_s"] is not None else ""
    candidates = ", ".join(f"{each['label']} ({each['probability']:.0%})" for each in found["candidates"])
    typer.echo(f"{found['outcome']}{': ' * bool(candidates)}{candidates}{onset}")
    for reason in found["reasons"]:
        typer.echo(f"- {reason}")
    _print_model(bundle)
