"""A worker's storms, kept in memory. Each look derives again only the devices and sites that have changed."""

import hashlib
import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import lru_cache

import sqlalchemy as sa

from app.folding import name_key
from app.services.access.principals import Principal
from app.services.context import Context
from app.services.offload import offload_if_large
from app.services.outcomes.histories import histories
from app.storage import devices, storms
from app.storage.database import chunks
from app.storage.storms import Stamp
from app.times import DAY, now
from app.varistor.hits import Hit
from app.varistor.storms import Storm, group_into_storms, storm_shown_at

StormsBySite = Mapping[str | None, Sequence[Storm]]
_RECENT = 100 * DAY  # enough to group the last month's storms as the whole history would
_TIME_DIGITS = 14


class StormIndex:
    """Of the varistors in the field that meet a condition. With `only_recent` it holds no old hits, to save memory."""

    def __init__(
        self, context: Context, only_recent: bool = False, condition: sa.ColumnElement[bool] | None = None
    ) -> None:
        self.context, self._only_recent = context, only_recent
        self._condition = devices.field_devices(None) & (sa.true() if condition is None else condition)
        self._lock = threading.Lock()
        self._stamps: dict[str, Stamp] = {}
        self._hits = defaultdict[str | None, dict[str, list[Hit]]](dict)  # by site and device
        self._storms = defaultdict[str | None, dict[str | None, list[Storm]]](dict)  # by site and token's prefix

    def current(self, who: Principal) -> StormsBySite:
        """Return each site's storms, oldest first. They rest on no device that the token may not see."""
        with self._lock:
            self._refresh()
            for site, hits in self._hits.items():
                if who.prefix not in self._storms[site]:
                    visible = {key: own for key, own in hits.items() if who.covers(key)}
                    self._storms[site][who.prefix] = group_into_storms(visible)
            return {site: self._storms[site][who.prefix] for site in self._hits}

    def _refresh(self) -> None:
        context = self.context
        with context.database.read() as connection:
            stamps = storms.stamps(connection, self._condition)
        if stamps == self._stamps:
            return
        changed = [key for key, stamp in stamps.items() if self._stamps.get(key) != stamp]
        derived = offload_if_large(context, changed, _hits_of, changed, now() - _RECENT if self._only_recent else 0)
        for key, (site, *_) in self._stamps.items():
            if key not in stamps or stamps[key][0] != site:
                self._set(site, key, [])
        for key in changed:
            self._set(stamps[key][0], key, derived.get(key, []))
        self._stamps = stamps

    def _set(self, site: str | None, device_id: str, hits: list[Hit]) -> None:
        """A heartbeat changes no hit, and so leaves its site's storms as they are."""
        if self._hits[site].get(device_id, []) != hits:
            self._hits[site][device_id] = hits
            self._storms.pop(site, None)


def _hits_of(context: Context, ids: Sequence[str], since: int) -> dict[str, list[Hit]]:
    found = (history for some in chunks(ids) for history in histories(context, devices.among(some)))
    return {each.device.id: [hit for hit in each.outcome.surges.hits if hit.at >= since] for each in found}


def id_of(site: str | None, storm: Storm) -> str:
    """Name a storm by a time and its site, by which it can be found however it has changed since."""
    return f"{storm.shown_at:0{_TIME_DIGITS}x}{_site_digest(site)}"


def find(by_site: StormsBySite, storm_id: str) -> tuple[str | None, Storm] | None:
    for site, own in by_site.items():
        if storm_id[_TIME_DIGITS:] == _site_digest(site) and (
            storm := storm_shown_at(own, int(storm_id[:_TIME_DIGITS], 16))
        ):
            return site, storm
    return None


@lru_cache(maxsize=4096)
def _site_digest(site: str | None) -> str:
    return hashlib.sha256(name_key(site or "").encode()).hexdigest()[:10]
