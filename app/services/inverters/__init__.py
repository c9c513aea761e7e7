"""Captures, diagnoses and repairs."""
