"""List storms, and find one."""

import math
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from itertools import islice
from operator import itemgetter

from app.errors import NotFound
from app.folding import search_key
from app.schemas.base import Page
from app.schemas.storms import DEVICES_IN_A_LIST, StormQuery, StormView
from app.services.access.principals import Principal
from app.services.background.batch_tasks import REST_PER_WORK
from app.services.background.runner import guarded
from app.services.context import Context
from app.services.offload import MANY_READINGS, count_readings
from app.services.paging import Key, page_of, read_cursor
from app.services.storms.index import StormIndex, StormsBySite, find
from app.services.storms.views import StormReader
from app.times import DAY, iso, now
from app.varistor.storms import Storm

_RECENT = 30 * DAY
_LONGEST_REST_S = 10


def list_storms(
    index: StormIndex, who: Principal, query: StormQuery, most_devices: int = DEVICES_IN_A_LIST
) -> Page[StormView]:
    """Those that reach into the period, the newest first."""
    (first, last), before, by_site = query.span, read_cursor(query.cursor), index.current(who)
    wanted = search_key(query.site or "")
    keyed = (
        ((storm.ended_at, site or ""), site, storm)
        for site, own in by_site.items()
        if not wanted or search_key(site or "") == wanted
        for storm in own
        if storm.started_at <= last and storm.ended_at >= first
    )
    found = sorted((each for each in keyed if not before or each[0] < before), key=itemgetter(0), reverse=True)
    with index.context.database.read() as connection:
        reader = StormReader(connection, index.context, who, by_site)

        def matching() -> Iterator[tuple[Key, StormView]]:
            for key, site, storm in found:
                hit = reader.modules_hit(storm)
                if query.needs_checks in (None, any(each.check == "needed" for each in hit)):
                    yield key, reader.view(site, storm, hit, most_devices)

        return page_of(list(islice(matching(), query.limit + 1)), query.limit, itemgetter(0), itemgetter(1))


def require_storm(by_site: StormsBySite, storm_id: str) -> tuple[str | None, Storm]:
    if (found := find(by_site, storm_id)) is None:
        raise NotFound("there is no such storm", "storm_id")
    return found


def get_storm(index: StormIndex, who: Principal, storm_id: str) -> StormView:
    by_site = index.current(who)
    site, storm = require_storm(by_site, storm_id)
    with index.context.database.read() as connection:
        reader = StormReader(connection, index.context, who, by_site)
        return reader.view(site, storm, reader.modules_hit(storm))


def needing_checks(index: StormIndex, who: Principal, within: int, most_devices: int) -> list[StormView]:
    """List the storms that ended no longer ago than `within`, and still need checks."""
    query = StormQuery.model_validate({"since": iso(now() - within), "needs_checks": True, "limit": 1000})
    return list_storms(index, who, query, most_devices)["items"]


class RecentStorms:
    """The last month's storms that need checks, for a page that must not wait for them.

    On a small fleet they are current. On a large one they are those of the last look, while a thread takes the next.
    """

    def __init__(self, context: Context) -> None:
        self._index, self._thread = StormIndex(context, only_recent=True), ThreadPoolExecutor(1, "recent storms")
        self._found: dict[str | None, list[StormView]] = {}  # both by the token's prefix
        self._next_look: dict[str | None, float] = {}

    def get(self, who: Principal) -> list[StormView]:
        if time.monotonic() >= self._next_look.get(who.prefix, 0):
            if count_readings(self._index.context, None) <= MANY_READINGS:
                return needing_checks(self._index, who, _RECENT, most_devices=0)
            self._next_look[who.prefix] = math.inf
            self._thread.submit(guarded, "recent storms", partial(self._look, who))
        return self._found.get(who.prefix, [])

    def _look(self, who: Principal) -> None:
        start = time.monotonic()
        try:
            self._found[who.prefix] = needing_checks(self._index, who, _RECENT, most_devices=0)
        finally:
            rest_s = min(REST_PER_WORK * (time.monotonic() - start), _LONGEST_REST_S)
            self._next_look[who.prefix] = time.monotonic() + rest_s
