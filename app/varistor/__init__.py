"""Varistor ageing: plain functions, no I/O."""
