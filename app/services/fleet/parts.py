"""The catalogue of parts."""

from dataclasses import asdict
from typing import Any, cast

import orjson
import sqlalchemy as sa

from app.errors import Forbidden, Invalid, NotFound
from app.schemas.devices import LIMITS
from app.schemas.parts import PartIn, PartView
from app.services.access.principals import Principal
from app.services.context import Context
from app.services.events import Journal, difference, filled
from app.services.state.updating import record_correction
from app.services.varistors.policy import limits_of, require_in_order
from app.storage import devices, names, parts

PART_COLUMNS = ("part_number", *LIMITS)


def _known(connection: sa.Connection, who: Principal) -> dict[str, str | None]:
    """Return each known part's own limits. A token with a prefix sees only the parts of its devices."""
    catalogue, fitted = parts.catalogue(connection), parts.fitted(connection, devices.known_to(who.prefix))
    return {name: catalogue.get(name) for name in sorted(fitted if who.prefix else {*fitted, *catalogue})}


def _view(context: Context, part_number: str, own: str | None) -> PartView:
    values: dict[str, Any] = dict.fromkeys(LIMITS) | orjson.loads(own or "{}")
    in_force = asdict(limits_of(context.settings.limits, own, None))
    return cast(PartView, {"part_number": part_number, **values, "limits": in_force})


def list_parts(context: Context, who: Principal) -> list[PartView]:
    with context.database.read() as connection:
        return [_view(context, name, own) for name, own in _known(connection, who).items()]


def get_part(context: Context, who: Principal, part_number: str) -> PartView:
    with context.database.read() as connection:
        known = _known(connection, who)
        part_number = names.look_up(connection, "part_number", part_number) or part_number
    if part_number not in known:
        raise NotFound("no device has this part, and it is not in the catalogue", "part_number")
    return _view(context, part_number, known[part_number])


def put_part(context: Context, who: Principal, part_number: str, given: PartIn) -> tuple[bool, PartView]:
    """Set a part's limits. Return whether it is new to the catalogue, and the part."""
    if who.prefix:
        raise Forbidden("a part's limits hold for the whole fleet, so this needs a token for all devices")
    if part_number != part_number.strip():
        raise Invalid("must not begin or end with a space", "part_number")
    with context.database.write() as connection, Journal(connection, who) as journal:
        part_number = names.spelling(connection, "part_number", part_number) or part_number
        fitted = devices.fitted_with(part_number)
        locked = list(devices.lock(connection, devices.ids_where(connection, fitted)).values())
        stored = parts.limits_of(connection, [part_number]).get(part_number)
        before = orjson.loads(stored or "{}")
        after = filled(before | given.model_dump(exclude_unset=True))
        own = orjson.dumps(after, option=orjson.OPT_SORT_KEYS).decode()
        require_in_order(limits_of(context.settings.limits, own, None))
        parts.save(connection, part_number, own)
        if change := difference(before, after):
            journal.add_for_fleet("part.edited", None, change[0], {"part_number": part_number} | change[1])
            record_correction(connection, context, locked)
        return stored is None, _view(context, part_number, own)
