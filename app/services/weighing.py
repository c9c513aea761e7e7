"""Work that goes through many readings is done in a helper process, in a lane for its kind."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from app.apart.lanes import Lane
from app.services.context import Context
from app.storage import devices

Result = TypeVar("Result")
MANY_READINGS = 10_000

REPORTS = Lane("large reports", 2, niceness=5)
EXPORTS = Lane("large exports", 1, niceness=5, patience_s=300)  # a refusal would break off a download
CHANGES = Lane("large imports and merges", 1)  # these hold locks, so they must not be slowed
CAPTURES = Lane("large captures", 1)
CATCHING_UP = Lane("long replays", 2, niceness=10)
LEARNING = Lane("refits", 1, niceness=10)


def weight_of(context: Context, ids: Sequence[str] | None) -> int:
    """About how many readings these devices have, or the whole fleet."""
    with context.database.read() as connection:
        return devices.weight(connection, ids)


def weighed(
    context: Context,
    ids: Sequence[str] | None,
    use_case: Callable[..., Result],
    *arguments: object,
    lane: Lane = REPORTS,
) -> Result:
    if context.is_serving and weight_of(context, ids) > MANY_READINGS:
        return context.apart(lane, use_case, *arguments)
    return use_case(context, *arguments)
