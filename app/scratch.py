"""The temporary folder, and what is said when it is full or cannot be written."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from app.errors import Unavailable


def no_room(cause: object) -> Unavailable:
    return Unavailable(f"the service cannot write to its temporary folder (TMPDIR): {cause}")


@contextmanager
def naming_the_folder() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise no_room(error.strerror) from error


@contextmanager
def temporary_folder(purpose: str) -> Iterator[Path]:
    with naming_the_folder():
        folder = tempfile.TemporaryDirectory(prefix=f"surgewatch-{purpose}-", ignore_cleanup_errors=True)
    with folder:
        yield Path(folder.name)
