"""What the fleet's own failures teach the forecasts, and say of them."""
