"""What a protection relay records of a network with no inverter in it: short circuits, sags, reclosing and inrush."""

from typing import NamedTuple

import numpy as np

from app.arrays import Array

_BALANCED = np.exp(-2j * np.pi / 3 * np.arange(3))


class Event(NamedTuple):
    """A disturbance in the grid. `phases` has shape (3, samples)."""

    phases: Array  # voltages against earth, or currents
    start: float  # in periods
    end: float


def grid_event(rng: np.random.Generator, times: Array, is_current: bool) -> Event:
    """Simulate the currents or voltages of a random disturbance at `times`, in periods.

    It may have begun before the record. It ends with a recovery, with the breaker opening, or not at all.
    """
    start = rng.uniform(0.3, times[-1] - 1.2) if rng.random() < 0.8 else -rng.uniform(0, 3)
    end = max(start, 0) + rng.uniform(1, 7) if rng.random() < 0.6 else np.inf
    turn = np.exp(2j * np.pi * (times + rng.random()))
    before = _BALANCED * (1 + rng.normal(0, 0.04 if is_current else 0.007, (3, 2)) @ [1, 1j])
    kind, is_whole = rng.random(), start < 0.5
    is_closing = is_current and kind < 0.4
    before *= rng.random() > (0.7 if is_closing else 0.25 if is_current else 0.06)
    normal = (before[:, None] * turn).real
    if is_closing:
        during, end = _closing(rng, times - start, turn, normal, is_whole)
        end += start
    elif kind < 0.07:
        during = normal - _inrush(rng, times - start, turn * 1j, slope=True) * rng.uniform(0.1, 0.3)
    else:
        phasors = _fault_currents(rng, before, is_whole) if is_current else _fault_voltages(rng, is_whole)
        if not is_whole and before.any() and rng.random() < 0.45:
            phasors = _from_afar(rng, before, phasors, is_current)
        during = (phasors[:, None] * turn).real * np.exp(rng.normal(0, 0.02) * (times - start).clip(0))
        during += _transient(rng, normal - during, times, start, is_current)
        during += _odd_harmonics(rng, turn, times[1]) * min(np.abs(phasors - before).max(), 1)
        if is_current and rng.random() < 0.15:
            during = _saturated(rng, during, times[1])
    after = during if is_closing else normal * rng.choice([0, rng.uniform(0.6, 1.1), 1])
    if not is_current and rng.random() < 0.2:  # motors or the line's charge keep it up for a while
        after = (
            _BALANCED[:, None]
            * turn
            * np.exp((-rng.uniform(0.1, 1) - 1j * rng.random()) * (times - min(end, 99)).clip(0))
        ).real
    ends = end + rng.uniform(0, 0.5, (3, 1)) * is_current  # each pole clears at its own zero
    phases = np.where(times < start, normal, np.where(times < ends, during, after))
    for order in (3, 5, 7, 11):
        if order * times[1] < 0.5:
            harmonic = ((_BALANCED[:, None] * turn) ** order * np.exp(7j * rng.random())).real
            phases += harmonic * np.abs(before).mean() * (0.6 if is_current else 0.15) / order * rng.random() ** 4
    phases = np.roll(phases, rng.integers(3), axis=0)
    return Event(phases + 1e-4 * rng.standard_normal(phases.shape), start, end)


def _from_afar(rng: np.random.Generator, before: Array, phasors: Array, is_current: bool) -> Array:
    """Weaken a fault to what shows of one that is far away, has a resistance, or lies within a machine's winding."""
    change = (phasors - before) * np.exp(1j * rng.normal(0, 0.5))
    size = rng.uniform(0.3, 1) if is_current else np.exp(rng.uniform(np.log(0.05), np.log(0.4)))
    weakened: Array = before + change * size / np.abs(change).max()
    return weakened


def _odd_harmonics(rng: np.random.Generator, turn: Array, step: float) -> Array:
    """Draw the odd harmonics that an unbalanced fault brings out of salient poles and saturated iron."""
    orders = np.array([order for order in (3, 5, 7) if order * step < 0.5])
    phasors = rng.normal(0, 0.6 * rng.random() ** 2, (3, len(orders), 2)) @ [1, 1j] / orders
    harmonics: Array = (phasors @ turn ** orders[:, None]).real
    return harmonics


def _fault_voltages(rng: np.random.Generator, is_whole: bool) -> Array:
    """Draw the three voltage phasors during a fault, with phase a as the odd one.

    A full collapse along a phase is left out, since an open leg gives that too. `is_whole` says that the record shows
    little or nothing from before the fault.
    """
    kind = rng.random()
    left = rng.uniform(0, 0.9) * (rng.random() < 0.9) * np.exp(1j * rng.normal(0, 0.2))
    if kind < 0.4:  # to earth, or a lost phase; the less the star point is earthed, the more it shifts
        phasors = (
            _BALANCED + (left - 1) * np.array([1, 0, 0]) + (left - 1) * rng.uniform(-0.1, 0.3) * np.array([0, 1, 1])
        )
    elif kind < 0.65:  # between b and c
        phasors = _BALANCED.real + 1j * _BALANCED.imag * left
    elif kind < 0.8:  # b and c to earth
        phasors = _BALANCED * np.array([rng.uniform(0.9, 1.3), left, left * np.exp(rng.normal(0, 0.15, 2) @ [1, 1j])])
    elif kind < 0.92:  # between phases, seen through a transformer
        phasors = _BALANCED.real * (0.2 + 0.1 * is_whole + 0.75 * left) + 1j * _BALANCED.imag * rng.uniform(0.75, 1)
    else:
        phasors = _BALANCED * (left + rng.normal(0, 0.05, (3, 2)) @ [1, 1j] + np.array([0.1 + 0.2 * is_whole, 0, 0]))
    return np.asarray(phasors)


