"""Text as people search for it."""

import unicodedata


def fold(text: str) -> str:
    """Without regard to case, accents, width or spacing: SÜD, Süd and sud are the same."""
    if not text.isascii():
        text = "".join(each for each in unicodedata.normalize("NFKD", text) if not "\u0300" <= each <= "\u036f")
    return " ".join(text.casefold().split())
