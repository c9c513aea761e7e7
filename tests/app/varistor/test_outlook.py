import numpy as np
import pytest

from app.inference.bundle import load_bundle, shipped_bundle
from app.times import DAY
from app.varistor.calibration import Calibration, Factors, FactorSets
from app.varistor.case import Case
from app.varistor.curves import DAYS, chance_by, cumulative, from_quantiles, quantile_days
from app.varistor.days import surges_a_day
from app.varistor.field import drivers
from app.varistor.outlook import Models, outlooks
from app.varistor.planning import PLAN_DAYS, ModuleGroup, plan_counts
from app.varistor.reading import NO_COUNT, Limits, Reading
from app.varistor.summary import summarise
from tests.support import ROOT

TODAY = 20_000 * DAY
MODELS = Models(shipped_bundle("life").life_model, shipped_bundle("field").field_model)


def reading(days_ago, count=NO_COUNT, **values):
    return Reading(count, None, TODAY - round(days_ago * DAY), True, TODAY, **values)


def case(readings, years_old=None, later=0, **limits):
    installed_at = None if years_old is None else TODAY - round(years_old * 365 * DAY)
    return Case(summarise(readings), Limits(**limits), TODAY + later * DAY, installed_at)


def forecast(*arguments, **options):
    return outlooks([case(*arguments, **options)], MODELS)[0].forecast


def codes(found):
    return [each["code"] for each in found["findings"]]


def inspections(*volts):
    return [reading(365 * (len(volts) - 1 - year), u_1ma_v=each) for year, each in enumerate(volts)]


def test_age_alone_gives_a_wide_range_and_great_age_no_credit():
    new, old, ancient = (forecast([], years_old=years) for years in (0, 15, 35))
    assert (new["basis"], new["status"], new["last_reading_at"]) == (["age"], "unknown", None)
    assert new["remaining_days"]["p95"] > 10 * new["remaining_days"]["p05"]
    assert 0 < new["failure_chance"]["days_30"] < new["failure_chance"]["days_90"] < new["failure_chance"]["days_365"]
    assert (
        new["failure_chance"]["days_365"] < old["failure_chance"]["days_365"] <= ancient["failure_chance"]["days_365"]
    )


