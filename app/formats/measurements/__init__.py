"""V-I curves and impulse records, as source meters and oscilloscopes save them."""
