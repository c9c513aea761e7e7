"""Channels whose names differ only in the mark of a phase, such as A, L2 or CA, are a set."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations, permutations, zip_longest
from typing import NamedTuple

from app.formats.recordings.quantities import may_be_waveform, quantity_of
from app.formats.recordings.recording import Recording
from app.inverter.capture import CURRENTS, LINE_VOLTAGES, PHASE_VOLTAGES, Quantity

_MOST_CHANNELS, _LONGEST_NAME = 400, 128  # a server searches the names outside the limits that reading has
_INPUT = r"(ch(an(nel)?)?|kanal|通道|ai|analog|input|probe|sensor|trace)"
_INPUT_NUMBER = re.compile(rf"^\W*{_INPUT}?\W?\d+[\W_]+|(?<![a-z])ch\W?\d+", re.IGNORECASE)
# "Channel A" is a socket of the instrument, and tells nothing of what was plugged into it.
_AFTER_NO_INPUT = rf"(?!(.*[^a-z])?{_INPUT}[\W_]*$).*"
_AFTER_SYMBOL = r"(.*[^a-z])?(ph(ase)?|[iuv]|current|voltage)[\W_]*|.*(abc|uvw).*"
# The ways to mark three phases, each with what must stand before a mark. Most numbers in names count something else.
_NAMINGS: dict[tuple[str, ...], str] = {
    ("a", "b", "c"): _AFTER_NO_INPUT,
    ("l1", "l2", "l3"): r"(.*[^a-z])?[iuv]?",
    ("u", "v", "w"): _AFTER_NO_INPUT,
    ("r", "s", "t"): _AFTER_NO_INPUT,
    ("r", "y", "b"): _AFTER_NO_INPUT,
    ("1", "2", "3"): rf"{_AFTER_SYMBOL}|(.*[^a-z])?[iuv]?l",
    ("4", "5", "6"): _AFTER_SYMBOL,
    ("0", "1", "2"): r".*(abc|uvw).*",
}


class PhaseSet(NamedTuple):
    sources: dict[int, str]  # the file's name for each phase, 0 to 2, after a minus if inverted
    between_lines: bool
    quantity: Quantity | None
    is_sure: bool  # else the names may be alike by chance

    @property
    def names(self) -> list[str]:
        return [source.removeprefix("-") for _, source in sorted(self.sources.items())]

    def is_usable_as(self, quantity: Quantity) -> bool:
        if quantity == "currents":
            return not self.between_lines
        return self.between_lines or len(self.sources) == 3

    def mapping(self, quantity: Quantity) -> dict[str, str]:
        ours = CURRENTS if quantity == "currents" else LINE_VOLTAGES if self.between_lines else PHASE_VOLTAGES
        return {ours[phase]: source for phase, source in sorted(self.sources.items())}


class _Stem(NamedTuple):
    """What the names of a set share."""

    naming: tuple[str, ...]
    between_lines: bool
    parts: tuple[str, ...]  # the text around the marks, in lower case


class _Member(NamedTuple):
    name: str
    phase: int
    inverted: bool
    parts: tuple[str, ...]  # as written


def _marks() -> Iterator[tuple[tuple[str, ...], bool, re.Pattern[str], int, bool]]:
    """Each mark's naming, whether it lies between lines, its pattern, its phase, and whether it is inverted."""
    for naming in _NAMINGS:
        for one, other in permutations(range(3), 2):
            inverted = other != (one + 1) % 3
            pattern = re.compile(rf"{naming[one]}[-_, ]?{naming[other]}(?!(?<=\d)\d)", re.IGNORECASE)
            yield naming, True, pattern, other if inverted else one, inverted
        for phase, mark in enumerate(naming):
            yield naming, False, re.compile(rf"{mark}(?!(?<=\d)\d)", re.IGNORECASE), phase, False


def own_names(recording: Recording) -> dict[str, str]:
    """Each channel's name without the number that tells two equal names apart, which is not a phase."""
    return {
        name: base if (base := name.rpartition(" #")[0]) in recording.channels else name for name in recording.channels
    }


def phase_sets(recording: Recording) -> list[PhaseSet]:
    """Find the sets of two or three channels, in the file's order. No channel is in two."""
    if len(recording.channels) > _MOST_CHANNELS:
        return []
    # A name can be read in several ways. The fullest set wins, and then the one whose marks are longer.
    candidates = sorted(_candidates(recording), key=lambda each: (-len(each[1]), not each[0].between_lines))
    free, sets = set(recording.channels), {}
    for stem, members in candidates:
        names = {member.name for member in members}
        if len(names) == len(members) and names <= free:
            free -= names
            if found := _as_set(recording, stem, members):
                sets[members[0].name] = found
    return [sets[name] for name in recording.channels if name in sets]


def _candidates(recording: Recording) -> Iterator[tuple[_Stem, list[_Member]]]:
    texts = [(name, _INPUT_NUMBER.sub("", own[-_LONGEST_NAME:])) for name, own in own_names(recording).items()]
    texts += [(name, f"phase {phase[:9]} {recording.units[name][:9]}") for name, phase in recording.phases.items()]
    stems: dict[_Stem, dict[int, list[_Member]]] = defaultdict(lambda: defaultdict(list))
    for naming, between_lines, pattern, phase, inverted in _marks():
        for name, text in texts:
            for parts in _around(pattern, text.removeprefix("-")):
                if re.fullmatch(_NAMINGS[naming], parts[0], re.IGNORECASE):
                    stem = _Stem(naming, between_lines, tuple(part.lower() for part in parts))
                    stems[stem][phase].append(_Member(name, phase, inverted != text.startswith("-"), parts))
    for stem, by_phase in stems.items():
        # Where names repeat, the first of each phase belong together, and then the second.
        for row in zip_longest(*by_phase.values()):
            if len(members := [member for member in row if member]) > 1:
                yield stem, members


def _around(mark: re.Pattern[str], text: str) -> Iterator[tuple[str, ...]]:
    """The text around each place of the mark, and around two places, as in "Phase A (Ia)"."""
    spans = [match.span() for match in mark.finditer(text)]
    for start, end in spans:
        yield text[:start], text[end:]
    for (start, end), (next_start, next_end) in combinations(spans[-4:], 2):
        yield text[:start], text[end:next_start], text[next_end:]


def _as_set(recording: Recording, stem: _Stem, members: list[_Member]) -> PhaseSet | None:
    """None for channels that no diagnosis could use."""
    *leading, after = members[0].parts
    before = " ".join(leading)
    units = [recording.units.get(member.name, "") for member in members]
    if not all(
        may_be_waveform(f"{before} {after} {member.name}", unit) for member, unit in zip(members, units, strict=True)
    ):
        return None
    # A unit that only one of them has is its phase, as in "Voltage (A)".
    quantity = quantity_of(before, after, units if all(units) else [])
    if quantity == "currents" and stem.between_lines:
        return None
    stands_apart = not before[-1:].isalpha() and not after[:1].isalpha()
    is_clear_pair = stem.between_lines or stem.naming[0] == "l1" or (stem.naming[0] == "a" and stands_apart)
    is_sure = stem.naming[0] != "4" and (len(members) == 3 or is_clear_pair)
    sources = {member.phase: "-" * member.inverted + member.name for member in members}
    return PhaseSet(sources, stem.between_lines, quantity, is_sure)
