"""Readings, modules and forecasts."""
