"""A storm as people see it: each module's hits against its ratings, and what has been done since."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import sqlalchemy as sa

from app.findings import finding
from app.schemas.storms import Check, JobLink, StormDevice, StormView
from app.services.access.principals import Principal
from app.services.context import Context
from app.services.storms.index import StormsBySite, find, id_of
from app.services.varistors.policy import limits_of
from app.storage import jobs, modules, parts, storms
from app.storage.jobs import Job
from app.storage.modules import Module
from app.storage.storms import Place
from app.times import iso, iso_or_none
from app.varistor.hits import Hit
from app.varistor.reading import Limits
from app.varistor.storm_stress import Stress, stress_of
from app.varistor.storms import Storm
from app.wording import reasons


class HitModule(NamedTuple):
    place: Place
    number: int
    part_number: str | None
    limits: Limits
    hits: list[Hit]
    stress: Stress
    check: Check
    checked_at: int | None


class StormReader:
    """Reads what storms' views need, once for each device."""

    def __init__(self, connection: sa.Connection, context: Context, who: Principal, by_site: StormsBySite) -> None:
        self._connection, self._fleet, self._catalogue = (
            connection,
            context.settings.limits,
            parts.catalogue(connection),
        )
        self._places: dict[str, Place] = {}
        self._modules: dict[str, list[Module]] = {}
        self._limits: dict[tuple[str | None, str | None], Limits] = {}
        self._jobs: dict[Storm, Job] = {}
        for job in jobs.for_storms(connection, who.prefix):
            if found := find(by_site, job.storm_id or ""):
                self._jobs.setdefault(found[1], job)

    def job_for(self, storm: Storm) -> Job | None:
        """The latest that was made for it."""
        return self._jobs.get(storm)

    def modules_hit(self, storm: Storm) -> list[HitModule]:
        """Worst first: those whose surges called for a check, and then by dose."""
        new = [key for key in storm.hits if key not in self._places]
        self._places |= storms.places(self._connection, new)
        self._modules |= modules.of_devices(self._connection, new)
        known = (key for key in storm.hits if key in self._places and key in self._modules)  # or just removed
        return sorted(
            (each for key in known for each in self._of_device(storm, key)),
            key=lambda each: (not each.stress.checks, -each.stress.rank, -each.stress.surges, each.place.id),
        )

    def view(self, site: str | None, storm: Storm, hit: list[HitModule], most: int | None = None) -> StormView:
        to_check = Counter(each.place.cabinet for each in hit if each.check == "needed")
        needed = [each.place.id for each in hit if each.check == "needed"]
        in_jobs = jobs.open_jobs_of(self._connection, needed) if needed else {}
        return {
            "id": id_of(site, storm),
            "site": site,
            "started_at": iso(storm.started_at),
            "ended_at": iso(storm.ended_at),
            "timing": storm.timing,
            "surges": storm.surges,
            "modules_hit": len(hit),
            "modules_to_check": len(needed),
            "modules_without_job": len(needed) - len(in_jobs),
            "needs_checks": bool(to_check),
            "job": _link(self.job_for(storm)),
            "cabinets": [
                {"cabinet": cabinet, "modules_hit": count, "modules_to_check": to_check[cabinet]}
                for cabinet, count in Counter(each.place.cabinet for each in hit).items()
            ],
            "devices": [_device_view(storm, each, in_jobs.get(each.place.id)) for each in hit[:most]],
        }

    def _of_device(self, storm: Storm, device_id: str) -> Iterator[HitModule]:
        place, rows = self._places[device_id], self._modules[device_id]
        replacements, by_module = modules.replacement_times(rows), defaultdict(list)
        for hit in storm.hits[device_id]:
            # A step that is read after a replacement belongs to the module that was there in the storm.
            by_module[modules.number_at(replacements, min(hit.at, storm.ended_at))].append(hit)
        for number, hits in by_module.items():
            part = rows[number - 1].part_number
            if (limits := self._limits.get((part, place.limits))) is None:
                limits = limits_of(self._fleet, self._catalogue.get(part or ""), place.limits)
                self._limits[part, place.limits] = limits
            stress, replaced_at = stress_of(hits, limits), rows[number].done_at if rows[number:] else None
            yield HitModule(place, number, part, limits, hits, stress, *_check(place, hits, stress, replaced_at))


def _check(place: Place, hits: list[Hit], stress: Stress, replaced_at: int | None) -> tuple[Check, int | None]:
    """A test in the reading that shows the last surge has followed it. One that shows a trip has mended nothing."""
    if replaced_at is not None:
        return "replaced", replaced_at
    if place.tested_at and all(
        place.tested_at > each.at if each.tripped else place.tested_at >= each.at for each in hits
    ):
        return "tested", place.tested_at
    if place.retired_at:
        return "gone", None
    return "needed" if stress.checks else "not_needed", None


def _link(job: Job | None) -> JobLink | None:
    return {"id": job.id, "reference": job.reference} if job else None


def _device_view(storm: Storm, module: HitModule, job: Job | None) -> StormDevice:
    place, hits, stress = module.place, module.hits, module.stress
    doubts = [finding("storm_time_in_doubt")] if place.id in storm.doubtful else []
    findings = [*stress.checks, *stress.caveats, *doubts]
    return {
        "device_id": place.id,
        "module": module.number,
        "cabinet": place.cabinet,
        "slot": place.slot,
        "part_number": module.part_number,
        "status": place.status,
        "surges": stress.surges,
        "surges_of_unknown_size": stress.of_unknown_size,
        "peak_current_ka": max(each.peak_ka for each in hits) or None,
        "size_ka": round(max(each.size_ka for each in hits), 3) or None,
        "clipped": any(each.clipped for each in hits),
        "nominal_discharge_ka": module.limits.nominal_discharge_ka,
        "max_discharge_ka": module.limits.max_discharge_ka,
        "dose": None if stress.dose is None else float(f"{stress.dose:.4g}"),
        "earliest_at": iso_or_none(min(each.earliest for each in hits) or None),
        "latest_at": iso(max(each.at for each in hits)),
        "needs_check": module.check == "needed",
        "check": module.check,
        "checked_at": iso_or_none(module.checked_at),
        "findings": findings,
        "reasons": reasons(findings),
        "job": _link(job),
    }
