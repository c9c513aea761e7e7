"""Ids of new records."""

import secrets

from app.times import now


def new_id() -> str:
    """Starts with the time, so that ids sort roughly by age."""
    return f"{now():014x}{secrets.token_hex(5)}"