def test_an_alpha_that_falls_in_quiet_years_is_given_years_not_decades():
    found = forecast([reading(30.6 * (31 - k), k // 8, alpha=51 - 14 * k / 31) for k in range(32)])
    days, surges = found["remaining_days"], found["remaining_surges"]
    assert days["p05"] < 1150 < days["p95"] and 600 < days["p50"] < 2000  # a straight line takes 1150
    assert "ages_out_first" in codes(found) and surges["p50"] < 10
    assert all(each["values"].get("p50", surges["p50"]) == surges["p50"] for each in found["findings"])


@pytest.mark.parametrize("days_apart", [2, 20, 200])
@pytest.mark.parametrize(("count", "slack"), [(8, None), (30, 2), (50, 1.7)])
def test_surges_and_days_agree(count, slack, days_apart):
    """A fall that noise could give, like that of the first eight surges, is no reason for few days."""
    readings = [reading(days_apart * (count - 1 - k), k, alpha=50 - 30 * (k / 60) ** 1.5) for k in range(count)]
    found = forecast(readings)
    days, surges = found["remaining_days"], found["remaining_surges"]
    ratio = days["p50"] * surges_a_day(summarise(readings)) / surges["p50"]
    assert days["p05"] / days_apart < surges["p95"] and 1 / 1.7 < ratio < (slack or np.inf)


def test_inspections_alone_foretell_and_the_calendar_moves_on():
    sound, worn = inspections(430, 430, 429, 430, 429), inspections(430, 424, 417, 409, 402)
    assert forecast(sound)["remaining_days"]["p50"] > 3 * forecast(worn)["remaining_days"]["p50"]
    today, later = forecast(worn), forecast(worn, later=365)
    assert today["remaining_days"]["p05"] < 730 < today["remaining_days"]["p95"]
    assert later["remaining_days"]["p50"] < today["remaining_days"]["p50"] - 50
    assert later["failed_unseen_chance"] > 0.05 > today["failed_unseen_chance"]
    assert later["as_of"] > today["as_of"] == later["last_reading_at"]
    assert drivers(case(worn, years_old=4), MODELS.field, Calibration())[0][0][0] == "u_1ma_v"


def test_age_count_and_dose_raise_watch_but_never_replace():
    battered = [reading(600 - 3 * k, k, peak_current_ka=14 + k % 3) for k in range(200)]
    found = forecast(battered, years_old=20, nominal_discharge_ka=10, replace_days=1000)
    assert found["remaining_days"]["p05"] < 90
    assert (found["status"], found["basis"]) == ("watch", ["age", "surge_count", "dose"])


def test_a_surge_above_imax_asks_for_a_test_until_there_is_one():
    hit = [reading(9, 0, u_1ma_v=430), reading(5, 1, peak_current_ka=45)]
    assert "surge_above_max" in codes(forecast(hit, max_discharge_ka=40))
    assert "surge_above_max" not in codes(forecast(hit, max_discharge_ka=50))
    assert "surge_above_max" not in codes(forecast([*hit, reading(1, u_1ma_v=429)], max_discharge_ka=40))


@pytest.mark.parametrize("counts", [[253, 254, 255, 255, 255, 255], [253, 254, 255, 0, 1, 2], [7, 8, 9, 1, 2, 3]])
def test_no_counter_erases_dose(counts):
    def dose(counts):
        return summarise([reading(9 - k, count, peak_current_ka=5 + k) for k, count in enumerate(counts)]).dose

    assert dose(counts) == dose(range(6)) == pytest.approx(sum(peak**2.8 for peak in range(5, 11)))


def test_a_heartbeat_that_repeats_the_peak_is_no_surge():
    assert summarise([reading(9 - k, 1, peak_current_ka=5) for k in range(5)]).dose == 5**2.8


def test_a_typed_zero_is_no_reset():
    posts = [reading(20 * (30 - k), k, alpha=50 - k / 2) for k in range(30)]
    typed, plain = (forecast([*posts, reading(210, count, u_1ma_v=430)]) for count in (0, NO_COUNT))
    assert typed == plain


@pytest.mark.parametrize(("growth", "risen"), [(1, False), (1.03, True)])
def test_leakage_in_service_is_judged_at_like_temperatures(growth, risen):
    degrees = 20 - 20 * np.cos(np.arange(31) * np.pi / 6)  # from a winter to a summer
    readings = [
        reading(30 * (30 - k), k, online_leakage_ua=200 * growth**k * np.exp(0.03 * each), temperature_c=float(each))
        for k, each in enumerate(degrees)
    ]
    assert ("online_leakage_risen" in codes(forecast(readings))) == risen


def test_a_curve_keeps_its_quantiles():
    curves = from_quantiles(np.array([[90.0, 365, 1095]]))
    assert [chance_by(curves, days)[0] for days in (90, 365, 1095)] == pytest.approx([0.05, 0.5, 0.95])
    assert quantile_days(curves)[0] == pytest.approx([90, 365, 1095])


def test_a_plan_counts_second_replacements_and_shares_its_errors():
    steady = cumulative(np.tile(0.1 * np.diff(DAYS, prepend=0) / 365, (1000, 1)))
    nothing = np.zeros(1000, bool)
    parts, failures = plan_counts([ModuleGroup(steady, steady[0], nothing, nothing)], failures_known=100)
    assert failures.expected[-1] == pytest.approx(1000 * (1 - np.exp(-0.5)))
    assert parts.expected[-1] - failures.expected[-1] == pytest.approx(1000 * (1 - 1.5 * np.exp(-0.5)), rel=0.02)
    year = list(PLAN_DAYS).index(365)
    assert failures.high[year] - failures.low[year] > 50  # independent modules would give 31
    assert (
        plan_counts([ModuleGroup(steady, steady[0], nothing, nothing)], failures_known=0)[1].high[year]
        > 2 * failures.high[year] - 60
    )


def steady(years, every, silent_for=0, **values):
    """A sound module with four surges a year."""
    days = np.arange(0, 365 * years, every)
    return [reading(days[-1] - day + silent_for, int(day // 91), disconnected=False, **values) for day in days.tolist()]


@pytest.mark.parametrize("values", [{}, {"alpha": 50}, {"online_leakage_ua": 300}])
@pytest.mark.parametrize("years", [0.5, 2, 6])
def test_how_often_a_terminal_posts_does_not_matter(years, values):
    found = [forecast(steady(years, every, **values), years_old=years) for every in (0.5, 7, 14)]
    chances = [each["failure_chance"]["days_365"] for each in found]
    assert max(chances) < min(min(chances) + 0.03, 0.15)


def test_silence_is_no_failure_and_makes_nothing_sharper():
    chances = [
        forecast(steady(3, 7, quiet, alpha=50), years_old=3 + quiet / 365)["failure_chance"] for quiet in (0, 200)
    ]
    assert chances[0]["days_365"] < chances[1]["days_365"] < 0.15
    worn = forecast(inspections(430, 420, 410, 400), later=1500)
    assert worn["status"] == "replace" and worn["remaining_days"]["p95"] > 10 * worn["remaining_days"]["p05"]


def scaled_by(factor):
    factors = Factors({"fleet": {"all": factor}})
    return Calibration(50, 1000, {"mov": FactorSets(factors, factors)})


def test_a_high_chance_is_never_ok():
    calibration = scaled_by(25)
    ((found, _),) = outlooks([case(steady(3, 30, alpha=50), years_old=3)], MODELS._replace(calibration=calibration))
    assert found["failure_chance"]["days_365"] > 0.25 and found["status"] == "watch"


def test_a_module_that_may_have_failed_unseen_is_to_be_tested_and_not_replaced():
    tests = [reading(365 * (5 - k), u_1ma_v=430 - 4 * k, leakage_ua=3 + k) for k in range(6)]
    found = forecast(tests, years_old=5, later=1000)
    assert found["status"] == "watch" and "may_have_failed" in codes(found)
    assert found["failure_chance"]["days_30"] > found["failed_unseen_chance"] > 0.05
    assert found["remaining_days"]["p05"] > 15  # which assumes that it still works


def risk(*arguments, **options):
    return forecast(*arguments, **options)["failure_chance"]["days_365"]


def test_risk_rises_with_age_alone():
    risks = [risk([], years_old=years) for years in (0, 3, 8, 12, 20, 22)]
    assert all(np.diff(risks) > 0) and risks[-1] >= 1.5 * risks[1]


@pytest.mark.parametrize("factor", [1, 0.01])
def test_a_surge_far_above_imax_is_a_high_risk_until_it_is_tested_however_good_the_fleet(factor):
    def chance(readings):
        hit = case(readings, years_old=3, nominal_discharge_ka=20, max_discharge_ka=40)
        return outlooks([hit], MODELS._replace(calibration=scaled_by(factor)))[0].forecast["failure_chance"]["days_365"]

    before = [reading(1000, 0, u_1ma_v=620, disconnected=False)]
    risks = [chance(before), *(chance([*before, reading(2, 1, peak_current_ka=ka)]) for ka in (5, 40, 60, 100))]
    assert risks == sorted(risks) and risks[-1] >= 0.25
    assert chance([*before, reading(2, 1, peak_current_ka=100), reading(1, u_1ma_v=620)]) < risks[-1] / 2


def test_a_microamp_of_test_leakage_is_no_risk_and_nineteen_are():
    def leaking(*values):
        return [reading(365 * (2 - year), leakage_ua=each) for year, each in enumerate(values)]

    assert forecast(leaking(0, 0, 1), years_old=3)["status"] == "ok"
    assert risk(leaking(0, 0, 1), years_old=3) < 0.05 < risk(leaking(10, 14, 19), years_old=3)


@pytest.mark.parametrize("name", ["online_leakage_ua", "leakage_ua"])
@pytest.mark.parametrize("per_kelvin", [0.005, 0.02, 0.04])
def test_a_first_summer_is_no_wear(name, per_kelvin):
    def summer(per_kelvin):
        degrees, new = np.linspace(0, 35, 26).tolist(), 3 if name == "leakage_ua" else 200
        return [
            reading(7 * (25 - week), 0, temperature_c=each, **{name: new * np.exp(per_kelvin * (each - 25))})
            for week, each in enumerate(degrees)
        ]

    assert forecast(summer(per_kelvin), years_old=0.5)["status"] == "ok"
    assert risk(summer(per_kelvin), years_old=0.5) == pytest.approx(risk(summer(0), years_old=0.5), rel=0.02)


def test_a_reading_that_is_passed_over_changes_no_risk():
    later = [reading(400 - 100 * k, 1 + k, alpha=each) for k, each in enumerate((50, 50.5, 49.6, 50, 49.8))]
    wild, without = (forecast([reading(500, 0, alpha=first), *later], years_old=2) for first in (95, None))
    assert "first_passed_over" in codes(wild)
    assert [wild[name] for name in ("status", "failure_chance", "remaining_days")] == [
        without[name] for name in ("status", "failure_chance", "remaining_days")
    ]


def test_a_storm_that_barely_moves_alpha_is_ok():
    found = forecast([reading(8 - 2 * k, k, alpha=52 - 0.1 * k) for k in range(5)], years_old=1)
    assert found["status"] == "ok" and found["failure_chance"]["days_365"] < 0.05


def test_a_late_fall_is_a_greater_risk_than_an_early_one_that_has_settled():
    assert risk(inspections(430, 430, 430, 430, 408), 4) > 2 * risk(inspections(430, 410, 409, 409, 408), 4)


def test_a_module_near_its_limit_is_at_risk_though_its_history_has_no_times():
    readings = [Reading(k, received_at=TODAY, alpha=50 - 30 * (k / 60) ** 1.5) for k in range(58)]
    assert risk(readings) > max(0.1, 3 * risk(readings[:5]))


@pytest.mark.parametrize("days_apart", [3, 60, 400])
def test_few_surges_left_are_never_ok(days_apart):
    alphas = (50 - 30 * np.arange(40) / 40) * (1 + np.random.default_rng(days_apart).normal(0, 0.02, 40))
    for count in range(4, 36):
        found = forecast([reading(days_apart * (count - 1 - k), k, alpha=alphas[k]) for k in range(count)])
        assert found["status"] != "ok" or found["remaining_surges"]["p05"] > 5


def test_a_field_bundle_of_release_0_2_0_gives_the_chances_that_it_gave_then():
    tests = [reading(365 * (4 - k), u_1ma_v=each, leakage_ua=2 + k) for k, each in enumerate((430, 424, 417, 409, 402))]
    posts = [
        reading(30 * (30 - k), k, alpha=50 - k / 2, peak_current_ka=5)._replace(
            online_leakage_ua=200 + k * k / 4, temperature_c=10 + k % 12
        )
        for k in range(31)
    ]
    model = load_bundle(ROOT / "tests/data/release-0.2.0/field").field_model
    curves = model.curves([case([], 20), case(tests, 4), case(posts, 3)], Calibration())
    assert chance_by(curves, 365) == pytest.approx([0.0745, 0.2506, 0.2246], abs=1e-3)


def test_a_module_that_passed_its_test_today_has_not_failed_unseen():
    found = forecast([reading(9, 0), reading(5, 1, peak_current_ka=100), reading(0, passed=True)], years_old=20)
    assert found["failed_unseen_chance"] < 0.001 and "may_have_failed" not in codes(found)


def test_a_clean_record_promises_no_century():
    ((found, _),) = outlooks([case([], years_old=4)], MODELS._replace(calibration=scaled_by(0.01)))
    assert found["remaining_days"]["p50"] < 40 * 365
