"""What happened in a period."""

from typing_extensions import TypedDict

from app.schemas.alerts import Severity
from app.schemas.base import Kind, Period, Text


class ReportQuery(Period):
    site: Text | None = None


class Happening(TypedDict):
    """A failure, a replacement or a repair. `reason` is why a module came out."""

    at: str
    device_id: str
    kind: Kind
    site: str | None
    cabinet: str | None
    slot: str | None
    part_number: str | None
    reason: str | None


class SurgeSizes(TypedDict):
    """Of the surges whose size is known. A size is the peak of the 8/20 wave that would wear a module as much."""

    surges: int
    clipped: int  # whose sizes are lower bounds
    median_ka: float | None
    p90_ka: float | None
    largest_ka: float | None


class SiteFigures(TypedDict):
    """`surges` adds up the modules' counters, so one stroke that reaches three modules is three.

    Compare sites by `surges_per_module_year`, which is null if too little was observed. `module_years` is the time that
    counters observed in the period.
    """

    site: str | None
    devices: int
    failures: int
    replacements: int
    repairs: int
    surges: int
    module_years: float
    surges_per_module_year: float | None
    sizes: SurgeSizes


class Waiting(TypedDict):
    """Of the alerts that reached this severity in the period. The hours are of those that were acknowledged."""

    severity: Severity
    alerts: int
    acknowledged: int
    closed_unacknowledged: int
    still_unacknowledged: int
    median_hours: float | None
    longest_hours: float | None


class Report(TypedDict):
    total: SiteFigures
    sites: list[SiteFigures]
    failures: list[Happening]
    replacements: list[Happening]
    repairs: list[Happening]
    time_to_acknowledge: list[Waiting]
