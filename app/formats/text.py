"""Bytes to text, for every file that a user brings."""

import re

import chardet

from app.errors import Invalid

MAX_FILE_BYTES = 100 * 2**20
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "gb18030", "cp1252")


def decode(data: bytes, encoding: str | None = None) -> str:
    # All of it is looked at: a long file's only accent may come late.
    encoding = encoding or chardet.detect(data, include_encodings=_ENCODINGS, max_bytes=len(data) or 1)["encoding"]
    if encoding is None:
        raise Invalid("it is not text in UTF-8, UTF-16, GB18030 or Windows-1252", "file")
    try:
        text = data.decode(encoding)
    except (LookupError, ValueError) as error:
        raise Invalid(f"it cannot be read as {encoding}: {error}", "file") from error
    return re.sub(r"\r+\n?", "\n", text).lstrip("\ufeff").rstrip("\x1a")
