"""The refusal of a recording whose names leave doubt, with the mappings that it may need."""

import re
import shlex
from collections.abc import Iterator

from app.errors import Invalid
from app.formats.recordings.phase_sets import PhaseSet, phase_sets
from app.formats.recordings.quantities import QUANTITIES, channels_by_quantity
from app.formats.recordings.recording import Recording
from app.inverter.capture import CHANNELS, CURRENTS, LINE_VOLTAGES, PHASE_VOLTAGES

_MOST_OFFERS = 12


def ask_for_mapping(recording: Recording, three_phase: bool) -> Invalid:
    """No offer puts a channel that is known to be a current in a voltage's place, or the reverse."""
    sets = phase_sets(recording)
    offers = list(_offers_of_sets(sets)) or list(_examples(recording, three_phase))
    several = [quantity for quantity in QUANTITIES if sum(each.quantity == quantity for each in sets) > 1]
    doubt = f", as there are several sets of {' and of '.join(several)}" if several else ""
    hints = [f"{title} {' '.join(map(_option, mapping.items()))}" for title, mapping in offers[:_MOST_OFFERS]]
    if len(offers) > 1:
        hints.insert(0, "take one set of voltages, one of currents, or one of each")
    if three_phase and not sets and 1 in (len(channels_by_quantity(recording)[each]) for each in QUANTITIES):
        hints.append("a single phase needs the topology `other`")
    return Invalid(
        f"cannot tell which channel is which{doubt}; the file has {', '.join(recording.channels)}. "
        f"Map them to {', '.join(CHANNELS)}",
        "channel",
        "; ".join([*hints, "in an upload, one form field named channel for each"]),
    )


def _offers_of_sets(sets: list[PhaseSet]) -> Iterator[tuple[str, dict[str, str]]]:
    for each in sorted(sets, key=lambda each: each.quantity is None):
        for quantity in QUANTITIES:
            if each.quantity in (quantity, None) and each.is_usable_as(quantity):
                yield f"{quantity}:" if each.quantity else f"if they are {quantity}:", each.mapping(quantity)


def _examples(recording: Recording, three_phase: bool) -> Iterator[tuple[str, dict[str, str]]]:
    """For names that tell no phase: the first channels of each quantity, in the file's order."""
    names = channels_by_quantity(recording)
    unknown = [] if names["voltages"] or names["currents"] else names[None]
    voltages, currents = names["voltages"] or unknown, names["currents"] or unknown
    for title, ours, theirs, is_usable in (
        ("line voltages", LINE_VOLTAGES, voltages, three_phase or len(voltages) > 1),
        ("phase voltages", PHASE_VOLTAGES, voltages, len(voltages) > 2),
        ("currents", CURRENTS, currents, len(currents) > 1),
        ("one voltage", PHASE_VOLTAGES[:1], voltages, not three_phase),
        ("one current", CURRENTS[:1], currents, not three_phase),
    ):
        if theirs and is_usable:
            yield f"for {title}, like", dict(zip(ours, theirs, strict=False))


def _option(pair: tuple[str, str]) -> str:
    text = "=".join(pair)
    # Windows knows only double quotes, within which other shells still expand some signs.
    return "--channel " + (shlex.quote(text) if re.search(r'["$`!\\]', text) else f'"{text}"')
