"""The model of life in days."""
