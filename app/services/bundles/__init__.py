"""Which models are live."""
