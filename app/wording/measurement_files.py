"""What is noticed in an impulse record, and what is left out of an instrument's file."""

from collections.abc import Callable

SENTENCES: dict[str, str | Callable[..., str]] = {
    "several_strokes": (
        "the record holds {strokes} strokes: the charge and the energies are of all, the other values of the highest"
    ),
    "impulse_cut_short": "the record begins or ends while the current flows, so its charge and energies are too low",
    "voltage_clipped": "the voltage went past the recorder's range, so there is no residual voltage and no energy",
    "impulse_probe_inverted": (
        "the voltage and the current have opposite signs, so one probe is inverted: "
        "if it is the current's, the polarity is wrong, and a negative current_scale mends it"
    ),
    "record_reduced": lambda samples, kept, step: (
        f"{kept:,} of the file's {samples:,} samples were kept"
        + (f": one in {step}, around the impulse" if step > 1 else ": those around the impulse")
    ),
    "several_curves": (
        "the points around 1 mA do not lie on one curve, so alpha and U_1mA are in doubt: "
        "if the file holds several curves of one polarity, save each on its own"
    ),
    "sweep_thinned": "{kept:,} of the file's {points:,} points were kept, spread along the curve",
    "points_left_out": lambda points, first_at: (
        f"{points} point{'s' * (points > 1)} without a number or beyond the instrument's range "
        f"{'were' if points > 1 else 'was'} left out, first at {first_at}"
    ),
}
