"""Several names in a sentence."""

from collections.abc import Sequence


def listed(names: Sequence[str]) -> str:
    """Join names as in "T1, T4 and T5"."""
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
