"""A worse history never gets a better forecast."""

import pytest

from app.errors import Invalid
from app.inference.bundle import load_bundle, shipped_bundle
from app.services.bundles import refreshing
from app.services.outcomes import learning
from app.times import DAY, iso, now
from app.varistor.reading import NO_COUNT, SURGE_VALUES
from app.varistor.summary import INDICATORS
from tests.support import ROOT
from training.field.fleet import simulate_fleet
from training.field.monotonicity import preferred_pairs, random_pairs, require_monotone

pytestmark = pytest.mark.only("sqlite")


def post(api, name, history, groups):
    today, limits = now() // DAY * DAY, history.limits
    api.device(
        name,
        installed_at=iso(history.case(today).installed_at),
        nominal_discharge_ka=limits.nominal_discharge_ka,
        max_discharge_ka=limits.max_discharge_ka,
        **groups,
    )
    readings = [
        {
            "measured_at": iso(today + each.measured_at),
            "surge_count": None if each.surge_count == NO_COUNT else each.surge_count,
        }
        | {field: getattr(each, field) for field in (*INDICATORS, "peak_current_ka", *SURGE_VALUES)}
        for each in history.readings
    ]
    if readings:
        api.feed(name, readings)
    return api.get(f"devices/{name}/forecast")


@pytest.mark.parametrize("has_learnt", [False, True])
def test_random_pairs_through_the_api(api, context, has_learnt):
    if has_learnt:
        for data in simulate_fleet(150, now(), 4, frailty=2).files():
            api.upload(data)
        calibration = learning.learn_now(context)
        refreshing.refresh_all(context)
        assert calibration.failures > 30
        assert preferred_pairs(shipped_bundle("field").field_model, calibration, 1000, 3) == []
    groups, risen = {"part_number": "SPD-180-20", "batch": "B3"}, 0
    pairs = random_pairs(100, seed=has_learnt)
    for number, (what, *histories) in enumerate(pairs):
        better, worse = (post(api, f"pair{number}.{k}", each, groups) for k, each in enumerate(histories))
        for name, chance in better["failure_chance"].items():
            assert worse["failure_chance"][name] >= chance, (number, what)
        for name, days in better["remaining_days"].items():
            assert worse["remaining_days"][name] <= days, (number, what)
        risen += worse["failure_chance"]["days_365"] > better["failure_chance"]["days_365"]
    assert risen > 0.8 * len(pairs)


def test_the_check_of_new_bundles_refuses_the_model_of_release_0_2_0():
    require_monotone(shipped_bundle("field").field_model, 1)
    with pytest.raises(Invalid, match="gives the worse one the lower risk"):
        require_monotone(load_bundle(ROOT / "tests/data/release-0.2.0/field").field_model, 1)
