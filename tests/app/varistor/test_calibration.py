import numpy as np
import pytest

from app.varistor.calibrating import fit_calibration
from app.varistor.calibration import Spell, Traits
from app.varistor.curves import DAYS, chance_by, cumulative
from app.varistor.outcomes import Groups

YEARS = np.diff(DAYS, prepend=0) / 365
STEADY, ANY = 0.1 * YEARS, Traits()


def spells(count, rate, traits=ANY, seed=0, found_late=0.01, said=STEADY):
    """A year of modules that fail at this rate a year, where the model says 0.1."""
    made = []
    for days in np.random.default_rng(seed).exponential(365 / rate, count):
        sound = min(days - days % found_late, 365)
        made.append(Spell(traits, said, STEADY, sound, sound + found_late * (days < 365)))
    return made


def rate(calibration, traits=ANY, said=STEADY):
    """The calibrated failures a year, in the first year."""
    return cumulative(calibration.scale(said[None], [traits]))[0, list(DAYS).index(365)]


def test_each_batch_gets_its_own_factor():
    good, bad = Traits(Groups("P", "good", "S")), Traits(Groups("P", "bad", "S"))
    calibration = fit_calibration(spells(4000, 0.05, good) + spells(4000, 0.4, bad, 1))
    assert [rate(calibration, each) for each in (good, bad)] == pytest.approx([0.05, 0.4], rel=0.12)
    assert rate(calibration, Traits(Groups("Q", "bad", "T"))) == rate(calibration)  # another maker's batch of that name


def test_one_failure_moves_it_a_little():
    assert 0.12 < rate(fit_calibration([Spell(Traits(), STEADY, STEADY, 30, 31)])) < 0.25


def test_time_without_failures_lowers_the_risk_by_how_much_there_is():
    found = [rate(fit_calibration([Spell(Traits(), STEADY, STEADY, 365, 365)] * count)) for count in (1, 50, 2000)]
    assert found[0] > 0.09 and found[0] > found[1] > found[2] == pytest.approx(0.005)


def test_a_clean_record_of_sound_modules_says_nothing_of_one_in_danger():
    calibration = fit_calibration([Spell(Traits(Groups("P", "B", "S")), STEADY, STEADY, 365, 365)] * 2000)
    assert rate(calibration, Traits(Groups("P", "B", "S")), 20 * STEADY) > 1.5


def test_a_weak_batch_is_known_for_modules_that_nobody_measures():
    """The readings foretold all that happened, so for measured modules there is nothing to add."""
    good, bad = (Traits(Groups("P", name), indicator="alpha") for name in ("good", "bad"))
    calibration = fit_calibration(spells(2000, 0.6, bad, said=6 * STEADY) + spells(2000, 0.1, good, 1))
    assert rate(calibration, bad, 6 * STEADY) == pytest.approx(0.6, rel=0.15)
    assert rate(calibration, bad) == pytest.approx(0.1, rel=0.3)
    assert rate(calibration, bad._replace(indicator="")) == pytest.approx(0.6, rel=0.15)


def test_failures_found_at_the_yearly_visit_give_the_true_rate():
    assert rate(fit_calibration(spells(4000, 0.8, found_late=365))) == pytest.approx(0.8, rel=0.07)


def test_a_quiet_first_year_is_not_promised_for_the_years_after():
    lives = np.random.default_rng(0).exponential(3650, 3000) + 365
    later = [Spell(Traits(), STEADY, STEADY, min(days, 1825), min(days + 1, 1825)) for days in lives]
    factors = fit_calibration(spells(3000, 0.02) + later).scale(STEADY[None], [Traits()])[0, 1:] / STEADY[1:]
    assert factors[0] < 0.15 and factors[list(DAYS).index(1095)] == pytest.approx(1, abs=0.15)


def by_age(true_rate, said_rate=lambda age: 0.1):
    return fit_calibration(
        [
            each._replace(unmeasured_hazards=each.hazards)
            for age in range(15)
            for each in spells(1000, true_rate(age + 0.5), Traits(age=age), age, said=said_rate(age) * YEARS)
        ]
    )


def test_a_fleet_that_wears_out_teaches_a_steeper_growth_with_age():
    calibration = by_age(lambda age: 0.02 + 0.001 * age**2)
    found = [rate(calibration, Traits(age=age)) for age in (1, 6, 12)]
    assert found == pytest.approx([0.022, 0.062, 0.176], rel=0.3)


def test_a_fleet_that_does_not_age_teaches_a_flatter_one():
    def said(age):
        return 0.02 + 0.01 * age

    calibration = by_age(lambda age: 0.04, said)
    young, old = (rate(calibration, Traits(age=age), said(age) * YEARS) for age in (1, 12))
    assert 1 < old / young < 0.5 * said(12) / said(1)


def test_failures_among_the_young_never_make_age_a_credit():
    calibration = by_age(lambda age: 0.3 / age)
    curves = cumulative(calibration.scale(np.tile(STEADY, (30, 1)), [Traits(age=age) for age in range(30)]))
    assert (np.diff(chance_by(curves, 365)) >= 0).all()


def test_each_technology_learns_from_its_own_failures():
    tube, varistor = Traits(Groups(site="S"), "gdt"), Traits(Groups(site="S"))
    alone, together = (fit_calibration(spells(2000, 0.05, varistor) + more) for more in ([], spells(2000, 0.5, tube)))
    assert rate(alone, varistor) == rate(together, varistor)
    assert [rate(alone, tube), rate(together, tube)] == pytest.approx([0.1, 0.5], rel=0.1)


def test_what_a_sign_of_wear_means_is_learnt_for_each_indicator():
    alpha, leakage = Traits(indicator="alpha"), Traits(indicator="online_leakage_ua")
    sound = [each for traits in (alpha, leakage) for each in spells(3000, 0.02, traits, said=0.2 * STEADY)]
    calibration = fit_calibration(sound + spells(600, 0.1, alpha, 1) + spells(600, 0.6, leakage, 2))
    assert [rate(calibration, each) for each in (alpha, leakage)] == pytest.approx([0.1, 0.6], rel=0.25)
    assert rate(calibration, leakage, 0.2 * STEADY) == pytest.approx(0.02, rel=0.4)
