"""A message's text as a chat service gets it, and the room that it then takes."""

import json
import re

# In a chat, a site called @everyone or <!channel> would ring every phone, and [x](y) be a link. Wide forms do neither.
_INERT = {ord(each): ord(each) + 0xFEE0 for each in "@<["}


def inert(text: str) -> str:
    return text.translate(_INERT)


def as_markdown(text: str) -> str:
    """Escapes all but the links at the ends of lines, which Apprise would escape too."""
    escaped = re.sub(r"(?m)(https?://\S+$)|([\\_*`~#|])", lambda found: found[1] or "\\" + found[2], text)
    return escaped.replace("\n", "  \n")


def encoded_size(text: str) -> int:
    """The most bytes that it takes in a request. Apprise sends JSON in ASCII, with six for a Chinese character."""
    return len(json.dumps(as_markdown(inert(text))))
