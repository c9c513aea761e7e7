"""Forecasts against outcomes: those that were kept, or those that an earlier day's knowledge would have given."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from app.errors import Invalid
from app.inference.bundle import Bundle, shipped_bundle
from app.services.access.principals import Principal
from app.services.context import Context
from app.services.outcomes.learning import calibration_until
from app.services.varistors.policy import Policy
from app.services.varistors.records import logs_until, module_records
from app.storage import devices, forecasts
from app.times import now, to_micros
from app.varistor.field import Case
from app.varistor.outcomes import ModuleRecord, life_of
from app.varistor.outlook import Models, outlooks
from app.varistor.summary import summarise
from app.varistor.track_record import ModuleForecasts, TrackRecord, kept_forecast_of, track_record


def kept_record(context: Context, who: Principal) -> TrackRecord:
    def followed() -> Iterator[ModuleForecasts]:
        for records in module_records(context, devices.known_to(who.prefix)):
            with context.database.read() as connection:
                kept = forecasts.of_devices(connection, list({each.device_id for each in records}))
            for record in records:
                # Until a replacement was recorded, the forecasts were of the module before it.
                since = max(record.installed_at or 0, record.recorded_at or 0) if record.number > 1 else 0
                yield ModuleForecasts(
                    replace(record, readings=()),
                    life_of(record, moment),
                    [each for each in kept[record.device_id] if each.made_at >= since],
                )

    moment = now()
    return track_record(followed(), moment)


def _was_watched(known: ModuleRecord, time: int, logs: dict[str | None, int]) -> bool:
    return life_of(known, time + 1, logs).entered_at <= time


def backtest(context: Context, as_of: int) -> tuple[TrackRecord, list[str]]:
    """Also names the live bundles that were passed over, since they may have seen what followed."""
    moment, passed_over = now(), set()
    if as_of >= moment:
        raise Invalid("must lie in the past", "as_of")

    def as_it_was(bundle: Bundle) -> Bundle:
        if bundle.manifest.trained_on == "simulated" or to_micros(bundle.manifest.created_at) <= as_of:
            return bundle
        passed_over.add(bundle.manifest.id)
        return shipped_bundle(bundle.manifest.kind)

    with context.database.read() as connection:
        policy = Policy(connection, context)
        bundles = {
            part: [as_it_was(context.bundles.load(connection, each)) for each in policy.bundle_ids(part)]
            for part in (None, *policy.parts_with_bundles)
        }
    logs = logs_until(context, as_of)
    calibration = calibration_until(context, as_of, logs, lambda part: bundles.get(part, bundles[None])[1].field_model)
    models = {part: Models(life.life_model, field.field_model, calibration) for part, (life, field) in bundles.items()}
    followed = []
    for records in module_records(context, devices.known_to(None)):
        by_part = defaultdict(list)
        for record in records:
            if (known := record.until(as_of)) and not known.removed_at and _was_watched(known, as_of, logs):
                case = Case(
                    summarise(known.readings, known.number > 1), known.limits, as_of, known.installed_at, known.groups
                )
                by_part[record.groups.part_number].append((record, case))
        for part, own in by_part.items():
            found = outlooks([case for _, case in own], models.get(part, models[None]))
            for (record, _), (forecast, curve) in zip(own, found, strict=True):
                if curve is not None:
                    followed.append(
                        ModuleForecasts(
                            replace(record, readings=()),
                            life_of(record, moment, logs),
                            [kept_forecast_of(forecast, as_of)],
                        )
                    )
    return track_record(followed, moment), sorted(passed_over)
