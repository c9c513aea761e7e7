"""The life model."""