def _fault_currents(rng: np.random.Generator, load: Array, is_whole: bool) -> Array:
    """Draw the three current phasors during a fault.

    Where the record shows little or nothing from before it (`is_whole`), current in only two phases is what an open leg
    gives too, so the third is given a load.
    """
    fault, kind = np.exp(rng.uniform(np.log(0.5), np.log(30)) + 1j * rng.uniform(0, 7)), rng.random()
    if is_whole:
        load, fault = _BALANCED, fault * min(1, 6 / abs(fault))
    if kind < 0.1:  # a pole is open, and the others return through earth
        return np.append(0, (_BALANCED + load)[1:])
    if kind < 0.4:
        shares = np.array([1, 0, 0]) + rng.uniform(-0.5, 0.1) * np.array([0, 1, 1]) * (rng.random() < 0.5)
    elif kind < 0.7:
        shares = np.array([0, 1, -1])
    elif kind < 0.85 or is_whole:  # balanced currents from the start are just a load
        shares = _BALANCED * np.array([rng.uniform(0, 0.2), 1, np.exp(rng.normal(0, 0.3, 2) @ [1, 1j])])
    else:
        shares = _BALANCED * (1 + rng.normal(0, 0.15, 3))
    phasors: Array = load * rng.uniform(0.6, 1.2) + fault * shares
    return phasors


def _transient(rng: np.random.Generator, jump: Array, times: Array, start: float, is_current: bool) -> Array:
    """Draw a fault's transient: a decaying offset in a current, which cannot jump, or ringing in a voltage."""
    since, first = (times - start).clip(0), jump[:, np.searchsorted(times, start), None]
    if is_current:
        offset: Array = first * np.exp(-since / np.exp(rng.uniform(np.log(0.2), np.log(8))))
        return offset
    ringing: Array = (
        first * np.exp(-since / rng.uniform(0.02, 0.5)) * np.cos(rng.uniform(10, 60) * since) * rng.random()
    )
    return ringing


def _saturated(rng: np.random.Generator, currents: Array, step: float) -> Array:
    """Pass currents through a current transformer, which gives no output while its core is saturated."""
    most, flux, passed = np.abs(currents).max() * rng.uniform(0.1, 0.6), np.zeros(3), currents.copy()
    for k in range(currents.shape[1]):
        before, flux = flux, (flux + currents[:, k] * step).clip(-most, most)
        passed[:, k] = (flux - before) / step
    return passed


def _closing(rng: np.random.Generator, since: Array, turn: Array, load: Array, is_whole: bool) -> tuple[Array, float]:
    """Draw the currents after a breaker closes, and return for how many periods they are unlike a sound load's.

    It closes on a transformer, or on an inductive load whose currents start with an offset. Its poles may lag.
    """
    if is_whole or rng.random() < 0.6:
        carried = (_BALANCED[:, None] * turn * np.exp(7j * rng.random())).real * rng.random() ** 3 * 0.4
        return _inrush(rng, since, turn) * rng.uniform(1, 6) + load * (not is_whole) + carried, np.inf
    steady = (_BALANCED[:, None] * turn * np.exp(-1j * rng.uniform(0.5, 1.5))).real * rng.uniform(1, 8)
    decay = np.exp(rng.uniform(np.log(0.7), np.log(12)))
    currents = steady - steady[:, np.searchsorted(since, 0), None] * np.exp(-since.clip(0) / decay)
    lag = rng.uniform(0.2, 2) * (rng.random() < 0.3)
    currents = np.where(since < lag, np.array([[0], [0.5], [-0.5]]) * (currents[1] - currents[2]), currents)
    return load + currents, 1.5 * decay


def _inrush(rng: np.random.Generator, since: Array, turn: Array, slope: bool = False) -> Array:
    """Draw a transformer's inrush currents, with a peak of 1; or their `slope`, which is what they do to the voltages.

    Its limbs saturate once a period, each in one direction, and less each time. The windings' connection may mix them.
    """
    offsets = (_BALANCED * np.exp(7j * rng.random())).real * rng.uniform(0.7, 1.7) + rng.normal(0, 0.25, 3)
    decay = np.exp(rng.uniform(np.log(3), np.log(80)))
    flux = (_BALANCED[:, None] * turn).real + offsets[:, None] * np.exp(-since.clip(0) / decay)
    drawn = np.sign(flux) * (np.abs(flux) - rng.uniform(1, 1.3)).clip(0) ** rng.uniform(1, 1.5) + 0.003 * flux
    drawn = (drawn, drawn - drawn.mean(axis=0), drawn - np.roll(drawn, 1, axis=0))[rng.choice(3, p=[0.2, 0.4, 0.4])]
    drawn = np.gradient(drawn, axis=1) if slope else drawn
    scaled: Array = drawn / np.abs(drawn).max()
    return scaled
