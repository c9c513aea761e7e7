"""Terminals that publish to an MQTT broker."""
