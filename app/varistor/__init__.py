"""Varistor ageing: plain functions, no I/O.

A module's readings are put in order (`ordering`) and folded into a `summary`. From that, `rules` give findings, the
life model gives the remaining surges (`life_features`, `life`, `forecast`), and the field model the remaining days
(`field_features`, `field`, `curves`). `outlook.outlooks` runs them all. `outcomes`, `exposure`, `calibrating`
and `calibration` fit the field model to the failures that a fleet has had.

Terms used throughout:

- Health is (alpha - limit) / (alpha when new - limit): 1 when new and 0 at the limit.
- A position is the surge count that a counter without wraps or resets would show.
- A surge's size is its peak in kA, raised if it lasted longer than an 8/20 impulse: see `surges`.
- Dose is the sum over surges of their size to the power DOSE_EXPONENT.
- A wild reading is an outlier: one that lies far from its neighbours.
- p05, p50 and p95 are the 5 %, 50 % and 95 % quantiles of the remaining life.
- Times, such as `at` and `*_at`, are microseconds since 1970.
"""
