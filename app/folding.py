"""Text as people search for it, and names as they are compared."""

import re
import unicodedata

_LONGEST_KEY = 600  # characters; PostgreSQL indexes 2,700 bytes at most


def fold(text: str) -> str:
    """Return text without its case, accents, width and extra spaces, so that SÜD, Süd and sud are the same."""
    if not text.isascii():
        text = "".join(each for each in unicodedata.normalize("NFKD", text) if not "\u0300" <= each <= "\u036f")
    return " ".join(text.casefold().split())


def name_key(name: str) -> str:
    """Return what all spellings of a site or part number have in common: the name without case, width and spaces.

    DG 275 and dg275 are one name. Accents count, and so does a space between digits: km 1 12 is not km 11 2.
    """
    words = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold()).split()
    return re.sub(r"(?<!\d) | (?!\d)", "", " ".join(words))[:_LONGEST_KEY]


def search_key(name: str) -> str:
    """Return a name as filters and subscriptions match it: like `name_key`, but without accents too."""
    return name_key(fold(name))


def id_key(device_id: str) -> str:
    """Return a device's id without case, width and leading zeros, so that B01 and b1 are seen to be alike."""
    return re.sub(r"(?<!\d)0+(?=\d)", "", unicodedata.normalize("NFKC", device_id).casefold())
