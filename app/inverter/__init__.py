"""Open-switch diagnosis: plain functions, no I/O."""
