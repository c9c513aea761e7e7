"""Storms, derived from the devices' hits, and the checks that follow them."""
