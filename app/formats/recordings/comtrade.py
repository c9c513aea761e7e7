"""COMTRADE records, as cfg with dat or as one cff."""

import re

import comtrade
import numpy as np

from app.errors import Invalid, Refusal
from app.formats.recordings.recording import Recording, from_times, named, prefix_scale, require_size
from app.formats.text import decode

_SECTION = re.compile(rb"^(?:\xef\xbb\xbf)?-+ *file type: *(\w+)[^\r\n]*?-+[ \t]*\r?\n", re.IGNORECASE | re.MULTILINE)
_VALUE_BYTES = {"BINARY": 2, "BINARY32": 4, "FLOAT32": 4}
_MOST_CHANNELS = 9999


def is_cff(data: bytes) -> bool:
    return _SECTION.match(data) is not None


def read_cff(data: bytes) -> Recording:
    """Split here, not by the library, so that the header is checked before any sample is read."""
    sections: dict[bytes, bytes] = {}
    previous = None
    for match in _SECTION.finditer(data):
        if previous:
            sections[previous[1].upper()] = data[previous.end() : match.start()]
        if match[1].upper() == b"DAT":
            if b"CFG" in sections:
                return read_comtrade(sections[b"CFG"], data[match.end() :])
            break
        previous = match
    raise Invalid("a cff file needs a CFG section and a DAT section", "file")


def read_comtrade(cfg: bytes, dat: bytes) -> Recording:
    try:
        return _read(decode(cfg).strip(), dat)
    except Refusal:
        raise
    except (comtrade.ComtradeError, ValueError, TypeError, LookupError, ArithmeticError) as error:
        raise Invalid(f"not a valid COMTRADE record: {error}", "file") from error


def _read(text: str, dat: bytes) -> Recording:
    # The library allocates whatever the header states, and pads a short dat with zeros.
    if any(int(count) > _MOST_CHANNELS for count in re.findall(r"\d+", text.split("\n")[1])):
        raise Invalid(f"the limit is {_MOST_CHANNELS} channels", "file")
    header = comtrade.Cfg(ignore_warnings=True)
    header.read(text)
    stated = header.sample_rates[-1][1]
    require_size(stated, header.analog_count + header.status_count // 2)
    contents: list[str] | bytes = dat
    if header.ft.upper() in _VALUE_BYTES:
        row = 8 + header.analog_count * _VALUE_BYTES[header.ft.upper()] + 2 * -(-header.status_count // 16)
        found = len(dat) // row
    else:
        contents = [line for line in decode(dat).split("\n") if line.strip()]
        found = len(contents)
    if found < stated:
        raise Invalid(f"the dat holds {found} of the {stated} samples that the cfg states: it is cut short", "file")
    record = comtrade.Comtrade(ignore_warnings=True, use_numpy_arrays=True, use_double_precision=True)
    record.read(text, contents)
    columns = [
        np.asarray(values) * prefix_scale(channel.uu, "VA")
        for channel, values in zip(header.analog_channels, record.analog, strict=True)
    ]
    channels = named([name.strip() for name in record.analog_channel_ids], columns)
    rates = {rate for rate, _ in header.sample_rates}
    if len(rates) == 1 and 0 < min(rates) < np.inf and not header.timestamp_critical:
        return Recording(min(rates), channels)
    return from_times(np.asarray(record.time), channels)
