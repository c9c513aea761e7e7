"""Which of a recording's channels is which voltage or current."""

import re
from collections import defaultdict
from collections.abc import Mapping

import numpy as np

from app.arrays import Array
from app.errors import Invalid
from app.formats.recordings.recording import Recording
from app.inverter.capture import CHANNELS, CURRENTS, LINE_VOLTAGES, PHASE_VOLTAGES

_UNIT_SUFFIX = re.compile(
    r"(.+?)\s*(?:[(\[]\s*((?:[kmunpµμ]|milli|micro|nano)?(?:V|A|[sS]|sec\w*|[Vv]olts?|[Aa]mp\w*|min|h))\s*[)\]]"
    r"|(?:[_/ ]\s*|\s+in\s+)([munpµμ]?s|[km]V|[km]A|seconds?))",
    re.IGNORECASE,
)
_PHASE_NAMES = ("a b c", "1 2 3", "l1 l2 l3", "u v w", "r s t")


def _known_names() -> dict[str, tuple[str, int]]:
    known: dict[str, tuple[str, int]] = {}
    for phases in map(str.split, _PHASE_NAMES):
        for k, phase in enumerate(phases):
            following = phases[(k + 1) % 3]
            for quantity in ("i", "current"):
                known[quantity + phase] = (CURRENTS[k], 1)
            for quantity in ("u", "v", "voltage"):
                known[quantity + phase] = known[f"{quantity}{phase}n"] = (PHASE_VOLTAGES[k], 1)
                known[quantity + phase + following] = (LINE_VOLTAGES[k], 1)
                known[quantity + following + phase] = (LINE_VOLTAGES[k], -1)
    # U-V and V-W name line voltages as often as "voltage of V" names a phase.
    return {name: meaning for name, meaning in known.items() if name not in ("uv", "uw", "vw", "vu")}


_KNOWN = _known_names()


def split_unit(name: str) -> tuple[str, str]:
    match = _UNIT_SUFFIX.fullmatch(name.strip())
    # In V(a), as SPICE writes it, the brackets hold a node.
    if match is None or match[1].lower() in ("v", "i", "u"):
        return name.strip(), ""
    return match[1], match[2] or match[3]


def obvious_channel(name: str) -> tuple[str, int] | None:
    """The channel that a name such as Uab, V(a,b), "IL1 [A]" or "J2 -VA" means, and its sign."""
    bare = split_unit(name)[0].lower()
    whole, last = (re.sub(r"[\W_]", "", part) for part in (bare, re.split(r"[\s:/.]+", bare)[-1]))
    meaning = _KNOWN.get(whole) or _KNOWN.get(last)
    return (meaning[0], -meaning[1]) if meaning and bare.startswith("-") else meaning


def parse_mapping(pairs: list[str]) -> dict[str, str]:
    mapping = {}
    for pair in pairs:
        channel, _, source = (part.strip() for part in pair.partition("="))
        if channel.lower() not in CHANNELS or not source or channel.lower() in mapping:
            raise Invalid(f"{pair!r} is not like u_ab=CH1, with each of {', '.join(CHANNELS)} at most once", "channel")
        mapping[channel.lower()] = source
    return mapping


def map_channels(recording: Recording, mapping: Mapping[str, str]) -> tuple[dict[str, Array], dict[str, str]]:
    """The samples by our channel names, and the mapping used. A minus before a file's channel inverts it."""
    mapping = mapping or obvious_mapping(recording)
    if not mapping:
        raise _ask_for_mapping(recording)
    found = {channel: _find(recording, source) for channel, source in mapping.items()}
    if len({name for name, _ in found.values()}) < len(found):
        raise Invalid("two channels are mapped to the same one of the file", "channel")
    samples = np.array([recording.channels[name] * sign for name, sign in found.values()])
    # Instruments leave the first or last few samples of a channel empty.
    whole = np.flatnonzero(np.isfinite(samples).all(axis=0))
    holes = np.flatnonzero(np.diff(whole) > 1)
    if not len(whole) or len(holes):
        place = whole[holes[0]] + 1 if len(holes) else 0
        name = list(found.values())[int(np.isfinite(samples[:, place]).argmin())][0]
        raise Invalid(f"{name} has no value at sample {place + 1}", "file")
    used = {channel: "-" * (sign < 0) + name for channel, (name, sign) in found.items()}
    return dict(zip(found, samples[:, whole[0] : whole[-1] + 1], strict=True)), used


def _find(recording: Recording, source: str) -> tuple[str, int]:
    for wanted, sign in ((source, 1), (source.removeprefix("-"), -1)):
        similar = [name for name in recording.channels if wanted.lower() in (name.lower(), split_unit(name)[0].lower())]
        if wanted in recording.channels or len(similar) == 1:
            return wanted if wanted in recording.channels else similar[0], sign
    raise Invalid(f"the file has no channel {source!r}; it has {', '.join(recording.channels)}", "channel")


def obvious_mapping(recording: Recording) -> dict[str, str]:
    """Empty unless the names leave no doubt."""
    claims = defaultdict(list)
    for name in recording.channels:
        if meaning := obvious_channel(name):
            claims[meaning[0]].append("-" * (meaning[1] < 0) + name)
    line, phase, current = (
        [name for name in group if name in claims] for group in (LINE_VOLTAGES, PHASE_VOLTAGES, CURRENTS)
    )
    chosen = (phase if len(phase) == 3 and len(line) < 2 else line) + (current if len(current) > 1 else [])
    return {channel: claims[channel][0] for channel in chosen if all(len(claims[each]) == 1 for each in chosen)}


def _ask_for_mapping(recording: Recording) -> Invalid:
    pairs = zip(LINE_VOLTAGES[:2], recording.channels, strict=False)
    example = " ".join(f'--channel "{channel}={name}"' for channel, name in pairs)
    return Invalid(
        f"cannot tell which channel is which; the file has {', '.join(recording.channels)}. Map them to "
        f"{', '.join(CHANNELS)}, like {example} (in an upload, one form field named channel for each)",
        "channel",
    )
