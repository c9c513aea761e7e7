"""Devices of both kinds: editing, listing and planning."""
