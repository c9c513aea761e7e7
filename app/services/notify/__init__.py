"""Telling programs and people."""
