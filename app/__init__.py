"""The Surgewatch service."""
