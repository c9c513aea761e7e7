"""JSON as terminals write it: with nan or other bare words for numbers, stray bytes, or several documents in a row."""

import json
import re
from collections.abc import Iterator

import orjson

_PADDING = "\0\r\n\t \ufeff"
_STRING_OR_BARE_VALUE = re.compile(r'"(?:[^"\\]++|\\.)*+"?|(?<=[:,\[])([^"\[\]{},]++)|(?<=:)()(?=[,}])', re.DOTALL)
_STRAY_BACKSLASH = re.compile(r"(?<=[^\x00-\x7f])\\")  # in GBK and Big5, the second byte of some characters
_LITERAL = re.compile(r"true|false|null|-?(0|[1-9][0-9]{0,30})(\.[0-9]+)?([eE][-+]?[0-9]{1,2})?")
_BETWEEN_DOCUMENTS = re.compile(r"[\s,;\0]*")
_DECODER = json.JSONDecoder(strict=False)


def text_of(payload: bytes, encoding: str) -> str:
    """A byte that the encoding lacks spoils only the name or value that it is in."""
    return payload.decode(encoding, errors="replace").strip(_PADDING)


def documents_in(text: str) -> Iterator[object]:
    """Each JSON document in turn, with text in place of any value that JSON does not allow.

    Raises ValueError on reaching what cannot be read. A document that is cut off is never completed, since its last
    number may be cut too.
    """
    try:
        yield orjson.loads(text)
        return
    except orjson.JSONDecodeError:
        text = _STRAY_BACKSLASH.sub("", text) if "\N{REPLACEMENT CHARACTER}" in text else text
        text, place = _STRING_OR_BARE_VALUE.sub(_quoted, text), 0
    while place < len(text):
        document, place = _DECODER.raw_decode(text, place)
        # Half of an escaped emoji cannot be stored.
        yield json.loads(json.dumps(document, ensure_ascii=False).encode(errors="replace"))
        place = gap.end() if (gap := _BETWEEN_DOCUMENTS.match(text, place)) else place


def _quoted(found: re.Match[str]) -> str:
    value = found[0].strip()
    is_whole = found.string.startswith((",", "}", "]"), found.end())
    is_bare = found.lastindex and is_whole and (value or found.string[found.start() - 1] == ":")
    return json.dumps(value) if is_bare and not _LITERAL.fullmatch(value) else found[0]
