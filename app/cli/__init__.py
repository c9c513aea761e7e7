"""The surgewatch command."""
