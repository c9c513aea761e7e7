"""Make a bundle live, list the bundles, and bring stored forecasts up to date with them."""

from collections.abc import Sequence
from pathlib import Path

from app.errors import Conflict
from app.inference.bundle import Bundle, load_bundle, shipped_bundle
from app.schemas.models import Manifest, ModelKind, ModelView
from app.services.bundles.cache import KINDS, shipped_with_id, stored_bundle
from app.services.context import Context
from app.services.varistors.judging import current_summary, judge_name, rejudge
from app.storage import bundles, devices
from app.times import now

REFRESH_CHUNK = 200


def use_bundle(context: Context, folder_or_id: str, part_number: str | None, force: bool) -> Bundle:
    with context.database.write() as connection:
        is_stored = False
        if Path(folder_or_id).is_dir():
            bundle = load_bundle(Path(folder_or_id))
        else:
            bundle, is_stored = shipped_with_id(folder_or_id) or stored_bundle(connection, folder_or_id), True
        manifest = bundle.manifest
        # A stored bundle was let in once, so going back to it needs no force.
        if manifest.better_than_shipped is False and not (force or is_stored):
            raise Conflict(
                f"{manifest.id} was not better than the shipped model on its own data; --force uses it anyway"
            )
        follows_release = shipped_with_id(manifest.id) is not None and not part_number
        if not follows_release:
            bundles.add(connection, manifest.id, manifest.model_dump_json(), bundle.onnx, now())
        bundles.set_live(
            connection, manifest.kind, part_number or bundles.FLEET, None if follows_release else manifest.id
        )
    return bundle


def reset_bundle(context: Context, kind: ModelKind, part_number: str | None) -> None:
    """A part number goes back to the fleet's bundle, and the fleet to the shipped one."""
    with context.database.write() as connection:
        bundles.set_live(connection, kind, part_number or bundles.FLEET, None)


def list_models(context: Context) -> list[ModelView]:
    with context.database.read() as connection:
        stored = [Manifest.model_validate_json(text) for text in bundles.manifests(connection)]
        live = {kind: context.models.live_ids(connection, kind) for kind in KINDS}
    shipped = [shipped_bundle(kind).manifest for kind in KINDS]
    views: list[ModelView] = []
    for manifest in {manifest.id: manifest for manifest in shipped + stored}.values():
        fleet, by_part_number = live[manifest.kind]
        parts = sorted(part for part, bundle_id in by_part_number.items() if bundle_id == manifest.id)
        views.append(
            ModelView(
                id=manifest.id,
                kind=manifest.kind,
                trained_on=manifest.trained_on,
                shipped=manifest in shipped,
                live=fleet == manifest.id or bool(parts),
                live_for_fleet=fleet == manifest.id,
                live_for_part_numbers=parts,
                manifest=manifest,
            )
        )
    return views


def stale_devices(context: Context) -> list[str]:
    """Varistors whose forecast came from the rules alone, or from another bundle or other settings than now."""
    limits = context.settings.limits
    with context.database.read() as connection:
        fleet, by_part_number = context.models.live_ids(connection, "life")
        judges = {part: judge_name(bundle_id, limits) for part, bundle_id in by_part_number.items()}
        return devices.ids_not_judged_by(connection, judge_name(fleet, limits), judges)


def refresh(context: Context, ids: Sequence[str]) -> None:
    with context.database.write() as connection:
        locked = devices.lock(connection, ids).values()
        rejudge(connection, context, [(device, current_summary(connection, device)) for device in locked], "refresh")
