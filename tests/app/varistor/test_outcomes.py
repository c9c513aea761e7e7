import csv

import numpy as np
import pytest
from lifelines import KaplanMeierFitter, WeibullFitter

from app.times import DAY
from app.varistor.calibration import Calibration
from app.varistor.outcomes import Groups, Life, ModuleRecord, life_of
from app.varistor.reading import Limits, Reading
from app.varistor.scoring import range_shares
from app.varistor.survival import Lives, early_failures, fit_weibull, kaplan_meier
from app.varistor.track_record import KeptForecast, ModuleForecasts, failure_count, track_record
from benchmarks.outside_data import DATA
from tests.support import needs_outside_data

START = 19_000 * DAY


def record(*alphas, number=1, **fields):
    readings = [
        Reading(k, None, START + (100 + 10 * k) * DAY, True, START + 200 * DAY, alpha=alpha)
        for k, alpha in enumerate(alphas)
    ]
    return ModuleRecord("a", number, Groups(), Limits(), readings, installed_at=START + DAY, **fields)


@pytest.mark.parametrize(
    ("module", "expected"),
    [
        (record(50, 45, 19, 18), (100, 120, True)),
        (record(50, 4, 49, 48), (100, 200, False)),
        (record(50, 45, number=2), (1, 200, False)),
        (record(50, 45, removed_at=START + 150 * DAY, removal_reason="preventive"), (100, 150, False)),
        (record(50, 45, removed_at=START + 150 * DAY, removal_reason="failed"), (100, 150, True)),
        (record(50, 45, 19, removed_at=START + 150 * DAY, bench_verdict="sound"), (100, 150, False)),
        (record(50, 45, 19, watched_from=START + 90 * DAY), (90, 120, True)),
        (record(4, 3, watched_from=START + 90 * DAY), (90, 90, False)),
        (record(4, 3, number=2), (1, 100, True)),
    ],
    ids=[
        "limit",
        "wild reading",
        "seen from new",
        "precaution",
        "found failed",
        "sound on the bench",
        "listed first",
        "dead at first sight",
        "dead when new",
    ],
)
def test_how_a_life_is_counted(module, expected):
    life = life_of(module, START + 200 * DAY)
    assert ((life.entered_at - START) / DAY, (life.ended_at - START) / DAY, life.failed) == expected


@needs_outside_data
def test_the_bearing_cages_give_the_published_fit():
    with (DATA / "slow-ageing/bearing-cage.csv").open() as file:
        rows = [row for row in csv.DictReader(file) for _ in range(int(row["count"]))]
    hours, failed = np.array([float(row["hours"]) for row in rows]), np.array([row["failed"] == "true" for row in rows])
    fit = fit_weibull(Lives(np.zeros(len(rows)), hours, failed))
    assert (len(rows), fit.shape, fit.scale) == pytest.approx((1703, 2.035, 11_792), rel=5e-4)


def entering_late(count, scale, seed):
    rng = np.random.default_rng(seed)
    life, entry = scale * rng.weibull(2.2, count), rng.uniform(0, 8, count) * (rng.random(count) < 0.7)
    return Lives(*(each[life > entry] for each in (entry, np.minimum(life, entry + 4), life < entry + 4)))


def test_late_entry_agrees_with_lifelines():
    lives = entering_late(600, 12, 0)
    fit, theirs = fit_weibull(lives), WeibullFitter().fit(lives.end, lives.failed, entry=lives.entry)
    assert (fit.shape, fit.scale) == pytest.approx((theirs.rho_, theirs.lambda_), rel=1e-3)
    errors = np.sqrt(np.diag(fit.covariance)) * (fit.scale, fit.shape)
    assert errors == pytest.approx(theirs.summary["se(coef)"].to_numpy(), rel=0.01)
    curve, steps = kaplan_meier(lives), KaplanMeierFitter(alpha=0.1).fit(lives.end, lives.failed, entry=lives.entry)
    assert curve.survival == pytest.approx(steps.survival_function_at_times(curve.ages).to_numpy())
    assert np.column_stack(curve[2:]) == pytest.approx(steps.confidence_interval_.loc[curve.ages].to_numpy(), abs=1e-3)


def test_an_old_batch_is_not_taken_for_a_weak_one():
    usual, weak = entering_late(600, 12, 1), entering_late(100, 6, 2)
    assert early_failures(usual, usual.entry > 5)[1] > 0.05
    both = Lives(*map(np.concatenate, zip(usual, weak, strict=True)))
    assert early_failures(both, np.arange(len(both.end)) >= len(usual.end))[1] < 1e-4


def test_unfinished_lives_count_in_a_ranges_coverage():
    rng = np.random.default_rng(0)
    lives, stops = rng.lognormal(5, 1, 5000), rng.lognormal(4.3, 1, 5000)
    too_short = np.tile([20.0, 60, 150], (5000, 1))
    inside, failed = (lives >= 20) & (lives <= 150), lives < stops
    assert inside[failed].mean() > inside.mean() + 0.2
    shares = range_shares(too_short, np.minimum(lives, stops), failed)
    assert shares == pytest.approx(((lives < 20).mean(), inside.mean()), abs=0.03)


def test_the_track_record_scores_only_what_is_ripe():
    def followed(ended, failed, *told, **fields):
        kept = [KeptForecast(day * DAY, status, "alpha", chance, 100, 600) for day, status, chance in told]
        return ModuleForecasts(record(**fields), Life(0, ended * DAY, failed), kept)

    total = track_record(
        [
            followed(250, True, (0, "ok", 0.05), (100, "watch", 0.2), (200, "replace", 0.8)),
            followed(50, True, (0, "ok", 0.02)),
            followed(700, False, (0, "replace", 0.5), (650, "replace", 0.9)),
            followed(80, False, (0, "replace", 0.5), removed_at=80 * DAY, bench_verdict="sound"),
        ],
        700 * DAY,
        Calibration(),
    )["total"]
    counts = ("failures", "warned", "alerted", "median_warning_days", "taken_out_working", "sound_on_the_bench")
    assert [total[name] for name in counts] == [2, 1, 1, 150, 1, 1] and not total["enough_outcomes"]
    assert (total["failed_before_p05"], total["outlived_p95"]) == ({"count": 2, "of": 5}, {"count": 1, "of": 4})
    assert [(each["forecasts"], each["failed"]) for each in total["chances"]] == [(1, 1), (1, 1), (1, 1), (2, 1)]
    assert total["outlived_replace_by_a_year"] == {"count": 1, "of": 2}


@pytest.mark.parametrize(
    ("expected", "failed", "surprise"),
    [
        (4.5, 0, None),
        (4.7, 0, "far_fewer"),
        (2000, 900, "far_fewer"),
        (2000, 1500, None),
        (1, 4, None),
        (1, 5, "far_more"),
        (0, 0, None),
        (0, 1, None),
    ],
)
def test_a_surprise_is_both_unlikely_and_large(expected, failed, surprise):
    assert failure_count(100, expected, failed)["surprise"] == surprise


def test_monthly_forecasts_of_one_failure_are_no_surprise():
    monthly = [KeptForecast(31 * month * DAY, "ok", "age", 0.02, 100, 600) for month in range(23)]
    total = track_record([ModuleForecasts(record(), Life(0, 700 * DAY, True), monthly)], 1100 * DAY, Calibration())[
        "total"
    ]
    assert total["chances"][0]["failed"] == 12
    assert total["yearly"] == {"module_years": 2, "expected": 0, "failed": 1, "surprise": None}
