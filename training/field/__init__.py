"""Training of the field model, which forecasts a varistor's life in days."""
