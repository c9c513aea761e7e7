"""Values from impulse records that were simulated elsewhere, and what a record costs."""

import json
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from app.schemas.derived import with_impulse_values
from app.schemas.readings import MAX_IMPULSE_SAMPLES, ReadingIn
from benchmarks.outside_data import DATA
from benchmarks.timing import best_time
from training.tables import percent, print_table
from training.varistor.impulses import Scope, simulate_impulse

# The error that 95 % of unclipped records must keep within.
TARGETS = {"peak_current_ka": 0.04, "front_time_us": 0.25, "half_time_us": 0.07}
TARGETS |= dict.fromkeys(("charge_c", "specific_energy_a2s", "energy_j", "residual_voltage_v"), 0.02)


def _measured(body: dict[str, Any]) -> ReadingIn:
    return with_impulse_values(ReadingIn.model_validate(body))


def _body(sample_rate_hz: float, *rows: Any) -> dict[str, Any]:
    current, voltage = (row.astype(float).round(2).tolist() for row in rows)
    return {"surge_count": 1, "impulse": {"sample_rate_hz": sample_rate_hz, "current_a": current, "voltage_v": voltage}}


def outside_records() -> list[tuple[dict[str, Any], ReadingIn]]:
    """Pair each record's true values with those measured."""
    arrays = np.load(DATA / "surge-records/records.npz")
    truths = json.loads((DATA / "surge-records/records.json").read_text())
    return [(each, _measured(_body(each["sample_rate_hz"], *arrays[each["key"]]))) for each in truths]


def errors(records: list[tuple[dict[str, Any], ReadingIn]], name: str) -> list[float]:
    """Return the relative errors of one value on the unclipped records. A missing value errs by 100 %."""
    return [abs((getattr(found, name) or 0) / truth[name] - 1) for truth, found in records if not truth["clipped"]]


def _cost_rows() -> Iterator[list[str]]:
    for samples in (250, 1000, 2500, 10_000, MAX_IMPULSE_SAMPLES):
        record = simulate_impulse(np.random.default_rng(0), 10, scope=Scope(samples=samples))
        body = _body(record.sample_rate_hz, record.current_a, record.voltage_v)
        ratio = best_time(partial(_measured, body)) / best_time(partial(json.loads, json.dumps(body)))
        yield [f"2 x {samples:,}", f"{ratio:.2f} x"]


if __name__ == "__main__":
    print_table("Cost of checking and measuring a record", ["Samples", "Time / json.loads"], _cost_rows())
    records = outside_records()
    print_table(
        "Errors on unclipped records",
        ["Value", "Median", "95 % within", "Worst", "Target for 95 %"],
        [
            [name, *map(percent, (*np.quantile(errors(records, name), (0.5, 0.95, 1), method="higher"), target))]
            for name, target in TARGETS.items()
        ],
    )
    told = [(truth["clipped"], bool(found.impulse_clipped)) for truth, found in records]
    counts = [told.count((clipped, True)) for clipped in (True, False)]
    right = sum(truth["polarity"] == found.polarity for truth, found in records)
    header = ["Records", "Polarity right", "Clipped", "Of them told", "Others told"]
    print_table("Polarity and clipping", header, [[len(records), right, sum(each for each, _ in told), *counts]])
