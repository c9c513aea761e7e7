"""Bytes to text, for every file that a user brings."""

import re

import charset_normalizer

from app.errors import Invalid

MAX_FILE_BYTES = 100 * 2**20
_USUAL_ENCODINGS = ["utf_8", "utf_16", "utf_16_le", "utf_16_be", "utf_32", "gb18030", "cp1252"]


def decode(data: bytes, encoding: str | None = None) -> str:
    match = charset_normalizer.from_bytes(
        data, cp_isolation=[encoding] if encoding else _USUAL_ENCODINGS, threshold=1
    ).best()
    if match is None or "\0" in (text := str(match)):
        raise Invalid(f"the file is not text in {encoding or 'UTF-8, UTF-16, GB18030 or Windows-1252'}", "file")
    return re.sub(r"\r+\n?", "\n", text).lstrip("\ufeff").rstrip("\x1a")
