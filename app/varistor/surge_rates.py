"""How often surges come, and how large they are, for comparing sites."""

from dataclasses import dataclass, field

import numpy as np

from app.times import DAY
from app.varistor.curves import YEAR
from app.varistor.hits import UNKNOWN_TIME, HitLog

_LEAST_MODULE_YEARS = 0.05  # about 18 days of one module; a rate from less would be absurd after any storm


@dataclass
class SurgeTally:
    """The surges of some devices in a period."""

    counted: int = 0  # the counters' steps that became known in it
    observed: float = 0.0  # the surges that fall into `module_years`
    module_years: float = 0.0
    sizes_ka: list[float] = field(default_factory=list)
    clipped: int = 0

    def add(self, other: "SurgeTally") -> None:
        self.counted += other.counted
        self.observed += other.observed
        self.module_years += other.module_years
        self.sizes_ka += other.sizes_ka
        self.clipped += other.clipped

    @property
    def per_module_year(self) -> float | None:
        return self.observed / self.module_years if self.module_years >= _LEAST_MODULE_YEARS else None

    def size_quantile(self, share: float) -> float | None:
        return round(float(np.quantile(self.sizes_ka, share)), 2) if self.sizes_ka else None


def tally(log: HitLog, first: int, last: int, served_until: int) -> SurgeTally:
    """Tally one device's surges from `first` to `last`.

    A step is spread evenly between its two readings. So a yearly visit that finds 12 surges adds one to each month, and
    the rate of the month of the visit is no higher than that of the others.
    """
    spans = [(max(start, first), min(end, last)) for start, end in log.observed_spans(served_until)]
    spans = [(start, end) for start, end in spans if start <= end]
    found = SurgeTally(module_years=sum(end - start for start, end in spans) / (YEAR * DAY))
    for hit in (each for each in log.hits if each.at >= first and each.earliest <= last):
        if not hit.width:
            found.observed += hit.counted * any(start <= hit.at <= end for start, end in spans)
        elif hit.earliest != UNKNOWN_TIME:
            overlap = sum(max(min(end, hit.at) - max(start, hit.earliest), 0) for start, end in spans)
            found.observed += hit.counted * overlap / hit.width
        if hit.at <= last:
            found.counted += hit.counted
            if hit.size_ka and hit.earliest != UNKNOWN_TIME:
                found.sizes_ka.append(hit.size_ka)
                found.clipped += hit.clipped
    return found
