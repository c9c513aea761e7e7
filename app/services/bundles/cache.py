"""Which bundle is live is read from the database each time; a loaded bundle never changes, so it is kept."""

from collections.abc import Mapping

import sqlalchemy as sa
from pydantic import ValidationError

from app.errors import AppError, NotFound, Unavailable
from app.inference.bundle import Bundle, shipped_bundle
from app.schemas.models import Manifest, ModelKind
from app.storage import bundles

KINDS: tuple[ModelKind, ...] = ("life", "faults", "field")


class BundleCache:
    def __init__(self) -> None:
        self._loaded: dict[str, Bundle] = {}

    def live_ids(self, connection: sa.Connection, kind: ModelKind) -> tuple[str, dict[str, str]]:
        """The fleet's bundle, and those of single part numbers."""
        return live_of_kind(bundles.live(connection), kind)

    def load(self, connection: sa.Connection, bundle_id: str) -> Bundle:
        if bundle_id not in self._loaded:
            try:
                self._loaded[bundle_id] = shipped_with_id(bundle_id) or stored_bundle(connection, bundle_id)
            except (AppError, ValidationError) as error:
                raise Unavailable(f"the live bundle {bundle_id} does not load: {error}") from error
        return self._loaded[bundle_id]


def live_of_kind(live: Mapping[tuple[str, str], str], kind: ModelKind) -> tuple[str, dict[str, str]]:
    chosen = {part: bundle_id for (of_kind, part), bundle_id in live.items() if of_kind == kind}
    return chosen.pop(bundles.FLEET, None) or shipped_bundle(kind).manifest.id, chosen


def shipped_with_id(bundle_id: str) -> Bundle | None:
    return next((bundle for bundle in map(shipped_bundle, KINDS) if bundle.manifest.id == bundle_id), None)


def stored_bundle(connection: sa.Connection, bundle_id: str) -> Bundle:
    row = bundles.get(connection, bundle_id)
    if row is None:
        raise NotFound(f"{bundle_id} is neither a folder nor a stored bundle; see `surgewatch model list`")
    return Bundle(Manifest.model_validate_json(row.manifest), row.onnx)
