"""What a storm did to one module against its part's ratings, and whether that calls for a check."""

from collections.abc import Sequence
from typing import NamedTuple

from app.findings import Finding, finding
from app.varistor.case import USUAL_RATING_KA
from app.varistor.hits import Hit
from app.varistor.reading import Limits
from app.varistor.surges import DOSE_EXPONENT

_MANY_SURGES = 5  # of unknown size
# A part without a rating is ranked as a usual one, and checked as a small one.
_USUAL_IN_KA, _SMALL_IN_KA = float(USUAL_RATING_KA), 10.0


class Stress(NamedTuple):
    """`dose` is the number of surges at In that would wear the module as much; None without a rating or a size."""

    surges: int
    of_unknown_size: int
    dose: float | None
    rank: float  # the dose, by an assumed rating if need be
    checks: list[Finding]  # why it needs one
    caveats: list[Finding]


def stress_of(hits: Sequence[Hit], limits: Limits) -> Stress:
    """Weigh one module's hits in one storm. A part that states only Imax is taken to have half of that as In."""
    sizes, surges = [each.size_ka for each in hits if each.size_ka], sum(each.surges for each in hits)
    unsized, imax = max(surges - len(sizes), 0), limits.max_discharge_ka
    nominal = limits.nominal_discharge_ka or (imax and imax / 2)
    checks = [finding("storm_trip")] if any(each.tripped for each in hits) else []
    caveats, dose = [], 0.0
    if sizes:
        dose = sum((size / (nominal or _USUAL_IN_KA)) ** DOSE_EXPONENT for size in sizes)
        checks += _beyond_ratings(max(sizes), dose, nominal, imax)
        if not nominal:
            caveats.append(finding("storm_no_rating", assumed_ka=_USUAL_IN_KA))
        elif not limits.nominal_discharge_ka:
            caveats.append(finding("storm_rating_from_imax", assumed_ka=nominal))
        if any(each.clipped for each in hits):
            checks.append(finding("storm_clipped"))
    if unsized:
        (checks if unsized >= _MANY_SURGES else caveats).append(finding("storm_unknown_sizes", surges=unsized))
    return Stress(surges, unsized, dose if sizes and nominal else None, dose, checks, caveats)


def _beyond_ratings(largest_ka: float, dose: float, nominal_ka: float | None, imax_ka: float | None) -> list[Finding]:
    size = round(largest_ka, 1)
    if not nominal_ka:
        is_large = dose >= (_SMALL_IN_KA / _USUAL_IN_KA) ** DOSE_EXPONENT
        return [finding("storm_large_for_small_part", size_ka=size, limit=_SMALL_IN_KA)] if is_large else []
    if imax_ka and largest_ka >= imax_ka:
        return [finding("storm_surge_at_imax", size_ka=size, limit=imax_ka)]
    if largest_ka >= nominal_ka:
        return [finding("storm_surge_at_in", size_ka=size, limit=nominal_ka)]
    return [finding("storm_large_dose", dose=round(dose, 1))] if dose >= 1 else []
