"""When a subscription is told of a storm: once, after it has calmed, if it needs checks."""

from collections.abc import Sequence
from datetime import datetime

import orjson
import sqlalchemy as sa

from app.schemas.storms import StormView
from app.services.access.principals import SERVICE
from app.services.context import Context
from app.services.notify.outbox import GATHER, concerns, delivery
from app.services.storms.index import StormIndex, StormsBySite, find
from app.services.storms.listing import needing_checks
from app.storage import deliveries, leases, storms, subscriptions
from app.storage.subscriptions import Subscription
from app.times import DAY, SECOND, now, to_micros

_CALM = 3600 * SECOND  # without a surge
_NEWS_FOR = 7 * DAY  # an older storm is history, whenever it becomes known
_ALL = 10**9


class StormPlanner:
    """Puts each summary into the outbox, which is also the record of who has had which."""

    def __init__(self, context: Context) -> None:
        self._context, self._index = context, StormIndex(context, only_recent=True)

    def __call__(self) -> None:
        with self._context.database.read() as connection:
            if not subscriptions.every(connection):
                return
        found = needing_checks(self._index, SERVICE, _NEWS_FOR, _ALL)
        if not (calmed := [each for each in found if _has_calmed(each)]):
            return
        by_site = self._index.current(SERVICE)
        with self._context.database.read() as connection:
            if not _untold(connection, by_site, calmed):
                return
        with self._context.database.write() as connection:
            leases.acquire(connection, "telling of storms", "", now(), now())  # one worker at a time
            rows = [
                delivery(key, {"type": "storm", "storm": each["id"], "site": each["site"]}, now() + GATHER)
                for key, each in _untold(connection, by_site, calmed)
            ]
            deliveries.enqueue(connection, rows)


def _has_calmed(storm: StormView) -> bool:
    return to_micros(datetime.fromisoformat(storm["ended_at"])) <= now() - _CALM


def _untold(
    connection: sa.Connection, by_site: StormsBySite, calmed: Sequence[StormView]
) -> list[tuple[str, StormView]]:
    """Pair each subscription's id with the storms that it is yet to hear of, under any id that they have had."""
    untold = []
    for subscription in subscriptions.every(connection):
        if own := [each for each in calmed if _concerns(connection, subscription, each)]:
            payloads = deliveries.payloads_of_type(connection, subscription.id, "storm")
            told = {find(by_site, orjson.loads(each)["storm"]) for each in payloads} | {None}
            untold += [(subscription.id, each) for each in own if find(by_site, each["id"]) not in told]
    return untold


def _concerns(connection: sa.Connection, subscription: Subscription, storm: StormView) -> bool:
    """A storm has the severity `test`, or that of the worst module to check if it has failed or is to be replaced."""
    statuses = {each["status"] for each in storm["devices"] if each["needs_check"]}
    severity = next((each for each in ("failed", "replace") if each in statuses), "test")
    return concerns(connection, subscription, {"severity": severity, "site": storm["site"], "about": "storm"})


def still_to_tell(context: Context, subscription: Subscription, payloads: Sequence[dict[str, str]]) -> list[StormView]:
    """Return these deliveries' storms as they stand now, without those that no longer need checks."""
    index = StormIndex(context, only_recent=True, condition=storms.at_sites({each["site"] for each in payloads}))
    found, by_site = needing_checks(index, SERVICE, 2 * _NEWS_FOR, _ALL), index.current(SERVICE)
    wanted = {find(by_site, each["storm"]) for each in payloads}
    with context.database.read() as connection:
        return [
            each for each in found if find(by_site, each["id"]) in wanted and _concerns(connection, subscription, each)
        ]
