"""Where news may not be sent."""

import ipaddress
from contextlib import suppress


def is_link_local(host: str | None) -> bool:
    """Private addresses are allowed, as railway networks are private; link-local ones serve cloud credentials."""
    with suppress(ValueError):
        address = ipaddress.ip_address((host or "").strip("[]"))
        return bool((getattr(address, "ipv4_mapped", None) or address).is_link_local)
    return False
