"""Storms: surges grouped by time and site, with the modules that they hit."""

from typing import Literal

from pydantic import Field
from typing_extensions import TypedDict

from app.findings import Finding, Status
from app.schemas.base import ListQuery, Text
from app.varistor.hits import Timing

DEVICES_IN_A_LIST = 100
Check = Literal["needed", "not_needed", "tested", "replaced", "gone"]


class StormQuery(ListQuery):
    site: Text | None = None
    needs_checks: bool | None = Field(None, description="Whether a module still waits for its check.")


class JobLink(TypedDict):
    id: str
    reference: str


class StormDevice(TypedDict):
    """One module in a storm. A device whose module was replaced during the storm is listed for each.

    `dose` is the number of surges at the part's In that would wear it as much as those of known size. It is null
    without a rating or a size. If `clipped`, the peak, the size and the dose are lower bounds.

    The surges came from `earliest_at`, which is null if nobody knows, to `latest_at`. `check` says whether the module
    needs one, or has been `tested` or `replaced` since, at `checked_at`, or is `gone` from the fleet. The findings say
    first why it needs or needed a check, and then what is not known. `status` is the device's, today.
    """

    device_id: str
    module: int
    cabinet: str | None
    slot: str | None
    part_number: str | None
    status: Status
    surges: int
    surges_of_unknown_size: int
    peak_current_ka: float | None
    size_ka: float | None
    clipped: bool
    nominal_discharge_ka: float | None
    max_discharge_ka: float | None
    dose: float | None
    earliest_at: str | None
    latest_at: str
    needs_check: bool
    check: Check
    checked_at: str | None
    findings: list[Finding]
    reasons: list[str]
    job: JobLink | None


class StormCabinet(TypedDict):
    cabinet: str | None
    modules_hit: int
    modules_to_check: int


class StormView(TypedDict):
    """The cabinets and devices are worst first. A list holds 100 devices of each storm at most.

    `timing` says where the times come from: a terminal's clock (`measured`), the server's (`received`), or the readings
    around counters' steps (`between_readings`), when the storm may have been much shorter.

    A late surge may change the `id`. The earlier one goes on finding the storm.
    """

    id: str
    site: str | None
    started_at: str
    ended_at: str
    timing: Timing
    surges: int
    modules_hit: int
    modules_to_check: int
    modules_without_job: int  # of those to check
    needs_checks: bool
    job: JobLink | None
    cabinets: list[StormCabinet]
    devices: list[StormDevice]
