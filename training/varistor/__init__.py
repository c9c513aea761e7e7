"""Training of the life model, which forecasts a varistor's remaining surges."""
