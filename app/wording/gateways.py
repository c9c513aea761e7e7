"""Findings about gateways, in words."""

from collections.abc import Callable


def _listed(names: list[str], more: int, separator: str) -> str:
    return separator.join(names) + f"{separator}and {more} more" * (more > 0)


SENTENCES: dict[str, str | Callable[..., str]] = {
    "gateway_quiet": lambda since: (
        f"the gateway has not been heard since {since[:16]}Z, nor have the devices behind it"
    ),
    "gateway_troubles": lambda troubles, more: _listed(troubles, more, "; "),
    "trip_kept_back": "the gateway {gateway} has word of a trip that it could not pass on: {cause}",
    "trips_of_unknown": lambda gateway, devices, more: (
        f"the gateway has word of a trip that it could not pass on, from {_listed(devices, more, ', ')}"
    ),
}
