"""A library's failure on a damaged file, as a refusal of that file."""

from collections.abc import Iterator
from contextlib import contextmanager

from app.errors import AppError, Invalid


@contextmanager
def refusing_damage(kind: str) -> Iterator[None]:
    """On a damaged file, libraries raise whatever they stumble on. Raise Invalid in its place."""
    try:
        yield
    except (AppError, MemoryError, ImportError):
        raise
    except Exception as error:
        if "Cell limit exceeded" in str(error):  # calamine's own
            raise MemoryError from error
        raise Invalid(f"not a readable {kind}: {str(error)[:200]}", "file") from error
