"""What is found in a capture's signals."""

from collections.abc import Callable

SENTENCES: dict[str, str | Callable[..., str]] = {
    "unusable": "{cause}",
    "no_signal": lambda channels: (
        f"no periodic signal {'between' if len(channels) > 2 else 'on'} {', '.join(channels)}: "
        "check that the inverter runs and the probes are on"
    ),
    "no_classifier": "this topology has no classifier, so only its indicators are watched",
    "probe_flat": lambda channel, also=None: (
        f"{channel} and {also} are flat: check their probes, and those phases' supply"
        if also
        else f"{channel} is flat while the other two do not cancel: check its probe, and that phase's supply"
    ),
    "probe_inverted": "{channel} seems inverted: check its probe's polarity",
    "probe_clipped": "{channel} is clipped: check its probe and the recorder's range",
    "sum_not_zero": lambda channels: (
        f"{', '.join(channels)} do not sum to zero: check the probes for clipping, gain and offset, "
        "and the load for a neutral or earth current"
    ),
    "unbalanced": "the phases are unbalanced, but not as by an open switch: look for a sag, a lost phase or a probe",
    "fits_nothing": "the waveform fits no known condition: check the probes, the channel mapping and the load",
    "too_brief": "a fault pattern shows for less than two periods, as a transient also can: record a longer capture",
    "lone_channel": lambda channel, has_rotation: (
        f"{channel} alone cannot tell these conditions apart: record a second line voltage"
        + ("" if has_rotation else ", or give rotation")
    ),
    "may_be_supply": "the supply, a short or a probe could cause this too: check them; three currents tell most",
    "no_clear_fit": "no single condition fits well enough: record a longer capture under load, of both sets",
    "may_be_unlisted": "the chance that it is none of the candidates is {chance:.0%}",
    "look_alikes": lambda labels, channel: f"{', '.join(labels)} can all look the same on {channel}",
    "clamp_diode": "the pattern fits an open clamp diode, not a switch: check {diode}, on leg {leg}'s {side} side",
    "leg_and_side": lambda leg, side, parts: (
        f"a part on leg {leg}'s {side} side is open, but it cannot be told which: check "
        + ", then ".join(f"the clamp diode {part}" if part[0] == "D" else part for part in parts)
    ),
    "three_level_steps": (
        "the voltages step through three levels, but the topology is two_level: set it to npc or t_type"
    ),
    "weak_half_wave": lambda quantity, leg, side, share, switch: (
        f"the {'positive' if side == 'upper' else 'negative'} half-wave of phase {leg}'s {quantity[:-1]}, "
        f"which needs {switch}, is {share:.0%} of an average half-wave"
    ),
    "pattern_fits": "the harmonics of the {quantity} are those that {label} gives in simulation",
    "currents_conduct": "they look like {label}, but the currents flow both ways in every phase: look at the supply",
    "hum": lambda channels, quantity: (
        f"only hum on {', '.join(channels)}, as on a dead line; if they are not in "
        f"{'volts' if quantity == 'voltages' else 'amperes'}, scale them so"
    ),
    "sets_differ_in_frequency": (
        "the voltages are at {voltages:.3g} Hz and the currents at {currents:.3g} Hz: unless the speed changed, "
        "they are not of one output"
    ),
    "probe_offset": "a small direct part on sound sines: zero the probes, and record again",
    "leg_or_probe": (
        "two currents cannot tell an open leg from a dead or misplaced probe: check it, or record the third"
    ),
    "leg_or_conductor": "a broken conductor, a deep sag, or hum on a stopped inverter can look the same",
    "pattern_ends": (
        "a pattern like {label} ends by itself, as a fault in the grid or a transient does: "
        "if it comes again, check the gate drive"
    ),
    "end_unknown": "the end of the capture is not known to be healthy: record for longer, at a steady speed",
    "voltages_may_hide": "at this operating point an open switch hardly shows in the voltages: record the currents",
    "no_load": "the voltages look healthy, but without current they cannot show an open switch: record under load",
    "earth_fault": "the phase voltages do not cancel: look for a fault to earth, a lost supply phase or a blown fuse",
    "short_between_phases": "two phases have moved towards each other: look for a short circuit between them",
    "short_circuit": "the current rises {rise:g} times: look for a short circuit, a start or a shorted switch",
    "unbalanced_currents": (
        "the currents are unbalanced, but every phase conducts: look for shorted turns, a short or a sag"
    ),
    "load_between_phases": "two phases carry the current on a sound supply: a single-phase load or an open conductor",
    "open_pole": "one phase is open after another disturbance, as when a breaker's pole trips",
    "shorted_switch": "a large direct part, unlike an open switch's: look for a shorted switch or an inrush",
    "offset_or_short": "a direct part on sound sines: check the probes for an offset, or look for a shorted switch",
    "offset": lambda channels: f"{', '.join(channels)} never cross zero: take their offset off, or record all three",
    "offset_removed": lambda channels: f"{', '.join(channels)} never cross zero: their common offset was taken off",
    "other_fundamental": (
        "the fundamental is at {found_hz:.3g} Hz, not the stated {stated_hz:g} Hz: check sample_rate_hz"
    ),
    "untested_fundamental": "{found_hz:.3g} Hz is outside the tested {low:g}-{high:g} Hz: check sample_rate_hz",
    "voltages_healthy": "the voltages look healthy: check the current probes too",
    "sets_disagree": (
        "the currents show {currents} and the voltages {voltages}: check the channel mapping and polarity"
    ),
    "one_set_shows": "the {quantity} alone show {label}",
    "one_set_undecided": "the {quantity} did not decide: {why}",
}
