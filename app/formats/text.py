"""Bytes to text, for every file that a user brings."""

import re
from collections.abc import Sequence

import charset_normalizer

from app.errors import Invalid

MAX_FILE_BYTES = 100 * 2**20
_UNICODE = ("utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32")
TABLE_ENCODINGS = (*_UNICODE, "gb18030", "cp1252")
_INSTRUMENT_ENCODINGS = (*_UNICODE, "gb2312", "cp1252")  # GB18030 would take a Western "µs" for a Chinese character


def decode(data: bytes, encodings: Sequence[str] = _INSTRUMENT_ENCODINGS) -> str:
    matches = charset_normalizer.from_bytes(data, cp_isolation=list(encodings), threshold=100)
    # The library ranks by how plausible the words look, but bytes are not valid UTF-8 by chance.
    match = min(matches, key=lambda each: "utf_8" not in each.could_be_from_charset or b"\0" in data, default=None)
    if match is None or "\0" in (text := str(match)):
        raise Invalid(f"it is not text, in any of the encodings {', '.join(encodings)}", "file")
    return re.sub(r"\r+\n?", "\n", text).lstrip("\ufeff").rstrip("\x1a")
