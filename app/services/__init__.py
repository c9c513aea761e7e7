"""Use cases and background jobs. They own the transactions."""
